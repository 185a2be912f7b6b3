"""Pairs each candidate with the entities near it, and hashes the features of each pair."""

from typing import NamedTuple

import numpy as np

from chartstream.core.arrays import Int32Array, Int64Array, UInt8Array, jit_compile
from chartstream.modifiers.columns import (
    END,
    ENTITY,
    FIRST,
    GAP,
    KIND,
    ORIGIN,
    SENTENCE_GAP,
    SYMBOL,
    TYPES,
    WIDE_GAP,
    WORD,
)
from chartstream.modifiers.grammar import hash_class, hash_word
from chartstream.modifiers.references import REFERENCE
from chartstream.modifiers.types import ACCEPTED_TYPES, MEDICATION
from chartstream.text.characters import DIGIT, LOWER
from chartstream.text.hashing import extend_hash
from chartstream.text.tokenizer import Tokens

CANDIDATE, TARGET, ALLOWED_TYPES = range(3)  # The columns of a pair.
ITEM_FEATURE_COUNT = 10
PAIR_FEATURE_COUNT = 21

# These limits bound the pairs per candidate, which keeps the time linear.
_MAX_DISTANCE = 32
_MAX_TARGETS = 6
_MAX_SENTENCE_BREAKS = 3

_LIST_SYMBOLS = (hash_class("comma"), hash_class("and"), hash_class("or"), hash_word("/"))
_BAG_START = 15
_ANY_WORD, _ANY_CANDIDATE, _BOUNDARY = 101, 102, 103


class PairFeatures(NamedTuple):
    """The pairs of a note, in candidate order. A feature is a hash, and 0 is no feature.

    Attributes:
        pairs: The candidate's item index, the entity's item index and the mask of types that both allow.
        of_pairs: One row per pair.
        of_items: One row per item in each of the roles `CANDIDATE` and `TARGET`. Unused rows are undefined.
    """

    pairs: Int32Array
    of_pairs: Int64Array
    of_items: Int64Array


def extract_features(tokens: Tokens, items: Int64Array, language: str) -> PairFeatures:
    pairs = _find_pairs(items)
    classes = tokens.character_classes
    of_items = _hash_items(items, pairs, tokens.stem_hashes, classes, tokens.starts, tokens.ends)
    return PairFeatures(pairs, _hash_pairs(items, pairs, classes, language == "es"), of_items)


@jit_compile
def _find_pairs(items: Int64Array) -> Int32Array:
    """Pair each candidate with the entities of its sentence, and the nearest one beyond on each side."""
    pairs = np.empty((2 * _MAX_TARGETS * len(items), 3), np.int32)
    count = 0
    for candidate in range(len(items)):
        if not items[candidate, TYPES]:
            continue
        for step in (-1, 1):
            target_count = break_count = 0
            for distance in range(1, _MAX_DISTANCE + 1):
                index = candidate + step * distance
                if not 0 <= index < len(items):
                    break
                if items[index, SYMBOL] == REFERENCE:
                    continue
                break_count += items[index + (step < 0), GAP] >= SENTENCE_GAP
                if break_count > (_MAX_SENTENCE_BREAKS if step < 0 else 1):
                    break
                if items[index, ORIGIN] != ENTITY:
                    continue
                allowed = items[candidate, TYPES] & ACCEPTED_TYPES[items[index, KIND]]
                if not allowed:
                    continue
                # Only a drug's directions continue over several lines.
                if break_count <= (items[candidate, ORIGIN] != ENTITY) or items[index, KIND] == MEDICATION:
                    pairs[count, CANDIDATE], pairs[count, TARGET] = candidate, index
                    pairs[count, ALLOWED_TYPES] = allowed
                    count += 1
                target_count += 1
                if target_count == _MAX_TARGETS or break_count:
                    break
    return pairs[:count]


@jit_compile
def _hash_feature(template: int, first: int, second: int) -> int:
    return extend_hash(extend_hash(extend_hash(template, 0), first), second)


@jit_compile
def _to_bucket(count: int) -> int:
    return count if count < 5 else 5 + (count > 6) + (count > 9) + (count > 14) + (count > 21)


@jit_compile
def _hash_items(
    items: Int64Array,
    pairs: Int32Array,
    stems: Int64Array,
    classes: UInt8Array,
    starts: Int32Array,
    ends: Int32Array,
) -> Int64Array:
    """Hash each paired item's class, words, shape and neighbours."""
    features = np.empty((2, len(items), ITEM_FEATURE_COUNT), np.int64)
    is_done = np.zeros((2, len(items)), np.uint8)
    for pair in range(len(pairs)):
        for role in (CANDIDATE, TARGET):
            index = pairs[pair, role]
            if is_done[role, index]:
                continue
            is_done[role, index] = 1
            first, last = items[index, FIRST], items[index, END] - 1
            shape = items[index, SYMBOL]
            for token in range(first, min(last + 1, first + 3)):
                width = min(ends[token] - starts[token], 5) if classes[token] == DIGIT else 0
                shape = extend_hash(shape, 8 * classes[token] + width)
            features[role, index, 0] = _hash_feature(1, role, items[index, SYMBOL])
            features[role, index, 1] = _hash_feature(2, role, stems[first])
            features[role, index, 2] = _hash_feature(3, role, stems[last])
            features[role, index, 3] = _hash_feature(4, role, shape)
            for side in range(2):
                step, gap = 2 * side - 1, 0
                for distance in range(1, 4):
                    neighbour = index + step * distance
                    if gap < SENTENCE_GAP:
                        is_inside = 0 <= neighbour < len(items)
                        gap = items[neighbour + 1 - side, GAP] if is_inside else SENTENCE_GAP + 1
                    symbol = _BOUNDARY + gap if gap >= SENTENCE_GAP else items[neighbour, SYMBOL]
                    if distance == 1 and gap == WIDE_GAP:
                        symbol += 1
                    column = 3 + 3 * side + distance
                    features[role, index, column] = _hash_feature(1 + column, role, symbol)
    return features


@jit_compile
def _hash_pairs(items: Int64Array, pairs: Int32Array, classes: UInt8Array, is_spanish: bool) -> Int64Array:
    """Hash the path between the two items at several levels of abstraction, and the competing entity."""
    features = np.zeros((len(pairs), PAIR_FEATURE_COUNT), np.int64)
    nearest = np.zeros((len(items), 2), np.int64)  # Describes the path to the nearest entity on each side.
    for pair in range(len(pairs)):
        candidate, target = pairs[pair, CANDIDATE], pairs[pair, TARGET]
        side = int(target > candidate)
        step, distance = 2 * side - 1, abs(target - candidate) - 1
        exact = coarse = outside_lists = outside_candidates = skeleton = previous = 0
        entity_count = same_kind_count = same_class_count = word_count = break_count = widest_gap = 0
        for offset in range(distance + 1):
            index = candidate + step * (offset + 1)
            if items[index, SYMBOL] == REFERENCE:
                continue
            gap = items[index + 1 - side, GAP]
            widest_gap = max(widest_gap, gap if gap >= WIDE_GAP else 0)
            if gap >= SENTENCE_GAP:
                break_count += 1
                exact, coarse = extend_hash(exact, gap), extend_hash(coarse, gap)
            if index == target:
                break
            symbol, is_entity = items[index, SYMBOL], items[index, ORIGIN] == ENTITY
            is_candidate = items[index, TYPES] != 0 and not is_entity
            is_word = items[index, ORIGIN] == WORD and classes[items[index, FIRST]] >= LOWER
            general = _ANY_WORD if is_word else symbol
            entity_count += is_entity
            same_kind_count += items[index, KIND] == items[target, KIND]
            same_class_count += symbol == items[candidate, SYMBOL]
            word_count += is_word
            exact = extend_hash(exact, symbol)
            if general != previous:
                coarse = extend_hash(coarse, _ANY_CANDIDATE if is_candidate else general)
                if not is_candidate:
                    outside_candidates = extend_hash(outside_candidates, general)
                if not (is_entity or symbol in _LIST_SYMBOLS):
                    outside_lists = extend_hash(outside_lists, general)
                    if not (is_candidate or is_word):
                        skeleton = extend_hash(skeleton, general)
            previous = general
            column = _BAG_START + offset % (PAIR_FEATURE_COUNT - _BAG_START)
            features[pair, column] = _hash_feature(40, side, symbol)
        kind = 2 * items[target, KIND] + side
        features[pair, 0] = _hash_feature(20, kind, items[candidate, SYMBOL])
        features[pair, 1] = _hash_feature(21, side, exact)
        features[pair, 2] = _hash_feature(22, side, coarse)
        features[pair, 3] = _hash_feature(23, side, outside_lists)
        features[pair, 4] = _hash_feature(24, side, outside_candidates)
        features[pair, 5] = _hash_feature(25, side, skeleton)
        features[pair, 6] = _hash_feature(26, side, _to_bucket(distance))
        features[pair, 7] = _hash_feature(27, side, 4 * min(entity_count, 3) + min(same_kind_count, 3))
        features[pair, 8] = _hash_feature(28, side, 2 * min(same_class_count, 2) + (entity_count > 0))
        features[pair, 9] = _hash_feature(29, side, 8 * break_count + widest_gap)
        features[pair, 10] = _hash_feature(30, side, _to_bucket(word_count))
        # Spanish adjectives follow their noun.
        features[pair, 12] = _hash_feature(32, 2 * side + is_spanish, min(word_count + entity_count, 2))
        features[pair, 13] = _hash_feature(33, kind, extend_hash(skeleton, items[candidate, TYPES]))
        has_own = _has_far_candidate(items, target, side, pairs[pair, ALLOWED_TYPES])
        features[pair, 14] = _hash_feature(34, side, 2 * has_own + (entity_count > 0))
        if not nearest[candidate, side]:
            nearest[candidate, side] = _hash_feature(kind, min(distance, 3), break_count > 0)
    for pair in range(len(pairs)):
        candidate = pairs[pair, CANDIDATE]
        side = int(pairs[pair, TARGET] > candidate)
        features[pair, 11] = _hash_feature(31, side, nearest[candidate, 1 - side])
    return features


@jit_compile
def _has_far_candidate(items: Int64Array, target: int, side: int, types: int) -> bool:
    """Return whether a candidate with one of `types` lies just beyond the entity, on `side`."""
    for offset in range(1, 5):
        index = target + (2 * side - 1) * offset
        if not 0 <= index < len(items) or items[index + 1 - side, GAP] >= SENTENCE_GAP:
            break
        if items[index, ORIGIN] == ENTITY or items[index, SYMBOL] in _LIST_SYMBOLS:
            break
        if items[index, TYPES] & types:
            return True
    return False
