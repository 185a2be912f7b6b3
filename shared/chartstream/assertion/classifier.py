"""The pipeline component that assigns assertion attributes to entities."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import ClassVar, NamedTuple, cast

import numpy as np
from msgspec.structs import replace

from chartstream.assertion.cues import (
    ACUITY,
    NEGATION,
    CueSet,
    compile_cue_sets,
)
from chartstream.assertion.form_markers import FormMarker, FormMarkerMatcher
from chartstream.assertion.forms import FormParser
from chartstream.assertion.mentions import (
    EntityKind,
    Mention,
    ModifierValue,
    Source,
    get_entity_kind,
)
from chartstream.assertion.merge import Assertion, merge_assertions
from chartstream.assertion.prose import Sentences, apply_cues
from chartstream.assertion.section_defaults import (
    DEFAULTS_BY_SECTION,
    apply_section_defaults,
    find_section_categories,
)
from chartstream.assertion.status import apply_status_cues
from chartstream.assertion.tables import TableInterpreter, filter_cell_markers
from chartstream.core.arrays import Float32Array
from chartstream.records.results import Acuity, Entity
from chartstream.text.document import Document
from chartstream.text.language import load_rules
from chartstream.text.rule_files import RuleGroup
from chartstream.text.tokenizer import Tokens

_TEST_RESULT = re.compile(r"neg(?:ativ[eoa]s?)?|-ve", re.IGNORECASE)
_ASSESSMENT_SECTIONS = frozenset(
    {"assessment", "impression", "assessment_and_plan", "diagnoses", "indications"}
)


class _Rules(NamedTuple):
    assertion_cues: CueSet
    status_cues: CueSet
    markers: FormMarkerMatcher
    tables: TableInterpreter


class AssertionClassifier:
    """Assigns negation, temporality, experiencer, acuity, status, `allergen` and `affirmed`.

    It uses the rules, and `Document.head_scores` if the bundle has assertion heads.
    """

    requires: ClassVar = frozenset({"entities", "sections"})
    assigns: ClassVar = frozenset({"entities"})

    def __init__(self, language: str, site_rules: Path | None = None) -> None:
        self._get_rules = load_rules("cues.txt", _compile_rules, language, site_rules)

    def process_batch(self, documents: Sequence[Document]) -> None:
        for document in documents:
            document.entities = self._classify_entities(document, document.entities or ())

    def _classify_entities(self, document: Document, entities: Sequence[Entity]) -> list[Entity]:
        """Return `entities` in input order with assertion attributes. They may overlap or split tokens."""
        if not entities:
            return []
        starts = [entity.start for entity in entities]
        if starts != sorted(starts):
            order = sorted(range(len(entities)), key=starts.__getitem__)
            entity_by_index = dict(
                zip(order, self._classify_entities(document, [entities[i] for i in order]), strict=True)
            )
            return [entity_by_index[index] for index in range(len(entities))]
        categories = find_section_categories(document.sections or (), starts)
        mentions = _apply_rules(self._get_rules(document.language), document, entities, categories)
        merged = merge_assertions(mentions, _get_head_scores(document))
        return list(
            map(partial(_build_entity, document), entities, mentions, merged, categories, strict=True)
        )


def _get_head_scores(document: Document) -> dict[str, Float32Array]:
    """Return the heads' scores, unless the note is not in the language that they were trained on."""
    return (document.head_scores or {}) if document.language == document.default_language else {}


def _compile_rules(files: list[list[RuleGroup]]) -> _Rules:
    all_groups = [group for groups in files for group in groups]
    return _Rules(
        *compile_cue_sets(
            [[each for each in groups if each.name[-1] not in ("answer", "cell")] for groups in files]
        ),
        FormMarkerMatcher([group for group in all_groups if group.name[-1] == "answer"]),
        TableInterpreter(all_groups),
    )


def _apply_rules(
    rules: _Rules, document: Document, entities: Sequence[Entity], categories: Sequence[str | None]
) -> list[Mention]:
    """Return a mention for each entity. Section defaults, cues, forms and tables apply in that order."""
    tokens, rows = document.tokens, document.layout.table_rows
    mentions = list(
        map(
            Mention,
            tokens.ends.searchsorted(
                np.array([entity.start for entity in entities], np.int32), "right"
            ).tolist(),
            tokens.starts.searchsorted(np.array([entity.end for entity in entities], np.int32)).tolist(),
            [entity.label for entity in entities],
            [get_entity_kind(entity.label) for entity in entities],
            map(DEFAULTS_BY_SECTION.__contains__, categories),
            strict=True,
        )
    )
    markers = FormParser(rules.markers, tokens, entities).assign_markers()
    if markers and rows:
        markers = filter_cell_markers(markers, rows, tokens.text)
    sentences = Sentences(tokens, document.sections or (), rows)
    for index in markers:  # Even "reports" ends the scope of a minus.
        mentions[index].needs_default_cues = True
    apply_cues(sentences, rules.assertion_cues, mentions)
    apply_status_cues(sentences, rules.status_cues, mentions, "status" in _get_head_scores(document))
    apply_section_defaults(sentences, mentions, categories)
    for index, marker in markers.items():
        _apply_marker(tokens, mentions[index], marker, categories[index])
    if rows:
        rules.tables.apply_rows(tokens, rows, mentions)
    return mentions


def _apply_marker(tokens: Tokens, mention: Mention, marker: FormMarker, section: str | None) -> None:
    """Override the negation cue. A checked box keeps the cue's value, and a sign defers to a closer cue."""
    first, end = tokens.find_token_range(marker.start, marker.end)
    if mention.kind == EntityKind.PROCEDURE and _TEST_RESULT.fullmatch(tokens.text, marker.start, marker.end):
        return  # A test with a negative result was still done.
    if cue := mention.modifiers.get(NEGATION):
        is_cue_closer = end <= cue.first < mention.end
        if marker.value == "found":
            keeps_cue = cue.value != "found" and (marker.kind == "box" or is_cue_closer)
        else:
            keeps_cue = marker.kind == "sign" and is_cue_closer
        if keeps_cue:
            return
    is_question = marker.kind == "question"
    value = "possible" if is_question and section in _ASSESSMENT_SECTIONS else marker.value
    mention.modifiers[NEGATION] = ModifierValue(value, first, end, Source.CUE if is_question else Source.FORM)


def _build_entity(
    document: Document,
    entity: Entity,
    mention: Mention,
    merged: tuple[Assertion, ModifierValue | None],
    section: str | None,
) -> Entity:
    (negation, experiencer, temporality, status, is_allergen, is_affirmed), cue = merged
    cue_text = None
    if cue:
        tokens = document.tokens
        cue_text = document.layout.get_source_text(
            tokens.starts.item(cue.first), tokens.ends.item(cue.end - 1)
        )
    acuity = mention.modifiers.get(ACUITY)
    return replace(
        entity,
        negation=negation,
        temporality=temporality,
        experiencer=experiencer,
        affirmed=is_affirmed,
        cue=cue_text,
        section=section,
        acuity=cast("Acuity", acuity.value) if acuity else None,
        status=status,
        allergen=is_allergen or None,
    )
