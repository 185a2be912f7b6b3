"""English names of organizations and places that consist of ordinary words, such as "Peak Motion".

A run of capitalized words is masked unless it is known to be safe. Without capitals, a cue has to precede it.
"""

from collections.abc import Iterator

import numpy as np

from chartstream.core.arrays import BoolArray, Int32Array
from chartstream.deid.allow_list import get_levels, get_name_levels
from chartstream.deid.analysis import (
    INITIAL,
    LOWER_CASE,
    MIXED_CASE,
    PUNCTUATION,
    TITLE_CASE,
    UPPER_CASE,
    AnalyzedText,
)
from chartstream.deid.cues import Cue
from chartstream.deid.identifiers import LOCATION_TYPES, IdentifierType
from chartstream.deid.labels import TokenLabels
from chartstream.deid.lexicon import CLINICAL, FREQUENCY, TOPONYM
from chartstream.deid.word_groups import Group

_PERSON_GROUPS = Group.TITLE | Group.CREDENTIAL | Group.ROLE | Group.RELATIVE
_GENERIC_GROUPS = _PERSON_GROUPS | Group.DEPARTMENT | Group.FUNCTION | Group.ID | Group.ORGANIZATION
_NAMING_CUES = Cue.ORGANIZATION | Cue.FIELD | Cue.LOCATION
_SEPARATORS = frozenset(
    {" ", "-", "'", "'s ", "' ", "&", " & ", " + ", " 'n' ", "-in-", "-on-", "-of-", "-the-", "-on-the-"}
    | {
        " of ",
        " of the ",
        " for ",
        " for the ",
        " on the ",
        " in the ",
        " de ",
        " del ",
        " de la ",
    }
)
# These also join two different things, so they are accepted only next to an ordinary word.
_WEAK_SEPARATORS = frozenset({" and ", " and a ", " and the ", " in ", " on ", " at ", " to "})
_MAX_SEPARATOR_LENGTH = max(map(len, _SEPARATORS | _WEAK_SEPARATORS))
_MAX_RUN_WORDS = 8
_MAX_UNCASED_WORDS = 4


def label_proper_names(text: AnalyzedText, labels: TokenLabels, cues: Int32Array) -> None:
    """Label the names that capitals or cues reveal, and complete those that are partly labelled."""
    is_generic = (text.groups & _GENERIC_GROUPS != 0) | (cues & Cue.GENERIC != 0)
    is_generic |= (cues & Cue.ABBREVIATION != 0) & (text.cases != TITLE_CASE)
    for words in _iter_capitalized_runs(text, cues):
        if identifier_type := _classify_run(text, labels, cues, is_generic, words):
            _label_run(labels, words[0], words[-1] + 1, identifier_type)
    for index in np.flatnonzero(cues & _NAMING_CUES).tolist():
        _label_uncased_name(text, labels, cues, is_generic, index)
    for index in np.flatnonzero((cues & Cue.HEAD != 0) & (text.line_cases != MIXED_CASE)).tolist():
        _label_words_before_head(text, labels, cues, is_generic, index)
    # "in fall river": two words that the lexicon lists as one place.
    is_pair = (get_levels(text.pair_classes, TOPONYM) > 0) & (text.groups & Group.FUNCTION == 0)
    has_cue = cues & (Cue.PREPOSITION | Cue.VENUE) != 0
    for index in np.flatnonzero(is_pair[:-1] & is_pair[1:] & has_cue[:-1] & ~is_generic[:-1]).tolist():
        if text.get_folded_word(index - 1) != "the":
            _label_run(labels, index, index + 2, IdentifierType.LOCATION)
    _label_suffixes(text, labels, cues)


def _label_suffixes(text: AnalyzedText, labels: TokenLabels, cues: Int32Array) -> None:
    """Extend places over a word such as "general" or "west"."""
    is_suffix = (cues & (Cue.SUFFIX | Cue.BUSINESS) != 0) & (
        (text.line_cases != MIXED_CASE) | (text.cases > MIXED_CASE)
    )
    for index in np.flatnonzero(is_suffix & (text.tokens.newline_counts == 0)).tolist():
        follows_location = index and labels.types[index - 1] in LOCATION_TYPES
        if follows_location and not labels.types[index] and text.get_folded_word(index + 1) != ":":
            labels.types[index] = labels.types[index - 1]


def _label_words_before_head(
    text: AnalyzedText, labels: TokenLabels, cues: Int32Array, is_generic: BoolArray, head: int
) -> None:
    """Label the words between a preposition and token `head`, as in "to good neighbor pharmacy"."""
    for first in range(head - 1, max(head - _MAX_UNCASED_WORDS, 0), -1):
        is_stop = text.groups[first] & Group.FUNCTION or cues[first] & Cue.STOP
        if is_stop or text.cases[first] != text.cases[head] or text.tokens.newline_counts[first + 1]:
            return
        if cues[first] & (Cue.PREPOSITION | Cue.VENUE) and not is_generic[first:head].all():
            _label_run(labels, first, head + 1, IdentifierType.ORGANIZATION)
            return


def _label_run(labels: TokenLabels, first: int, last: int, identifier_type: int) -> None:
    """Label the tokens as one identifier, or only the unlabelled ones if there is a date or a number."""
    types = labels.types[first:last]
    if types.all():
        return
    if set(types.tolist()) <= {0, IdentifierType.NAME, *LOCATION_TYPES}:
        labels.add_range(first, last, identifier_type)
    else:
        types[types == 0] = identifier_type


def _iter_capitalized_runs(text: AnalyzedText, cues: Int32Array) -> Iterator[list[int]]:
    """Yield the token indices of the capitalized words of each run, in lines of mixed case."""
    is_word = (text.cases >= MIXED_CASE) & (text.line_cases != UPPER_CASE)
    is_word &= (text.groups & _PERSON_GROUPS & ~Group.RELATIVE == 0) & ~(
        (text.cases != TITLE_CASE) & (cues & Cue.ABBREVIATION != 0)
    )
    words: list[int] = []
    for index in np.flatnonzero(is_word).tolist():
        is_label = text.get_folded_word(index + 1) == ":"
        if words and (is_label or len(words) == _MAX_RUN_WORDS or not _is_joined(text, words[-1], index)):
            yield words
            words = []
        is_sentence_opener = text.groups[index] & (Group.FUNCTION | Group.RELATIVE) and not (
            words or _is_mid_sentence(text, index)
        )
        if not (is_label or is_sentence_opener):
            words.append(index)
    if words:
        yield words


def _is_joined(text: AnalyzedText, left: int, right: int) -> bool:
    start, end = text.tokens.ends[left], text.tokens.starts[right]
    if end - start > _MAX_SEPARATOR_LENGTH:
        return False
    separator = text.folded_text[start:end]
    if separator == " " or (separator in _SEPARATORS and len(separator) < 4):
        return True
    if not _is_mid_sentence(text, left) and text.get_folded_word(left - 1) != ":":
        return False  # "History of Graves" and "Lives in Dayton" start with a capital anyway.
    if separator == " and " and text.get_folded_word(left - 1) == "at":
        return bool(text.cases[left] == text.cases[right] == TITLE_CASE)
    if separator == " at " and text.groups[left] & Group.ORGANIZATION:
        return True
    if separator in _WEAK_SEPARATORS:
        if "and" not in separator and not _is_ordinary_word(text, left):
            return False  # "Gail at Farm Bureau" is two identifiers.
        return _is_ordinary_word(text, right) and text.cases[left] == TITLE_CASE
    return separator in _SEPARATORS


def _is_ordinary_word(text: AnalyzedText, index: int) -> bool:
    word_classes = text.word_classes[index]
    is_name = get_name_levels(word_classes) > 1 or text.groups[index] & Group.CALENDAR
    return bool(text.cases[index] == TITLE_CASE and get_levels(word_classes, FREQUENCY) and not is_name)


def _is_mid_sentence(text: AnalyzedText, index: int) -> bool:
    if not index or text.tokens.newline_counts[index]:
        return False
    if text.tokens.starts[index] - text.tokens.ends[index - 1] > 1:
        return False
    return text.cases[index - 1] != PUNCTUATION or text.get_folded_word(index - 1) in (",", "(", "@", "&")


def _classify_run(
    text: AnalyzedText, labels: TokenLabels, cues: Int32Array, is_generic: BoolArray, words: list[int]
) -> int:
    """Return the type with which to label the run, or 0 to leave it as it is."""
    first, types = words[0], set(labels.types[words].tolist())
    if 0 not in types and (len(words) == 1 or not types <= {IdentifierType.NAME, *LOCATION_TYPES}):
        return 0
    for identifier_type in reversed(LOCATION_TYPES):
        if identifier_type in types:
            return identifier_type
    cue = int(cues[first]) | (int(cues[first - 1]) if text.get_folded_word(first - 1) == "the" else 0)
    is_business = len(words) > 1 and cues[words[-1]] & Cue.BUSINESS
    if not (cue & _NAMING_CUES or is_business or _is_mid_sentence(text, first)):
        return 0
    unlabelled = [index for index in words if not labels.types[index]]
    specific = [index for index in unlabelled if not is_generic[index] and text.cases[index] != INITIAL]
    has_label = len(unlabelled) < len(words)
    if cue & _NAMING_CUES:
        is_named = bool(specific or has_label or (len(words) > 2 and cue & Cue.FIELD))
    elif (text.groups[words[-1] : words[-1] + 2] & Group.EPONYM).any():
        is_named = False
    elif cue & Cue.VENUE:
        is_named = IdentifierType.NAME in types or any(not _is_clinical_term(text, each) for each in specific)
        is_named = is_named or (len(words) > 1 and TITLE_CASE in text.cases[specific])
    elif has_label and len(words) == words[-1] + 1 - first and TITLE_CASE in text.cases[unlabelled]:
        is_named = not any(_is_clinical_term(text, index) for index in specific)
    else:
        is_named = _is_ordinary_name(text, words, specific, cue)
    if not is_named:
        return 0
    return IdentifierType.LOCATION if cue & Cue.LOCATION else IdentifierType.ORGANIZATION


def _is_ordinary_name(text: AnalyzedText, words: list[int], specific: list[int], cue: int) -> bool:
    """Return whether only a name explains the capitals of `words`, of which `specific` are not generic."""
    ordinary = [index for index in specific if text.cases[index] == TITLE_CASE and text.word_classes[index]]
    if not ordinary or any(_is_clinical_term(text, index) for index in specific):
        return False
    if get_levels(text.pair_classes[words], CLINICAL).any():
        return False
    has_distinctive_word = bool((get_levels(text.word_classes[ordinary], CLINICAL) < 3).any())
    min_frequency = get_levels(text.word_classes[words], FREQUENCY).min()
    if len(words) == 1:
        return bool(has_distinctive_word and min_frequency and cue & Cue.PREPOSITION)
    has_space = " " in text.folded_text[text.tokens.starts[words[0]] : text.tokens.ends[words[-1]]]
    if not has_space or (text.cases[words] == TITLE_CASE).sum() < 2:
        return False
    # Clinical words also name businesses ("Waste Management"), but not in a list ("Versed and Fentanyl").
    is_phrase = len(words) == words[-1] + 1 - words[0] and min_frequency > 1
    return bool(has_distinctive_word or (is_phrase and cue & Cue.PREPOSITION))


def _is_clinical_term(text: AnalyzedText, index: int) -> bool:
    """Return whether the word is a drug, a device or an abbreviation, rather than ordinary English."""
    word_classes = text.word_classes[index]
    if text.cases[index] != TITLE_CASE:
        return bool(get_levels(word_classes, CLINICAL) > 1 or text.cases[index] == MIXED_CASE)
    return bool(get_levels(word_classes, CLINICAL) == 3 and not get_levels(word_classes, FREQUENCY))


def _label_uncased_name(
    text: AnalyzedText, labels: TokenLabels, cues: Int32Array, is_generic: BoolArray, first: int
) -> None:
    """Label the words after a cue, as in "works at dollar tree" and "EMPLOYER: POWER AND LIGHT"."""
    case, tokens = text.cases[first], text.tokens
    if case not in (LOWER_CASE, UPPER_CASE):
        return
    is_field = text.get_folded_word(first - 1) == ":"
    last = first
    for index in range(first, min(first + _MAX_UNCASED_WORDS + is_field * 2, len(tokens))):
        if index > first and (
            tokens.newline_counts[index] or tokens.starts[index] - tokens.ends[index - 1] > 1
        ):
            break
        if index > first and text.get_folded_word(index) in ("&", "'", "s", "-", *(("and", "of") * is_field)):
            continue
        is_stop = (
            text.groups[index] & (Group.FUNCTION | Group.REPORTING | _PERSON_GROUPS) or cues[index] & Cue.STOP
        )
        if is_stop or text.cases[index] != case or text.get_folded_word(index + 1) == ":":
            break
        last = index + 1
    if (~is_generic[first:last] & (text.cases[first:last] == case)).any():
        is_location = cues[first] & Cue.LOCATION
        _label_run(
            labels, first, last, IdentifierType.LOCATION if is_location else IdentifierType.ORGANIZATION
        )
