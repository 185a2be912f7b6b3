"""The model's features: attributes of each token, and hashed conjunctions of its neighbours' attributes.

The shipped weights depend on every definition in this module.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from chartstream.core.arrays import CodePointArray, Int32Array, Int64Array, UInt8Array, jit_compile
from chartstream.deid import lexicon
from chartstream.deid.analysis import ALPHANUMERIC, INITIAL, LOWER_CASE, NUMBER, PUNCTUATION, AnalyzedText
from chartstream.deid.identifiers import Identifier
from chartstream.deid.lexicon import SPELLING_TABLE_SIZE, get_level
from chartstream.deid.word_groups import Group
from chartstream.text.hashing import extend_hash

FEATURE_COUNT = 1 << 18

(
    WORD,
    SHAPE,
    CLASS,  # The lexicon's whole word class.
    SUMMARY,  # The case, and a coarse word class.
    SUFFIX,
    SPELLING,  # How much the letters resemble a name.
    GAP,  # The white space before the token.
    LINE_CASE,
    GROUPS,
    PAIR,
    PATTERN,
    LABEL,  # The word before the line's latest colon.
    LINE_START,
    PREVIOUS,  # The nearest words, skipping punctuation.
    NEXT,
    PREVIOUS_GROUPS,
    NEXT_GROUPS,
    BEFORE_RUN,  # A run is a sequence of capitalized words.
    RUN_FIRST,
    RUN_LAST,
    RUN_GROUPS,
    ORGANIZATION_DISTANCE,  # In tokens, to the next word such as "hospital" or "street".
    _ATTRIBUTE_COUNT,
) = range(23)

# Each template is a conjunction of (attribute, token offset).
_TEMPLATES: list[list[tuple[int, int]]] = [
    *([(WORD, offset)] for offset in range(-3, 4)),
    *([(SUMMARY, offset), (LINE_CASE, 0)] for offset in range(-2, 3)),
    *([(GROUPS, offset), (SUMMARY, 0)] for offset in range(-3, 4)),
    *([(attribute, 0)] for attribute in (SUFFIX, PREVIOUS, NEXT, LABEL, LINE_START, RUN_FIRST, RUN_LAST)),
    *([(attribute, 0), (SUMMARY, 0)] for attribute in (PREVIOUS, NEXT, LABEL, BEFORE_RUN, PAIR, SPELLING)),
    *([(attribute, 0), (SUMMARY, 0)] for attribute in (PREVIOUS_GROUPS, NEXT_GROUPS, RUN_GROUPS)),
    [(CLASS, 0)],
    [(CLASS, 0), (SHAPE, 0), (LINE_CASE, 0)],
    [(WORD, 0), (SHAPE, 0)],
    [(WORD, -1), (WORD, 0)],
    [(WORD, 0), (WORD, 1)],
    [(WORD, -2), (WORD, -1)],
    [(WORD, 1), (WORD, 2)],
    [(WORD, -1), (SHAPE, 0), (WORD, 1)],
    [(SHAPE, -1), (SHAPE, 0), (GAP, 0)],
    [(SHAPE, 0), (SHAPE, 1), (GAP, 1)],
    [(SHAPE, -2), (SHAPE, -1), (SHAPE, 0)],
    [(SHAPE, 0), (SHAPE, 1), (SHAPE, 2)],
    [(SUMMARY, -1), (SUMMARY, 0), (GAP, 0)],
    [(SUMMARY, 0), (SUMMARY, 1), (GAP, 1)],
    [(SUMMARY, -2), (SHAPE, -1), (SUMMARY, 0)],
    [(SUMMARY, 0), (SHAPE, 1), (SUMMARY, 2)],
    [(GAP, 0), (GAP, 1), (SHAPE, 0)],
    [(PREVIOUS_GROUPS, 0), (SHAPE, -1), (SHAPE, 0)],
    [(NEXT_GROUPS, 0), (SHAPE, 1), (SHAPE, 0)],
    [(PATTERN, 0), (SHAPE, 0)],
    [(PATTERN, -1), (PATTERN, 0), (PATTERN, 1)],
    [(ORGANIZATION_DISTANCE, 0), (SUMMARY, 0)],
    [(BEFORE_RUN, 0), (RUN_GROUPS, 0)],
]
_TEMPLATE_TABLE = np.array([[*terms, *[(-1, 0)] * (3 - len(terms))] for terms in _TEMPLATES], np.int64)

_COLON, _HYPHEN, _APOSTROPHE, _ZERO, _NINE = map(ord, ":-'09")
_CONNECTOR, _FUNCTION = Group.CONNECTOR, Group.FUNCTION
_HEAD_GROUPS = Group.ORGANIZATION | Group.STREET
_MAX_LABEL_DISTANCE = 14
_MAX_HEAD_DISTANCE = 5
_MAX_NGRAM_WORD_LENGTH = 24


def extract_features(
    text: AnalyzedText, matches: Iterable[Identifier], spelling_weights: NDArray[np.int8]
) -> Int32Array:
    """Return the indices of each token's features, one row per token. `matches` are the patterns' results."""
    tokens = text.tokens
    attributes = np.zeros((_ATTRIBUTE_COUNT, len(tokens)), np.int64)
    attributes[WORD], attributes[CLASS], attributes[PAIR] = (
        tokens.norm_hashes,
        text.word_classes,
        text.pair_classes,
    )
    attributes[LINE_CASE], attributes[GROUPS] = text.line_cases, text.groups
    for match in matches:
        first, last = text.find_token_range(match.start, match.end)
        attributes[PATTERN, first:last] = match.type
        attributes[PATTERN, first] = -match.type
    arrays = (text.folded_characters, tokens.starts, tokens.ends, text.cases, tokens.newline_counts)
    _describe_tokens(attributes, *arrays, spelling_weights)
    _describe_lines(attributes, text.cases, tokens.newline_counts)
    _describe_runs(attributes, text.cases)
    return _hash_templates(attributes, _TEMPLATE_TABLE)


@jit_compile
def hash_ngrams(word: CodePointArray) -> Int64Array:
    """Return the spelling table's indices for the character 3-grams and 4-grams of a word."""
    length = min(len(word), _MAX_NGRAM_WORD_LENGTH)
    indices = np.empty(2 * length, np.int64)
    for position in range(length):
        key = 1
        for offset in range(position - 1, position + 3):
            key = extend_hash(key, word[offset] if 0 <= offset < length else 0)
            if offset > position:
                indices[2 * position + offset - position - 1] = key & (SPELLING_TABLE_SIZE - 1)
    return indices


@jit_compile
def _summarize_class(word_class: int) -> int:
    name_level = max(get_level(word_class, lexicon.GIVEN_NAME), get_level(word_class, lexicon.SURNAME))
    clinical_level = get_level(word_class, lexicon.CLINICAL)
    summary = (get_level(word_class, lexicon.FREQUENCY) + 1) // 2
    summary = summary * 3 + (2 if clinical_level == 3 else min(clinical_level, 1))
    summary = summary * 3 + min(name_level, 2)
    return summary * 2 + (get_level(word_class, lexicon.TOPONYM) > 1)


@jit_compile
def _compute_shape(word: CodePointArray, case: int) -> int:
    if case == PUNCTUATION:
        shifted: int = word[0] * 256
        return shifted
    if case >= LOWER_CASE:
        return case + 8 * (0 if len(word) > 4 else 1 if len(word) > 2 else 1 + len(word))
    shape = 0 if case == NUMBER else 1
    for character in word[:12]:
        is_digit = _ZERO <= character <= _NINE
        shape = extend_hash(shape, 1 if is_digit else 2 if case == ALPHANUMERIC else character)
    return shape


@jit_compile
def _describe_tokens(
    attributes: Int64Array,
    characters: CodePointArray,
    starts: Int32Array,
    ends: Int32Array,
    cases: UInt8Array,
    newline_counts: UInt8Array,
    spelling_weights: NDArray[np.int8],
) -> None:
    for index in range(len(starts)):
        word, case = characters[starts[index] : ends[index]], cases[index]
        shape = attributes[SHAPE, index] = _compute_shape(word, case)
        attributes[GAP, index] = 3 if newline_counts[index] else min(starts[index] - ends[index - 1], 2)
        if case < LOWER_CASE:
            attributes[SUMMARY, index] = (
                shape if case != ALPHANUMERIC else -1 - (attributes[CLASS, index] > 0)
            )
            if case == NUMBER:
                # The leading digits separate years and old ages from other numbers.
                attributes[SUFFIX, index] = extend_hash(shape, word[0] + 256 * (len(word) > 2 and word[1]))
                attributes[WORD, index] = shape
            continue
        attributes[SUMMARY, index] = _summarize_class(attributes[CLASS, index]) * 8 + case
        for character in word[-3:]:
            attributes[SUFFIX, index] = extend_hash(attributes[SUFFIX, index], character)
        if get_level(attributes[CLASS, index], lexicon.FREQUENCY) < 2:
            indices = hash_ngrams(word)
            score = int(spelling_weights[indices].sum()) // (8 * len(indices))
            attributes[SPELLING, index] = 4 + min(max(score, -3), 2)


@jit_compile
def _describe_lines(attributes: Int64Array, cases: UInt8Array, newline_counts: UInt8Array) -> None:
    words, groups = attributes[WORD], attributes[GROUPS]
    previous = colon = -1
    label = line_start = 0
    for index in range(len(cases)):
        if newline_counts[index]:
            line_start = words[index]
            if colon != index - 1:
                label = 0
        attributes[LINE_START, index] = line_start
        attributes[LABEL, index] = label if index - colon <= _MAX_LABEL_DISTANCE else 0
        if previous >= 0:
            attributes[PREVIOUS, index], attributes[PREVIOUS_GROUPS, index] = (
                words[previous],
                groups[previous],
            )
        if cases[index] != PUNCTUATION:
            previous = index
        elif attributes[SHAPE, index] == _COLON << 8:
            label, colon = attributes[PREVIOUS, index], index
    following = head = -1
    for index in range(len(cases) - 1, -1, -1):
        if following >= 0:
            attributes[NEXT, index], attributes[NEXT_GROUPS, index] = words[following], groups[following]
        if head >= 0 and head - index <= _MAX_HEAD_DISTANCE:
            attributes[ORGANIZATION_DISTANCE, index] = (groups[head] & _HEAD_GROUPS) + ((head - index) << 32)
        if cases[index] != PUNCTUATION:
            following = index
        if groups[index] & _HEAD_GROUPS:
            head = index
        if newline_counts[index]:
            following = head = -1
        elif groups[index] & _FUNCTION and not groups[index] & _CONNECTOR:
            head = -1


@jit_compile
def _describe_runs(attributes: Int64Array, cases: UInt8Array) -> None:
    start = 0
    while start < len(cases):
        if cases[start] < INITIAL:
            start += 1
            continue
        last, run_groups = start, attributes[GROUPS, start]
        for index in range(start + 1, len(cases)):
            if attributes[GAP, index] > 1 or index - last > 3:
                break
            if cases[index] >= INITIAL:
                last, run_groups = index, run_groups | attributes[GROUPS, index]
            elif not (
                attributes[GROUPS, index] & _CONNECTOR
                or attributes[SHAPE, index] in (_HYPHEN << 8, _APOSTROPHE << 8)
                or attributes[SHAPE, index - 1] == _APOSTROPHE << 8
            ):
                break
        attributes[BEFORE_RUN, start : last + 1] = attributes[PREVIOUS, start]
        attributes[RUN_FIRST, start : last + 1] = attributes[WORD, start]
        attributes[RUN_LAST, start : last + 1] = attributes[WORD, last]
        attributes[RUN_GROUPS, start : last + 1] = (run_groups & _HEAD_GROUPS) + (
            min(last - start + 1, 7) << 32
        )
        start = last + 1


@jit_compile
def _hash_templates(attributes: Int64Array, templates: Int64Array) -> Int32Array:
    token_count = attributes.shape[1]
    features = np.empty((token_count, len(templates)), np.int32)
    for index in range(token_count):
        for template in range(len(templates)):
            key = extend_hash(template, 1 << 40)
            for term in range(templates.shape[1]):
                attribute, neighbor = templates[template, term, 0], index + templates[template, term, 1]
                if attribute >= 0:
                    key = extend_hash(
                        key, attributes[attribute, neighbor] if 0 <= neighbor < token_count else -7
                    )
            features[index, template] = key & (FEATURE_COUNT - 1)
    return features
