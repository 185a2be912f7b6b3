"""Spreads what is known of an identifier to its neighbouring words and to its other occurrences."""

import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from chartstream.core.arrays import BoolArray, Float32Array, Int64Array
from chartstream.deid.allow_list import Thresholds, get_levels, get_name_levels, is_allowed_word, is_eponym
from chartstream.deid.analysis import (
    ALPHANUMERIC,
    INITIAL,
    LOWER_CASE,
    MIXED_CASE,
    NUMBER,
    PUNCTUATION,
    TITLE_CASE,
    AnalyzedText,
)
from chartstream.deid.identifiers import LOCATION_TYPES, IdentifierType
from chartstream.deid.labels import TokenLabels
from chartstream.deid.lexicon import FREQUENCY
from chartstream.deid.word_groups import Group
from chartstream.text.tokenizer import tokenize

_NON_NAME_GROUPS = Group.TITLE | Group.CREDENTIAL | Group.RELATIVE | Group.ROLE | Group.FUNCTION | Group.ID
_GENERIC_GROUPS = Group.CONNECTOR | Group.ORGANIZATION | Group.DEPARTMENT | Group.STREET | Group.UNIT
_COMPOUND_MIDDLE = re.compile(r"[-/._]?\w{1,4}[-/._]?")
_MIN_KNOWN_NUMBER_LENGTH = 4
_MAX_KNOWN_VALUE_TOKENS = 12
_MAX_EXTENSION_TOKENS = 6


def label_known_values(text: AnalyzedText, labels: TokenLabels, values: Sequence[str]) -> None:
    """Label the names and numbers that the message's header gives, in any case and word order."""
    if not values:
        return
    known = tokenize("\n".join(values))
    words = [known.get_word(index) for index in range(len(known))]
    is_name = np.array([word.isalpha() and len(word) > 1 for word in words], np.bool_)
    _label_words(text, labels, known.norm_hashes[is_name], IdentifierType.NAME, Group.TITLE | _GENERIC_GROUPS)
    numbers = {"".join(filter(str.isalnum, value.casefold())).lstrip("0") for value in values}
    numbers = {each for each in numbers if len(each) >= _MIN_KNOWN_NUMBER_LENGTH and not each.isalpha()}
    # A number may be punctuated differently in the text, so compare the concatenation of adjacent tokens.
    max_length = max(map(len, numbers), default=0)
    if not max_length:
        return
    for first in np.flatnonzero((text.cases == NUMBER) | (text.cases == ALPHANUMERIC)).tolist():
        joined = ""
        for last in range(first, min(first + _MAX_KNOWN_VALUE_TOKENS, len(text.tokens))):
            if len(joined) >= max_length:
                break
            if text.cases[last] != PUNCTUATION:
                joined = (joined + text.get_folded_word(last)).lstrip("0")
                if joined in numbers and not labels.types[first : last + 1].all():
                    labels.add_range(first, last + 1, IdentifierType.ID)


def label_repeats(text: AnalyzedText, labels: TokenLabels, is_confident: BoolArray) -> None:
    """Label the other occurrences of the words of names, of rare words of places, and of numbers."""
    lengths = text.tokens.ends - text.tokens.starts
    is_word = is_confident & (text.cases >= LOWER_CASE) & (lengths > 1)
    is_name = is_word & (labels.types == IdentifierType.NAME) & (text.groups & _NON_NAME_GROUPS == 0)
    _label_words(text, labels, text.tokens.norm_hashes[is_name], IdentifierType.NAME, _GENERIC_GROUPS)
    is_number = (text.cases < LOWER_CASE) & (lengths > _MIN_KNOWN_NUMBER_LENGTH)
    is_distinctive = (is_word & ~is_allowed_word(text)) | is_number
    for identifier_type in (*LOCATION_TYPES, IdentifierType.ID):
        hashes = text.tokens.norm_hashes[is_distinctive & (labels.types == identifier_type)]
        _label_words(text, labels, hashes, identifier_type, _GENERIC_GROUPS)


def _label_words(
    text: AnalyzedText, labels: TokenLabels, hashes: Int64Array, identifier_type: int, excluded_groups: int
) -> None:
    if not len(hashes):
        return
    # With a patient named Will Graves, "will" and "Graves' disease" are still not names.
    is_ordinary = (text.cases == LOWER_CASE) & (get_levels(text.word_classes, FREQUENCY) > 1)
    is_ordinary &= (text.line_cases == MIXED_CASE) | (text.groups & Group.FUNCTION != 0)
    is_generic = (text.groups & excluded_groups != 0) & (get_name_levels(text.word_classes) < 2)
    is_generic |= text.groups & Group.CONNECTOR != 0
    matches = np.isin(text.tokens.norm_hashes, hashes)
    labels.add_tokens(matches & ~(is_ordinary | is_eponym(text) | is_generic), identifier_type)


def extend_identifiers(
    text: AnalyzedText, labels: TokenLabels, suspicion: Float32Array, thresholds: Thresholds
) -> None:
    """Extend names and places over adjacent words that could belong to them, so none is half masked."""
    ranges = [each for each in labels.iter_ranges() if each[2] in (IdentifierType.NAME, *LOCATION_TYPES)]
    if not ranges:
        return
    is_eligible = suspicion >= thresholds.adjacent_word
    is_unlisted = ~is_allowed_word(text) & (text.cases > MIXED_CASE)
    is_title_case = (text.cases == TITLE_CASE) & (text.groups & _NON_NAME_GROUPS == 0)
    is_common_name = get_name_levels(text.word_classes) > 1
    is_location_part = is_eligible & (is_title_case | is_unlisted)
    # A common word that starts a sentence is capitalized anyway, as in "Called Maria".
    is_initial_word = (text.tokens.newline_counts > 0) | (np.roll(text.cases, 1) == PUNCTUATION)
    is_ordinary = is_initial_word & (get_levels(text.word_classes, FREQUENCY) > 1)
    is_ordinary |= is_eponym(text) | (text.groups & Group.DEPARTMENT != 0)
    is_name_part = is_location_part & (is_common_name | ~is_ordinary)
    is_name_part |= is_eligible & (text.cases == INITIAL) & (text.groups & Group.FUNCTION == 0)
    is_suspect = (suspicion >= thresholds.other_word) & (text.cases != PUNCTUATION)
    is_location_part |= is_suspect & (text.groups & (Group.FUNCTION | Group.DEPARTMENT) == 0)
    is_location_part |= (
        is_eligible & (text.groups & Group.ORGANIZATION != 0) & (text.line_cases != MIXED_CASE)
    )
    for first, last, identifier_type in ranges:
        is_part = is_name_part if identifier_type == IdentifierType.NAME else is_location_part
        first = _extend_edge(text, labels, is_part, first, -1)
        last = _extend_edge(text, labels, is_part, last - 1, 1) + 1
        labels.add_range(first, last, identifier_type)
        _bridge_gap(text, labels, last, identifier_type)


def _extend_edge(text: AnalyzedText, labels: TokenLabels, is_part: BoolArray, edge: int, step: int) -> int:
    """Return the last token index, in the direction of `step`, that joins the identifier at `edge`."""
    tokens = text.tokens
    for _ in range(_MAX_EXTENSION_TOKENS):
        index = edge + step
        if text.get_folded_word(index) in ("-", "'", "&", "."):
            index += step
        if not 0 <= index < len(tokens) or labels.types[index] or not is_part[index]:
            break
        left, right = sorted((edge, index))
        separator = text.folded_text[tokens.ends[left] : tokens.starts[right]]
        follows_initial = separator in (".", ". ") and text.cases[left] == INITIAL and step < 0
        if (
            not (follows_initial or separator in (" ", "-", "'", " & "))
            or text.get_folded_word(index + 1) == ":"
        ):
            break
        edge = index
    return edge


def _bridge_gap(text: AnalyzedText, labels: TokenLabels, end_index: int, identifier_type: int) -> None:
    """Label the words that join two parts of a place, as in "Pkwy, Suite 140" and "Our Lady of Lourdes"."""
    if (
        identifier_type == IdentifierType.NAME
        or end_index + 1 >= len(labels.types)
        or labels.types[end_index]
    ):
        return
    words = text.get_folded_word(end_index), text.get_folded_word(end_index + 1)
    gap_end = end_index + (2 if words[0] in (",", "'") or words[1] == "the" else 1)
    if gap_end >= len(labels.types) or not labels.types[gap_end] or text.tokens.newline_counts[gap_end]:
        return
    gap_text = " ".join(map(text.get_folded_word, range(end_index, gap_end)))
    is_joiner = gap_text in ("of", "of the", "de", "del", "' s")
    is_joiner |= gap_text == "and" and labels.types[gap_end] == identifier_type
    joins_locations = labels.types[gap_end] in LOCATION_TYPES and identifier_type != IdentifierType.LOCATION
    if (is_joiner and joins_locations) or text.groups[gap_end - 1] & Group.ROOM:
        labels.add_range(end_index - 1, gap_end + 1, identifier_type)


def complete_words(text: AnalyzedText, labels: TokenLabels) -> None:
    """Label both tokens of a word such as "122nd" if one is labelled. The unit of "93yo" is left alone."""
    is_word = text.cases != PUNCTUATION
    is_joined = (text.tokens.ends[:-1] == text.tokens.starts[1:]) & is_word[:-1] & is_word[1:]
    is_half_labelled = (labels.types[:-1] == 0) != (labels.types[1:] == 0)
    for index in np.flatnonzero(is_joined & is_half_labelled).tolist():
        identifier_type = int(labels.types[index : index + 2].max())
        if identifier_type in (IdentifierType.ID, *LOCATION_TYPES):
            labels.add_range(index, index + 2, identifier_type)


def complete_compounds(text: AnalyzedText, labels: TokenLabels) -> None:
    """Label the middle of a compound whose ends are labelled, as in "Bird-in-Hand" and "PL/ab/4481"."""
    tokens = text.tokens
    for (_, gap_first, left_type), (gap_last, _, right_type) in pairwise(list(labels.iter_ranges())):
        gap = tokens.text[tokens.ends[gap_first - 1] : tokens.starts[gap_last]]
        if _COMPOUND_MIDDLE.fullmatch(gap) and IdentifierType.DATE not in (left_type, right_type):
            labels.add_range(gap_first, gap_last, left_type)
