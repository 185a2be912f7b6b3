"""Decides how much evidence each word needs to be masked, as Philter's allow-list does (Norgeot et al. 2020).

A word that the lexicon knows as ordinary or clinical is masked only if the model suspects it. Any other word
is masked on slight evidence, or on none.
"""

import re
from typing import NamedTuple

import numpy as np

from chartstream.core.arrays import BoolArray, Float32Array, Int32Array
from chartstream.deid.analysis import (
    ALPHANUMERIC,
    LOWER_CASE,
    MIXED_CASE,
    NUMBER,
    TITLE_CASE,
    UPPER_CASE,
    AnalyzedText,
)
from chartstream.deid.lexicon import CLINICAL, FREQUENCY, GIVEN_NAME, SURNAME, TOPONYM
from chartstream.deid.word_groups import Group
from chartstream.text.characters import LOWER

_FIRST_NON_GREEK_LETTER = 0x400
_LATIN_EXTENDED = range(0x1E00, 0x2C00)  # With letter-like symbols, such as the ohm sign.
_MIN_WORD_LENGTH = 3
_COMMON_WORD_THRESHOLD = 0.35
_NUMBER_THRESHOLD = 0.45  # For numbers that no pattern matches.
_CLINICAL_THRESHOLD = 0.9  # For quantities and eponyms.
# Gravidity and parity, TNM stages, and dosing intervals.
_CLINICAL_NOTATION = re.compile(
    r"g\d\d?p\d{1,4}|[ycpr]{0,2}t[0-4x][a-d]?[cp]?n[0-3x]\w{0,6}|q\d\d?[a-z]{1,5}"
)
_HONORIFIC = re.compile(r"\b(?:Dr|Dra|Mr|Mrs|Ms|Mx|Sra|Srta)(?:\. ?| )(?=\w)")


class Thresholds(NamedTuple):
    """The model's probability of an identifier at which a word is masked.

    Attributes:
        allowed_word: For a word on the allow-list.
        other_word: For any other word.
        capitalized_word: For a capitalized word that is unknown, or ordinary but in mid-sentence.
        listed_name: For a common name, in any case, that is neither ordinary nor clinical.
        adjacent_word: For a capitalized word next to a name or a place. Any word next to a place needs
            `other_word`.
    """

    allowed_word: float
    other_word: float
    capitalized_word: float
    listed_name: float
    adjacent_word: float


def get_levels(word_classes: Int32Array, field: int) -> Int32Array:
    return (word_classes >> field) & 3


def get_name_levels(word_classes: Int32Array) -> Int32Array:
    return np.maximum(get_levels(word_classes, GIVEN_NAME), get_levels(word_classes, SURNAME))


def is_clinical_pair(text: AnalyzedText) -> BoolArray:
    """Flag the words of terms such as "Foley catheter" and "Parkinson disease"."""
    return get_levels(text.pair_classes, CLINICAL) > 0


def is_eponym(text: AnalyzedText) -> BoolArray:
    """Flag the words of a clinical pair that precede a word such as "disease", or a possessive and one."""
    is_head = np.append(text.groups & Group.EPONYM != 0, [False] * 3)
    flags: BoolArray = is_clinical_pair(text) & (is_head[1:-2] | is_head[2:-1] | is_head[3:])
    return flags


def is_allowed_word(text: AnalyzedText) -> BoolArray:
    """Flag punctuation, numbers, short words, and words that are known as ordinary or clinical."""
    clinical_levels = get_levels(text.word_classes, CLINICAL)
    is_listed = (get_name_levels(text.word_classes) > 0) | (get_levels(text.word_classes, TOPONYM) > 0)
    allowed: BoolArray = (
        (text.cases < LOWER_CASE)
        | (text.tokens.ends - text.tokens.starts < _MIN_WORD_LENGTH)
        | (get_levels(text.word_classes, FREQUENCY) > 0)
        | (clinical_levels > is_listed * 2)
        | (text.groups != 0)
        | is_clinical_pair(text)
    )
    return allowed


def compute_thresholds(text: AnalyzedText, settings: Thresholds) -> Float32Array:
    """Return the probability at which each token is masked. Zero masks it whatever the model says."""
    is_allowed, is_title_case = is_allowed_word(text), text.cases == TITLE_CASE
    clinical_levels = get_levels(text.word_classes, CLINICAL)
    thresholds = np.where(is_allowed, settings.allowed_word, settings.other_word).astype(np.float32)
    # In the middle of a sentence, even an ordinary word is suspect if it has a capital.
    is_mid_sentence = (np.roll(text.cases, 1) == LOWER_CASE) & (text.tokens.newline_counts == 0)
    is_ordinary = (clinical_levels < 3) & (text.groups == 0) & ~is_clinical_pair(text)
    thresholds[is_title_case & is_mid_sentence & is_ordinary] = settings.capitalized_word
    is_common = get_levels(text.word_classes, FREQUENCY) > np.maximum(get_name_levels(text.word_classes), 1)
    is_abbreviation = (clinical_levels == 3) & (text.cases == UPPER_CASE)
    is_common |= is_abbreviation & (get_name_levels(text.word_classes) < 2)
    thresholds[is_common & ~(is_title_case & is_mid_sentence)] = _COMMON_WORD_THRESHOLD
    is_unused = ~is_allowed & (clinical_levels == 0)
    thresholds[is_unused & is_title_case] = settings.capitalized_word
    is_name = (get_name_levels(text.word_classes) > 1) & (text.cases != MIXED_CASE)
    thresholds[is_unused & is_name] = settings.listed_name
    is_quantity = (np.roll(text.groups, 1) & Group.MEASUREMENT | np.roll(text.groups, -1) & Group.UNIT) != 0
    is_number = text.cases == NUMBER
    thresholds[is_number] = np.where(is_quantity[is_number], _CLINICAL_THRESHOLD, _NUMBER_THRESHOLD)
    for index in np.flatnonzero(text.cases == ALPHANUMERIC).tolist():
        if _CLINICAL_NOTATION.fullmatch(text.get_folded_word(index)):
            thresholds[index] = np.inf
    thresholds[is_eponym(text)] = _CLINICAL_THRESHOLD
    thresholds[_is_foreign_script(text) | _follows_honorific(text)] = 0
    return thresholds


def is_unsafe_in_fragment(text: AnalyzedText) -> BoolArray:
    """Flag the words to mask in a few words that have no context, such as an entity without its note.

    Those are the words that are not allowed, and capitalized names such as "Graves" and "Stone".
    """
    is_name = get_name_levels(text.word_classes) > (get_levels(text.word_classes, FREQUENCY) + 1) // 2
    is_capitalized = (text.cases > LOWER_CASE) | (get_levels(text.word_classes, FREQUENCY) == 0)
    is_unknown = (text.word_classes == 0) & (text.tokens.ends - text.tokens.starts > 4)
    is_unknown &= text.tokens.character_classes >= LOWER
    unsafe: BoolArray = (
        ~is_allowed_word(text)
        | is_unknown
        | (is_name & is_capitalized & ~is_clinical_pair(text) & (text.groups == 0))
    )
    return unsafe


def _follows_honorific(text: AnalyzedText) -> BoolArray:
    flags = np.zeros(len(text.tokens), np.bool_)
    if (text.groups & Group.TITLE).any():
        offsets = [match.end() for match in _HONORIFIC.finditer(text.tokens.text)]
        flags[text.tokens.ends.searchsorted(offsets, "right").clip(max=len(flags) - 1)] = True
    flags &= (text.cases > MIXED_CASE) & (text.groups & (Group.FUNCTION | Group.TITLE) == 0)
    return flags


def _is_foreign_script(text: AnalyzedText) -> BoolArray:
    """Flag words in scripts that the lexicons do not cover, such as a name in Cyrillic or Chinese."""
    tokens = text.tokens
    flags = np.zeros(len(tokens), np.bool_)
    for index in np.flatnonzero(tokens.characters[tokens.starts] >= _FIRST_NON_GREEK_LETTER).tolist():
        character = tokens.text[tokens.starts[index]]
        flags[index] = character.isalpha() and ord(character) not in _LATIN_EXTENDED
    return flags
