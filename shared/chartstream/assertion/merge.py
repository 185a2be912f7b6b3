"""Merges the rules' modifiers and the tagger's heads into each entity's assertion."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import accumulate, chain
from math import inf
from operator import attrgetter
from typing import NamedTuple, cast

import numpy as np
from msgspec.structs import replace

from chartstream.assertion.cues import ALLERGEN, DEFAULT_VALUES, EXPERIENCER, NEGATION, STATUS, TEMPORALITY
from chartstream.assertion.mentions import MAX_ADJACENT_GAP, EntityKind, Mention, ModifierValue, Source
from chartstream.core.arrays import Float32Array, Int64Array, jit_compile
from chartstream.records.results import EntityStatus, Experiencer, Negation, Temporality
from chartstream.text.heads import HEAD_CLASSES

# A head's class replaces the rules' value if its logit is higher by the sum of two margins: one for the rule
# that gave the value, and one for the class, which is large where the cues seldom miss that class.
MARGIN_BY_RULE = {"end of scope": 0.5, "section": 8.0, "distant cue": 8.0, "adjacent cue": 14.0, "form": inf}
MARGIN_BY_CLASS = {
    "found": 0.0,
    "negated": 12.0,
    "possible": 0.5,
    "hypothetical": 2.0,
    "unmarked": 4.0,
    "patient": 0.0,
    "relative": 9.0,
    "other": 9.0,
    "recent": 0.0,
    "historic": 2.0,
    "none": 0.0,
    "active": 0.0,
    "stopped": 0.0,
    "held": 0.0,
    "planned": 0.0,
    "allergen": 2.0,
}
_NEIGHBOR_RADIUS, _MIN_NEIGHBOR_COUNT, _NEIGHBOR_WEIGHT = 20, 8, 8.0

# In the order in which their cues take precedence as an entity's `cue`.
_HEADS = ("negation", "experiencer", "status", "temporality")
_CLASSES = [value for head in _HEADS for value in HEAD_CLASSES[head]]
_HEAD_BOUNDS = np.array([0, *accumulate(len(HEAD_CLASSES[head]) for head in _HEADS)])
_DEFAULT_CLASSES = tuple(HEAD_CLASSES[head][0] for head in _HEADS)
_COLUMNS = {value: column for column, value in enumerate(_CLASSES)}
_COLUMNS |= dict.fromkeys(("first_degree_relative", "second_degree_relative"), _COLUMNS["relative"])
_HYPOTHETICAL_COLUMN = _COLUMNS["hypothetical"]
_STATUSES_BY_KIND = {
    EntityKind.UNKNOWN: ("none", "allergen"),
    EntityKind.FINDING: ("none",),
    EntityKind.MEDICATION: ("none", "active", "stopped", "held", "allergen"),
    EntityKind.PROCEDURE: ("none", "planned"),
}
_SPAN_FIELDS = attrgetter("first", "end", "kind")
# A drug that is stopped or a test that is ordered is not hypothetical, although the context is similar.
_CHANGED_STATUSES = ("stopped", "held", "planned")
_IMPLIED_FOUND = ModifierValue("found", source=Source.SECTION)
_UNEXPLAINED_VALUES = frozenset(DEFAULT_VALUES)


class Assertion(NamedTuple):
    """An entity's merged values."""

    negation: Negation
    experiencer: Experiencer
    temporality: Temporality
    status: EntityStatus | None
    is_allergen: bool
    is_affirmed: bool


def merge_assertions(
    mentions: Sequence[Mention], head_scores: Mapping[str, Float32Array]
) -> Iterator[tuple[Assertion, ModifierValue | None]]:
    """Yield each mention's assertion, and the cue that explains it if a cue decided.

    Check boxes, answers, table cells and a site's own cues are final. A head overrides a shipped cue or a
    section's default only by a margin. Without heads, the rules decide.

    Args:
        mentions: With the modifiers of all rules.
        head_scores: As in `Document.head_scores`. Any head may be missing.
    """
    proposals, advantages = _score_mentions(mentions, head_scores)
    for index, (mention, proposal) in enumerate(zip(mentions, proposals, strict=True)):
        modifiers, cue = mention.modifiers, None
        values = _DEFAULT_CLASSES if mention.has_site_cue else proposal
        if modifiers:
            status = _get_rule_status(mention) if STATUS in modifiers or ALLERGEN in modifiers else None
            negation = modifiers.get(NEGATION)
            if (
                status
                and status.value in _CHANGED_STATUSES
                and (negation is None or negation.value == "found")
            ):
                negation = _IMPLIED_FOUND
            rules = (negation, modifiers.get(EXPERIENCER), status, modifiers.get(TEMPORALITY))
            merged = list(values)
            for head, rule in enumerate(rules):
                if rule is None:
                    continue
                advantage = advantages.item(index, _COLUMNS[rule.value])
                if mention.has_site_cue or advantage <= _get_margin(rule, mention):
                    merged[head] = rule.value
                    is_notable = rule.value not in _UNEXPLAINED_VALUES or rule.source == Source.FORM
                    if cue is None and rule.end > rule.first and is_notable:
                        cue = rule
            values = tuple(merged)
        yield _build_assertion(values, mention.kind), cue


def _get_margin(rule: ModifierValue, mention: Mention) -> float:
    if rule.source != Source.CUE:
        return MARGIN_BY_RULE["form" if rule.source == Source.FORM else "section"]
    if rule.value == "found":
        return MARGIN_BY_RULE["end of scope"]
    is_adjacent = max(mention.first - rule.end, rule.first - mention.end) <= MAX_ADJACENT_GAP
    return MARGIN_BY_RULE["adjacent cue" if is_adjacent else "distant cue"]


def _get_rule_status(mention: Mention) -> ModifierValue | None:
    """Return the rules' value for the status head, whose classes include `allergen`, if it fits the label."""
    statuses = _STATUSES_BY_KIND[mention.kind]
    allergen, status = mention.modifiers.get(ALLERGEN), mention.modifiers.get(STATUS)
    if allergen and allergen.value in statuses:
        return allergen
    if status is None or status.value in statuses:
        return status
    is_done = status.value == "completed" or status.source == Source.FORM
    return replace(status, value="none", end=status.first) if is_done else None


@cache
def _build_assertion(values: tuple[str, ...], kind: EntityKind) -> Assertion:
    """Derive the reported fields from one value for each head."""
    negation, experiencer, status_class, temporality = values
    is_allergen = status_class == "allergen" and negation in ("found", "possible")
    is_present = negation == "found" and experiencer == "patient" and not is_allergen
    status = None
    if is_present and status_class != "none":
        status, temporality = status_class, "historic" if status_class == "stopped" else "recent"
    elif is_present and kind == EntityKind.PROCEDURE:
        status = "completed"
    return Assertion(
        cast("Negation", negation),
        cast("Experiencer", experiencer),
        cast("Temporality", temporality),
        cast("EntityStatus | None", status),
        is_allergen,
        is_present and status != "planned",
    )


def _score_mentions(
    mentions: Sequence[Mention], head_scores: Mapping[str, Float32Array]
) -> tuple[list[tuple[str, ...]], Float32Array]:
    """Return each head's best class for each mention, and that class's advantage over each of the others."""
    token_count = max(map(len, head_scores.values()), default=0)
    # Equal logits propose the default class and override nothing.
    logits = np.zeros((token_count, len(_CLASSES)), np.float32)
    for head, start in zip(_HEADS, _HEAD_BOUNDS.tolist(), strict=False):
        if head in head_scores:
            logits[:, start : start + len(HEAD_CLASSES[head])] = head_scores[head]
    spans = np.fromiter(chain.from_iterable(map(_SPAN_FIELDS, mentions)), np.int64, 3 * len(mentions))
    codes, advantages = _compare_classes(logits, spans.reshape(-1, 3), _HEAD_BOUNDS, _build_class_margins())
    return list(map(_decode_classes, codes.tolist())), advantages


@cache
def _build_class_margins() -> Float32Array:
    """Return each class's margin by `EntityKind`. It is infinite for a status that does not fit the kind."""
    margins = np.full((max(EntityKind) + 1, len(_CLASSES)), inf, np.float32)
    for kind, statuses in _STATUSES_BY_KIND.items():
        for column, value in enumerate(_CLASSES):
            if value in statuses or value not in HEAD_CLASSES["status"]:
                margins[kind, column] = MARGIN_BY_CLASS[value]
    return margins


@cache
def _decode_classes(column_mask: int) -> tuple[str, ...]:
    return tuple(value for column, value in enumerate(_CLASSES) if column_mask >> column & 1)


@jit_compile
def _compare_classes(
    logits: Float32Array, spans: Int64Array, head_bounds: Int64Array, margins: Float32Array
) -> tuple[Int64Array, Float32Array]:
    """Average `logits` over each span (first, end, kind). The best columns are returned as a bit mask."""
    scores = np.zeros((len(spans), logits.shape[1]), np.float32)
    for index in range(len(spans)):
        first, end = spans[index, 0], min(spans[index, 1], len(logits))
        for token in range(first, end):
            for column in range(logits.shape[1]):
                scores[index, column] += logits[token, column] / (end - first)
    _add_neighbor_evidence(scores, head_bounds[1])
    column_masks = np.zeros(len(spans), np.int64)
    for index in range(len(spans)):
        kind = spans[index, 2]
        for head in range(len(head_bounds) - 1):
            # Only the top class other than the default competes, since a runner-up has little probability.
            default = best_column = head_bounds[head]
            top_score = -np.inf
            for column in range(default + 1, head_bounds[head + 1]):
                if margins[kind, column] < np.inf and scores[index, column] > top_score:
                    best_column, top_score = column, scores[index, column]
            best_score = top_score - margins[kind, best_column]
            if best_score <= scores[index, default]:
                best_column, best_score = default, scores[index, default]
            column_masks[index] |= 1 << best_column
            for column in range(default, head_bounds[head + 1]):
                scores[index, column] = best_score - scores[index, column]
    return column_masks, scores


@jit_compile
def _add_neighbor_evidence(scores: Float32Array, negation_column_count: int) -> None:
    """Raise each `hypothetical` logit by the class's mean probability among the neighboring mentions.

    General information comes in leaflets and consent forms, which are longer than the tagger's window.
    """
    cumulative = np.zeros(len(scores) + 1)
    for index in range(len(scores)):
        odds = 0.0
        for column in range(negation_column_count):
            odds += np.exp(scores[index, column] - scores[index, _HYPOTHETICAL_COLUMN])
        # Equal logits mean that there is no head.
        cumulative[index + 1] = cumulative[index] + (0.0 if odds == negation_column_count else 1 / odds)
    for index in range(len(scores)):
        first, end = max(index - _NEIGHBOR_RADIUS, 0), min(index + _NEIGHBOR_RADIUS + 1, len(scores))
        total = cumulative[end] - cumulative[first] - (cumulative[index + 1] - cumulative[index])
        mean = total / max(end - first - 1, _MIN_NEIGHBOR_COUNT)
        scores[index, _HYPOTHETICAL_COLUMN] += _NEIGHBOR_WEIGHT * mean
