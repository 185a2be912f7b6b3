"""Rewrites a note's tokens as items: entities, modifier candidates and the words between them."""

from collections.abc import Sequence

import numpy as np

from chartstream.core.arrays import (
    CodePointArray,
    Float32Array,
    Int32Array,
    Int64Array,
    UInt8Array,
    jit_compile,
)
from chartstream.modifiers.columns import (
    COLUMN_COUNT,
    END,
    ENTITY,
    FIRST,
    GAP,
    HEAD,
    KIND,
    LINE_GAP,
    NO_GAP,
    ORIGIN,
    PATTERN,
    SENTENCE_GAP,
    SPACE_GAP,
    SYMBOL,
    TYPES,
    WIDE_GAP,
    WORD,
)
from chartstream.modifiers.grammar import LEVEL_COUNT, Grammar, compute_symbols, hash_word
from chartstream.modifiers.references import mark_reference_ranges
from chartstream.modifiers.types import (
    DIAGNOSIS,
    ENTITY_LINK_TYPES,
    MEDICATION,
    NOT_ENTITY,
    PROCEDURE,
    SPAN_TYPE_COUNT,
    SYMPTOM,
    get_entity_kind,
)
from chartstream.records.notes import Span
from chartstream.records.results import Entity
from chartstream.text.characters import FOLDED, LOWER
from chartstream.text.hashing import ABSENT, extend_hash, lookup_keys
from chartstream.text.phrase_matcher import PREFIX_ONLY
from chartstream.text.tokenizer import Tokens

_MIN_WIDE_GAP = 3
_TAB, _CAPITAL_A, _CAPITAL_Z = map(ord, "\tAZ")
_PARENTHESES = (hash_word("("), hash_word(")"))


def to_span_array(entities: Sequence[Entity | Span]) -> Int32Array:
    """Return a row of start, end and kind for each entity."""
    values = [value for each in entities for value in (each.start, each.end, get_entity_kind(each.label))]
    return np.array(values, np.int32).reshape(-1, 3)


def build_items(
    tokens: Tokens, entity_spans: Int32Array, grammar: Grammar, head_scores: Float32Array | None
) -> Int64Array:
    """Return the items of a note. Entities that overlap share one item, of the first one's kind."""
    symbols = compute_symbols(
        tokens.characters, tokens.starts, tokens.ends, tokens.character_classes, tokens.norm_hashes, FOLDED
    )
    items = _create_items(
        tokens.characters,
        tokens.starts,
        tokens.ends,
        tokens.newline_counts,
        tokens.sentences,
        symbols,
        entity_spans[entity_spans[:, 0].argsort(kind="stable")].ravel(),
    )
    items = _apply_grammar(_join_aliases(items, tokens.characters, tokens.ends), grammar)
    mark_reference_ranges(items, symbols)
    return items if head_scores is None else _apply_head(items, head_scores, tokens.character_classes)


@jit_compile
def _create_items(
    characters: CodePointArray,
    starts: Int32Array,
    ends: Int32Array,
    newline_counts: UInt8Array,
    sentences: Int32Array,
    symbols: Int64Array,
    spans: Int32Array,
) -> Int64Array:
    """Create one item per entity and per other token. `spans` is flat (start, end, kind), sorted by start."""
    items = np.empty((len(starts), COLUMN_COUNT), np.int64)
    count = span = sentence = entity_end = 0
    for token in range(len(starts)):
        starts_sentence = sentences[sentence] == token
        sentence += starts_sentence
        is_inside, kind = starts[token] < entity_end, NOT_ENTITY
        while span < len(spans) and spans[span] < ends[token]:
            if kind == NOT_ENTITY and spans[span + 1] > starts[token]:
                kind = spans[span + 2]
            entity_end = max(entity_end, spans[span + 1])
            span += 3
        if is_inside:
            items[count - 1, END] = token + 1
            continue
        width = starts[token] - ends[token - 1] if token else 0
        if starts_sentence:
            gap = SENTENCE_GAP + newline_counts[token]
        elif newline_counts[token] == 0 and (width >= _MIN_WIDE_GAP or characters[starts[token] - 1] == _TAB):
            gap = WIDE_GAP
        else:
            gap = SPACE_GAP if width else NO_GAP
        items[count, FIRST], items[count, END] = token, token + 1
        items[count, SYMBOL] = symbols[token] if kind == NOT_ENTITY else kind + 1
        items[count, ORIGIN] = WORD if kind == NOT_ENTITY else ENTITY
        items[count, TYPES] = ENTITY_LINK_TYPES if kind in (DIAGNOSIS, SYMPTOM) else 0
        items[count, KIND], items[count, GAP] = kind, gap
        count += 1
    return items[:count]


@jit_compile
def _join_aliases(items: Int64Array, characters: CodePointArray, ends: Int32Array) -> Int64Array:
    """Join "apixaban (Eliquis)" into one item, in place, so that both names get its modifiers.

    An EHR's display name, "metFORMIN (GLUCOPHAGE)", is left to the scorer, which favours the first name.
    """
    output = index = 0
    while index < len(items):
        last, kind = index, items[index, KIND]
        if kind in (MEDICATION, PROCEDURE) and index + 3 < len(items) and items[index + 2, KIND] == kind:
            is_bracketed = (items[index + 1, SYMBOL], items[index + 3, SYMBOL]) == _PARENTHESES
            is_uppercase = _CAPITAL_A <= characters[ends[items[index + 2, END] - 1] - 1] <= _CAPITAL_Z
            last += 3 * (is_bracketed and not (is_uppercase and kind == MEDICATION))
        for column in range(COLUMN_COUNT if output != index else 0):
            items[output, column] = items[index, column]
        items[output, END] = items[last, END]
        output, index = output + 1, last + 1
    return items[:output]


@jit_compile
def _apply_grammar(items: Int64Array, grammar: Grammar) -> Int64Array:
    """At each level, replace the leftmost-longest matches in place. No match crosses a cell or a line."""
    keys, values = grammar.table
    count = len(items)
    # Few items start a phrase, so each level visits only those, and absorbed items are removed at the end.
    masks = lookup_keys(grammar.start_levels, items[:, SYMBOL].copy())
    starts = np.flatnonzero(masks != ABSENT)
    successors = np.arange(1, count + 1)
    for level in range(1, LEVEL_COUNT + 1):
        end = 0
        for start in starts:
            if start < end or masks[start] == ABSENT or not masks[start] >> level & 1:
                continue
            index, class_index, prefix = int(start), ABSENT, level
            while index < count:
                if index > start and (items[index, GAP] == WIDE_GAP or items[index, GAP] >= LINE_GAP):
                    break
                prefix = extend_hash(prefix, items[index, SYMBOL])
                slot = prefix & (len(keys) - 1)  # Inlines `find_slot`, whose call costs more than the probe.
                while values[slot] != ABSENT and keys[slot] != prefix:
                    slot = (slot + 1) & (len(keys) - 1)
                if values[slot] == ABSENT:
                    break
                index = successors[index]
                if values[slot] != PREFIX_ONLY:
                    end, class_index = index, values[slot]
            if class_index != ABSENT:
                successors[start], masks[start] = end, grammar.class_levels[class_index]
                for index in range(start + 1, end):
                    masks[index] = ABSENT
                items[start, END], items[start, SYMBOL] = (
                    items[end - 1, END],
                    grammar.class_symbols[class_index],
                )
                items[start, ORIGIN], items[start, TYPES] = PATTERN, grammar.class_types[class_index]
    output = index = 0
    while index < count:
        for column in range(COLUMN_COUNT):
            items[output, column] = items[index, column]
        output, index = output + 1, successors[index]
    return items[:output]


@jit_compile
def _apply_head(items: Int64Array, scores: Float32Array, classes: UInt8Array) -> Int64Array:
    """Add, in place, the candidates and types that the head predicts, and join the items of one span."""
    output, previous_type = 0, -1
    for index in range(len(items)):
        token, types, best_column = items[index, FIRST], items[index, TYPES], 0
        # A function word, a symbol or a reference range neither starts a span nor continues one.
        is_word = items[index, ORIGIN] == WORD and classes[token] >= LOWER
        if is_word or (types and items[index, ORIGIN] != ENTITY):
            best_score = scores[token, 0]
            for column in range(1, 2 * SPAN_TYPE_COUNT + 1):
                if scores[token, column] > best_score:
                    best_column, best_score = column, scores[token, column]
        type_index = (best_column - 1) // 2
        is_typed = best_column > 0 and types >> type_index & 1
        if (
            best_column
            and best_column % 2 == 0
            and type_index == previous_type
            and items[index, GAP] < WIDE_GAP
        ):
            items[output - 1, END] = items[index, END]
            if is_typed and items[output - 1, ORIGIN] == HEAD:
                items[output - 1, SYMBOL], items[output - 1, ORIGIN] = items[index, SYMBOL], PATTERN
            continue
        for column in range(COLUMN_COUNT if output != index else 0):
            items[output, column] = items[index, column]
        if best_column and not is_typed:
            if is_word:
                items[output, SYMBOL], items[output, ORIGIN] = -1 - type_index, HEAD
            items[output, TYPES] |= 1 << type_index
        output, previous_type = output + 1, type_index
    return items[:output]
