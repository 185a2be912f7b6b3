"""English names that the model misses: initials, and names that are also ordinary words."""

import re

import numpy as np

from chartstream.core.arrays import Int32Array
from chartstream.deid.allow_list import get_levels, get_name_levels, is_clinical_pair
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
from chartstream.deid.identifiers import IdentifierType
from chartstream.deid.labels import TokenLabels
from chartstream.deid.lexicon import CLINICAL, FREQUENCY, GIVEN_NAME
from chartstream.deid.word_groups import Group

_NON_NAME_GROUPS = (
    Group.FUNCTION
    | Group.TITLE
    | Group.CREDENTIAL
    | Group.ROLE
    | Group.RELATIVE
    | Group.DEPARTMENT
    | Group.UNIT
)
# Initials that end a line: "... in 2 weeks. -db", "... called. JT/mk" and "... resting. cmh RN".
_SIGNATURE = re.compile(
    r"[.!?\d ] (?:(?:--?|[~/–—]) ?([A-Za-z]{2,3})|([A-Z]{2,3}[/:][a-z]{2,3})"
    r"|([A-Za-z]{2,3}),? (?:RN|LPN|MA|CMA|MD|NP|rn|lpn))[ \t]{0,9}\r?$",
    re.MULTILINE,
)


def label_people(text: AnalyzedText, labels: TokenLabels, cues: Int32Array) -> None:
    """Label initials and listed names after a cue, in a signature, or beside another name."""
    frequencies, clinical_levels = (get_levels(text.word_classes, each) for each in (FREQUENCY, CLINICAL))
    is_candidate = (text.groups & _NON_NAME_GROUPS == 0) & (cues & (Cue.GENERIC | Cue.STOP) == 0)
    is_candidate &= ~is_clinical_pair(text) & (labels.types == 0)
    is_same_line = text.tokens.newline_counts == 0
    has_cue = cues & Cue.PERSON != 0
    lengths = text.tokens.ends - text.tokens.starts

    is_initials = (lengths <= 3) & (cues & Cue.ABBREVIATION == 0) & (clinical_levels < 3)
    is_initials &= (
        ((text.cases == UPPER_CASE) & ((text.line_cases == MIXED_CASE) | (frequencies < 2)))
        | ((text.cases == LOWER_CASE) & (lengths == 2) & (frequencies < 3))
        | (text.cases == INITIAL)
    )
    # "scored by DM, RPSGT": a credential shows that a clinical abbreviation is a person's initials.
    has_credential = (np.roll(text.groups, -2) & Group.CREDENTIAL != 0) & (
        np.roll(text.cases, -1) == PUNCTUATION
    )
    is_initials |= (
        has_credential & (text.cases == UPPER_CASE) & (lengths == 2) & (cues & Cue.ABBREVIATION == 0)
    )
    follows_person = (
        np.roll(text.groups, 1) & (Group.RELATIVE | Group.ROLE | Group.TITLE) != 0
    ) & is_same_line
    has_capital = (text.cases == TITLE_CASE) | (text.line_cases != MIXED_CASE)
    is_given_name = get_levels(text.word_classes, GIVEN_NAME) > np.where(has_capital, 0, 1) + (
        frequencies > 1
    )
    is_name = (is_given_name & (has_cue | follows_person)) | (
        (get_name_levels(text.word_classes) > 1) & has_cue
    )
    is_name |= follows_person & (text.cases == TITLE_CASE) & (frequencies == 0) & (clinical_levels < 2)
    is_name &= has_capital | (frequencies < 2)
    is_name &= (clinical_levels < 3) | (get_name_levels(text.word_classes) == 3)  # "by Doppler"
    # Without capitals, a common name that is a rare word needs no more than a preposition.
    is_rare_word = (text.line_cases != MIXED_CASE) & (frequencies < 2) & (clinical_levels < 2) & (lengths > 2)
    is_name |= is_rare_word & (get_name_levels(text.word_classes) > np.where(cues & Cue.PREPOSITION, 1, 2))
    labels.add_tokens(is_candidate & (is_name | (is_initials & has_cue)), IdentifierType.NAME)

    for match in _SIGNATURE.finditer(text.tokens.text):
        first, last = text.find_token_range(*match.span(match.lastindex or 0))
        if not (cues[first] & Cue.ABBREVIATION or text.groups[first] or clinical_levels[first] == 3):
            labels.add_range(first, last, IdentifierType.NAME)
    _label_adjacent_names(text, labels)


def _label_adjacent_names(text: AnalyzedText, labels: TokenLabels) -> None:
    """Label the rest of "A. Long", and of "will baker" at the end of a line."""
    for first, last, identifier_type in list(labels.iter_ranges()):
        if identifier_type != IdentifierType.NAME or not first or text.tokens.newline_counts[first]:
            continue
        first += text.get_folded_word(first) == "." and last > first + 1
        has_period = first > 1 and text.get_folded_word(first - 1) == "."
        previous = first - 1 - has_period
        is_line_end = last == len(text.tokens) or text.tokens.newline_counts[last]
        if has_period:
            is_detached = not previous or text.folded_text[text.tokens.starts[previous] - 1] in " \n(:"
            is_part = (
                text.cases[previous] == INITIAL and is_detached and not text.groups[previous] & Group.UNIT
            )
        else:
            is_part = text.cases[previous] == text.cases[first]
            is_part = is_part and (is_line_end or not text.groups[previous])
            is_part = is_part and (text.line_cases[first] != MIXED_CASE or text.cases[first] != LOWER_CASE)
            is_part = is_part and get_levels(text.word_classes[previous], GIVEN_NAME) > 1
        if is_part and not labels.types[previous]:
            labels.add_range(previous, last, IdentifierType.NAME)
