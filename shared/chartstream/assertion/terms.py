"""The pipeline component that corrects predicted spans with the term lists of `terms.txt`."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import ClassVar, Literal, NamedTuple

from msgspec.structs import replace

from chartstream.core.errors import ChartstreamError
from chartstream.records.results import Entity
from chartstream.text.document import Document
from chartstream.text.language import load_rules
from chartstream.text.layout.placeholders import PLACEHOLDER
from chartstream.text.phrase_matcher import MAX_PHRASE_TOKENS, PhraseMatcher
from chartstream.text.rule_files import RuleGroup
from chartstream.text.tokenizer import tokenize

_VACCINE_LABEL = "medication"
_NAME_WORD = r"[A-ZÁÉÍÓÚÑ][^\W\d_]{0,30}+(?:[-'][^\W\d_]{1,30}+)?(?![\w:])"
_NAME_END = r"(?=,? ?(?:M\.?D|D\.?O|RN|NP|PA|PhD)\b| *+(?:$|[\t|(;,]|\w++:|\d)|  |\.(?:\s|$))"
_NAME_PATTERNS = {
    "title": rf"\.? (?:[A-Z]\. )?{_NAME_WORD}(?: (?=[A-Z][a-z]){_NAME_WORD}(?=,| [a-z]|\.|$))?",
    "name_field": rf"[ \t]{{0,20}}+{_NAME_WORD}(?:[,.]? ?{_NAME_WORD}){{0,4}}{_NAME_END}",
    "full_name_field": rf"[ \t]{{0,20}}+{_NAME_WORD}(?:[,.]? {_NAME_WORD}){{1,3}}{_NAME_END}",
    "companion": r",? [A-Z][a-z]{2,20}+(?=,? (?:is|was|will|who|says|states|reports|called|at bedside)\b)",
}
_NAME_AFTER = {action: re.compile(pattern, re.MULTILINE) for action, pattern in _NAME_PATTERNS.items()}
_ITEM_GAP = re.compile(r"(?<=\S)(?:\s*+(?<=\n)(?=[A-Z][a-z])|[ ]*+[\t|][\s|]*+)")
_INITIAL = re.compile(r"\w+")
_UNLABELLED_ACTIONS = ("never", "notation", "ignore", "vaccine", *_NAME_AFTER)


class _Rule(NamedTuple):
    """A group name of `terms.txt`: an action, and for some actions a label."""

    action: str
    label: str | None = None


class _Correction(NamedTuple):
    """`never` removes the entities inside the span, `notation` also trims, and `always` replaces them."""

    start: int
    end: int
    action: Literal["always", "never", "notation"]
    label: str | None = None


class _TermList:
    """One language's terms. If a phrase is in several groups, the last takes precedence."""

    def __init__(self, files: Sequence[Sequence[RuleGroup]], labels: Collection[str]) -> None:
        self._labels = labels
        entries = [(PLACEHOLDER, _Rule("never"))]
        for groups in files:
            for group in groups:
                rule = _parse_rule(group)
                entries += ((phrase, rule) for phrase in group.phrases)
        entries.reverse()
        self._rules = [rule for _, rule in entries]
        self._matcher = PhraseMatcher.from_phrases([phrase for phrase, _ in entries])

    def iter_corrections(self, document: Document) -> Iterator[_Correction]:
        tokens = document.tokens
        firsts, ends, rule_indexes = self._matcher.find_matches(tokens)
        matches = zip(
            tokens.starts[firsts].tolist(), tokens.ends[ends - 1].tolist(), rule_indexes.tolist(), strict=True
        )
        immunization_bounds: list[int] | None = None
        for start, end, rule_index in matches:
            match self._rules[rule_index]:
                case ("always" | "never" | "notation" as action, label):
                    yield _Correction(start, end, action, label)
                case ("initials", label) if label in self._labels:
                    for letter in _INITIAL.finditer(tokens.text, start, end):
                        yield _Correction(*letter.span(), "always", label)
                case ("vaccine", _) if _VACCINE_LABEL in self._labels:
                    if immunization_bounds is None:
                        immunization_bounds = _find_immunization_bounds(document)
                    if bisect_right(immunization_bounds, start) % 2:
                        yield _Correction(start, end, "always", _VACCINE_LABEL)
                case (action, _) if action in _NAME_AFTER:
                    if name := _NAME_AFTER[action].match(tokens.text, end):
                        yield _Correction(*name.span(), "never")


class TermCorrector:
    """Removes billing marks, template tokens and names from the entities, and applies a site's terms."""

    requires: ClassVar = frozenset({"entities", "sections"})
    assigns: ClassVar = frozenset({"entities"})

    def __init__(
        self,
        language: str,
        site_rules: Path | None = None,
        labels: Collection[str] = ("medication", "symptom"),
    ) -> None:
        """Load the term lists. The shipped ones add only entities that have one of the bundle's `labels`."""
        compile_terms = partial(_TermList, labels=labels)
        self._get_terms = load_rules("terms.txt", compile_terms, language, site_rules)

    def process_batch(self, documents: Sequence[Document]) -> None:
        for document in documents:
            entities = document.entities or []
            texts = "".join([entity.text for entity in entities])
            if "|" in texts or not texts.isprintable():
                entities = [part for entity in entities for part in _split_items(document, entity)]
            if corrections := list(self._get_terms(document.language).iter_corrections(document)):
                entities = _correct_entities(document.tokens.text, entities, corrections)
            document.entities = entities


def _split_items(document: Document, entity: Entity) -> Sequence[Entity]:
    """Split an entity that runs from one list item, title or table cell into the next."""
    sentences, tokens = document.tokens.sentences, document.tokens
    parts, start = [], entity.start
    for gap in _ITEM_GAP.finditer(tokens.text, entity.start, entity.end):
        _, token = tokens.find_token_range(*gap.span())
        if "\n" not in gap[0] or sentences[bisect_left(sentences, token)] == token:
            parts.append((start, gap.start()))
            start = gap.end()
    parts.append((start, entity.end))
    return [
        replace(entity, start=start, end=end, text=tokens.text[start:end])
        for start, end in parts
        if start < end
    ]


def _parse_rule(group: RuleGroup) -> _Rule:
    if any(
        len(phrase) > MAX_PHRASE_TOKENS and len(tokenize(phrase)) > MAX_PHRASE_TOKENS
        for phrase in group.phrases
    ):
        raise ChartstreamError(f"{group.location}: a term in this group has over {MAX_PHRASE_TOKENS} tokens")
    match group.name:
        case ("always" | "never" | "initials", _):
            return _Rule(group.name[0], group.label)
        case (action,) if action in _UNLABELLED_ACTIONS:
            return _Rule(action)
    raise ChartstreamError(f"{group.location}: unknown group. Use [always LABEL], [never LABEL] or [never].")


def _find_immunization_bounds(document: Document) -> list[int]:
    """Return the sorted starts and ends of the disjoint ranges in which a disease names its vaccine."""
    ranges = [(each.start, each.end) for each in document.sections or () if each.category == "immunizations"]
    ranges += (cell[:2] for row in document.layout.table_rows for cell in row.cells if cell.role == "vaccine")
    bounds: list[int] = []
    for start, end in sorted(ranges):
        if bounds and start <= bounds[-1]:
            bounds[-1] = max(end, bounds[-1])
        else:
            bounds += (start, end)
    return bounds


def _correct_entities(
    text: str, entities: Sequence[Entity], corrections: Sequence[_Correction]
) -> list[Entity]:
    """Apply `corrections` to `entities`, which must be sorted and must not overlap."""
    starts, ends = [entity.start for entity in entities], [entity.end for entity in entities]
    corrected: list[Entity | None] = list(entities)
    added = []
    for start, end, action, label in corrections:
        overlapping = {
            index: entity
            for index in range(bisect_right(ends, start), bisect_left(starts, end))
            if (entity := corrected[index])
        }
        if action == "always" and label:
            if not any(
                each.label == label and each.start <= start and end <= each.end
                for each in overlapping.values()
            ):
                added.append(Entity(start, end, text[start:end], label, confidence=1.0))
                for index in overlapping:
                    corrected[index] = None
            continue
        for index, entity in overlapping.items():
            if label in (None, entity.label):
                is_inside = start <= entity.start and entity.end <= end
                corrected[index] = (
                    None if is_inside else _trim(text, entity, start, end) if action == "notation" else entity
                )
    return sorted([*filter(None, corrected), *added], key=lambda entity: entity.start)


def _trim(text: str, entity: Entity, start: int, end: int) -> Entity:
    """Return the part of `entity` before the range from `start` to `end`, or else the part after it."""
    if entity.start < start:
        kept = text[entity.start : start].rstrip()
        return replace(entity, end=entity.start + len(kept), text=kept)
    kept = text[end : entity.end].lstrip()
    return replace(entity, start=entity.end - len(kept), text=kept)
