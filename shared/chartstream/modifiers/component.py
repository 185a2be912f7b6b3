"""The pipeline component that links modifiers to entities."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
from msgspec.structs import replace

from chartstream.core.arrays import Float32Array, Int32Array, Int64Array, jit_compile
from chartstream.modifiers.columns import END, FIRST
from chartstream.modifiers.features import extract_features
from chartstream.modifiers.grammar import load_grammar
from chartstream.modifiers.items import build_items, to_span_array
from chartstream.modifiers.records import build_modifier
from chartstream.modifiers.respectively import link_parallel_lists
from chartstream.modifiers.scorer import (
    LINK_CANDIDATE,
    LINK_TARGET,
    LINK_TYPE,
    Scorer,
    Weighting,
    add_head_evidence,
    compute_logits,
    load_scorer,
    select_links,
)
from chartstream.modifiers.tables import extend_rows, link_columns
from chartstream.modifiers.types import ACCEPTED_TYPES, MODIFIER_TYPES
from chartstream.records.results import Entity, Modifier
from chartstream.text.document import Document


@dataclass(frozen=True, eq=False)
class ModifierLinker:
    """Finds candidate spans with patterns and the tagger's modifier head, and scores their links."""

    requires: ClassVar = frozenset({"entities"})
    assigns: ClassVar = frozenset({"entities"})

    scorer: Scorer = field(default_factory=load_scorer)
    weighting: Weighting = field(default_factory=Weighting)

    def process_batch(self, documents: Sequence[Document]) -> None:
        for document in documents:
            if document.entities:
                document.entities = self._link_entities(document, document.entities)

    def _link_entities(self, document: Document, entities: list[Entity]) -> list[Entity]:
        tokens, language = document.tokens, document.language
        head_scores = (document.head_scores or {}).get("modifier")
        entity_spans = to_span_array(entities)
        items = build_items(tokens, entity_spans, load_grammar(language), head_scores)
        links = self._find_links(document, items, head_scores)
        spans = _locate_links(links, items, tokens.starts, tokens.ends, entity_spans)
        modifiers: list[list[Modifier]] = [[] for _ in entities]
        for index, start, end, type_index in spans:
            name, entity_text = MODIFIER_TYPES[type_index], entities[index].text
            modifiers[index].append(build_modifier(tokens.text, start, end, name, entity_text, language))
        return [
            replace(entity, modifiers=tuple(each)) for entity, each in zip(entities, modifiers, strict=True)
        ]

    def _find_links(
        self, document: Document, items: Int64Array, head_scores: Float32Array | None
    ) -> Int32Array:
        """Return rows of the candidate's item index, the entity's item index and the type, in text order."""
        features = extract_features(document.tokens, items, document.language)
        logits = compute_logits(self.scorer, features)
        if head_scores is not None:
            add_head_evidence(logits, features.pairs, items, head_scores, self.weighting)
        links = extend_rows(items, select_links(logits, features.pairs, self.weighting.threshold))
        if overrides := link_parallel_lists(items) | link_columns(document.layout, document.tokens, items):
            rows = [row for row in links.tolist() if row[LINK_CANDIDATE] not in overrides]
            rows += [[candidate, *link] for candidate, each in overrides.items() for link in each]
            return np.array(sorted(rows), np.int32).reshape(-1, 3)
        return links


@jit_compile
def _locate_links(
    links: Int32Array, items: Int64Array, starts: Int32Array, ends: Int32Array, entity_spans: Int32Array
) -> list[tuple[int, int, int, int]]:
    """Return tuples of the entity's index, the modifier's start and end offsets, and its type."""
    # Entities that overlap share an item, but may differ in kind. Each item heads a linked list of them.
    first_entities, next_entities = np.full(len(items), -1), np.full(len(entity_spans), -1)
    for entity in range(len(entity_spans)):
        token = np.searchsorted(ends, entity_spans[entity, 0], side="right")
        if token < len(starts) and starts[token] < entity_spans[entity, 1]:
            item = np.searchsorted(items[:, END], token, side="right")
            first_entities[item], next_entities[entity] = entity, first_entities[item]
    rows = []
    for link in range(len(links)):
        candidate, type_index = links[link, LINK_CANDIDATE], links[link, LINK_TYPE]
        entity = first_entities[links[link, LINK_TARGET]]
        while entity >= 0:
            if ACCEPTED_TYPES[entity_spans[entity, 2]] >> type_index & 1:
                rows.append(
                    (entity, starts[items[candidate, FIRST]], ends[items[candidate, END] - 1], type_index)
                )
            entity = next_entities[entity]
    return rows
