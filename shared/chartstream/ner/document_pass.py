"""Document-level label consistency: bias each phrase towards the label it has elsewhere in the note."""

from typing import NamedTuple

import numpy as np

from chartstream.core.arrays import BoolArray, Float32Array, Int32Array, Int64Array, jit_compile
from chartstream.ner.crf import OUTSIDE, find_entity_end
from chartstream.text.abbreviations import NOT_DEFINED, TokenArrays, find_definition
from chartstream.text.hashing import ABSENT, EMPTY_HASH, KeyTable, extend_hash, find_slot

_MAX_PHRASE_TOKENS = 8
_MAX_CASE_SENSITIVE_LENGTH = 4  # "AS" and "ALL" are not "as" and "all".


class _PhraseBiases(NamedTuple):
    """Maps a phrase hash to its first tag and bias. A proper prefix of a phrase has the weight 0."""

    table: KeyTable
    weights: Float32Array


@jit_compile
def apply_consistency_biases(
    text: TokenArrays,
    tags: Int32Array,
    confidences: Float32Array,
    scores: Float32Array,
    repeat_bias: float,
    abbreviation_bias: float,
) -> BoolArray:
    """Bias `scores` in place for repeated phrases and defined abbreviations.

    Returns:
        A mask of the tokens whose scores changed.
    """
    word_hashes = np.where(
        text.ends - text.starts <= _MAX_CASE_SENSITIVE_LENGTH, text.orth_hashes, text.norm_hashes
    )
    slot_count = 16
    while slot_count < 2 * len(word_hashes):
        slot_count *= 2
    table = KeyTable(np.empty(slot_count, np.int64), np.full(slot_count, ABSENT, np.int32))
    biases = _PhraseBiases(table, np.zeros(slot_count, np.float32))
    for token, tag in enumerate(tags):
        if tag % 2 == 1:
            _add_phrase(
                biases,
                word_hashes[token : find_entity_end(tags, token)],
                tag,
                repeat_bias * confidences[token],
            )
        long_start, short_end = find_definition(text, token)
        if long_start != NOT_DEFINED:
            last = tags[token - 1]
            if last != OUTSIDE:
                _add_phrase(
                    biases, word_hashes[token + 1 : short_end], last - 1 + last % 2, abbreviation_bias
                )
            elif tags[long_start:token].max() == OUTSIDE or tags[token + 1] == OUTSIDE:
                _add_phrase(biases, word_hashes[token + 1 : short_end], OUTSIDE, abbreviation_bias / 2)
    return _apply_biases(biases, word_hashes, tags, scores)


@jit_compile
def _add_phrase(biases: _PhraseBiases, phrase: Int64Array, first_tag: int, weight: float) -> None:
    if len(phrase) > _MAX_PHRASE_TOKENS:
        return
    table, prefix, slot = biases.table, EMPTY_HASH, 0
    for word in phrase:
        prefix = extend_hash(prefix, word)
        slot = find_slot(table, prefix)
        if table.values[slot] == ABSENT:
            table.keys[slot], table.values[slot] = prefix, OUTSIDE
    if weight > biases.weights[slot]:
        table.values[slot], biases.weights[slot] = first_tag, weight


@jit_compile
def _find_longest_phrase(biases: _PhraseBiases, word_hashes: Int64Array, start: int) -> tuple[int, int]:
    end, matched_slot, prefix = start, ABSENT, EMPTY_HASH
    for token in range(start, len(word_hashes)):
        prefix = extend_hash(prefix, word_hashes[token])
        slot = find_slot(biases.table, prefix)
        if biases.table.values[slot] == ABSENT:
            break
        if biases.weights[slot] > 0:
            end, matched_slot = token + 1, slot
    return end, matched_slot


@jit_compile
def _apply_biases(
    biases: _PhraseBiases, word_hashes: Int64Array, tags: Int32Array, scores: Float32Array
) -> BoolArray:
    changed = np.zeros(len(word_hashes), np.bool_)
    start = 0
    while start < len(word_hashes):
        end, slot = _find_longest_phrase(biases, word_hashes, start)
        if slot != ABSENT and not _is_consistent(tags, start, end, biases.table.values[slot]):
            first = biases.table.values[slot]
            for token in range(start, end):
                tag = first + 1 if token > start and first != OUTSIDE else first
                scores[token, tag] += biases.weights[slot]
                changed[token] = True
        start = max(end, start + 1)
    return changed


@jit_compile
def _is_consistent(tags: Int32Array, start: int, end: int, first_tag: int) -> bool:
    """Return whether the phrase already has `first_tag`, or is part of a longer entity."""
    if tags[start] == OUTSIDE:
        return first_tag == OUTSIDE
    if tags[start] % 2 == 0:
        return True
    tagged_end = find_entity_end(tags, start)
    return tagged_end > end or (tagged_end == end and tags[start] == first_tag)
