"""Numbers that no pattern matches alone, but that a cue, a neighbour or another date makes unsafe."""

import re

import numpy as np

from chartstream.core.arrays import Int32Array
from chartstream.deid.allow_list import get_levels
from chartstream.deid.analysis import ALPHANUMERIC, INITIAL, NUMBER, UPPER_CASE, AnalyzedText
from chartstream.deid.cues import Cue
from chartstream.deid.dates import MONTH_AND_DAY, get_groups_after, is_score_context
from chartstream.deid.identifiers import LOCATION_TYPES, IdentifierType
from chartstream.deid.labels import TokenLabels
from chartstream.deid.lexicon import CLINICAL
from chartstream.deid.word_groups import Group

_CODE = re.compile(r"[^\W_]{1,32}(?:-[^\W_]{1,32}){0,6}(?![\w%/]|[.,:]\d)")
_CODE_CONTINUATION = re.compile(r"(?: (?!Q\d)(?:[A-Z]{0,3}\d[A-Z\d]{0,9})(?![\w%/:-]|[.,]\d)){1,6}")
_RANDOM_CODE = re.compile(r"(?=[A-Z\d]{7})[A-Z]{0,6}(?:\d{1,6}[A-Z]{1,6}){2,6}\d{0,6}")
_HOUSE_NUMBER = re.compile(r"[1-9]\d{1,4} (?P<direction>[NSEW]\.? )?[A-Z](?=[a-z])")
_NUMBER_LABEL = re.compile(r"(?:\bno[.:]|\bno(?= \d\d-?\d{3})|number:?|\bid:?) (?=[a-z-]{0,4}\d-?\d-?\d)")
_WARD = re.compile(r"\d{1,2}[ -]?(?:North|South|East|West|NORTH|SOUTH|EAST|WEST)\b")
_FOUR_DIGITS = re.compile(r"(?![01]\d[0-5]|2[0-3][0-5])\d{3}[1-9]")  # Not a time of day, and not round.
_PUNCTUATED_DATE = re.compile(
    r"(?:1[0-2]|0?[1-9])(?:-(?:3[01]|[12]\d|0?[1-9])|\.(?:3[01]|[0-2]\d))(?![\w%]|[-.,/]\d)"
)
_DATE_CONTINUATION = re.compile(
    r"(?:,? (?:and|&|or|to|through|thru) (?:the )?| the |, | ?[-–] ?)"
    r"(?P<date>(?:1[0-2]|0?[1-9])/(?:3[01]|[0-2]?\d)|[0-3]?\d(?:st|nd|rd|th))(?![\w%/]|[.,]\d)"
)
_ADDRESS_CONTINUATION = re.compile(
    r"\.?,? {0,2}(?:(?:(?:apt|apartment|unit|suite|ste|lot|space|bldg|building|floor|box|store)\.? ?#?|#) ?"
    r"(?:[a-z]?-?\d{1,5}[a-z]?|(?<=[ #])[b-hj-z])"
    r"|(?:\d{1,2}[a-z]{2}|first|second|third|[a-z]{3,5}th) (?:floor|fl))\b"
    r"|-(?:op|\d{1,3})\b"
)
_ADDRESS_PREFIX = re.compile(
    r"(?<![\w/.:-])(?:\d{2,5} (?:(?:blk|block)(?: of)? )?(?:[nsew]\.? )?|\d{1,3}[snrt][tdh] (?:and|&) )$"
)
_MAX_ADDRESS_PREFIX_LENGTH = 20
_MAX_NUMBER_LABEL_LENGTH = 10
_LEADING_MONTH = re.compile(r"(1[0-2]|0?[1-9])/\d")


def label_unsafe_numbers(text: AnalyzedText, labels: TokenLabels, cues: Int32Array) -> None:
    """Label codes and dates by their context, then extend each span over its other parts."""
    has_digit = (text.cases == NUMBER) | (text.cases == ALPHANUMERIC)
    date_starts = text.tokens.starts[has_digit & (labels.types == IdentifierType.DATE)].tolist()
    months = {
        int(match[1]) for start in date_starts if (match := _LEADING_MONTH.match(text.folded_text, start))
    }
    for index in np.flatnonzero(has_digit & (labels.types == 0)).tolist():
        start = int(text.tokens.starts[index])
        if labels.types[index] or (start and text.folded_text[start - 1] not in " \t\n(#:["):
            continue
        if end := _match_date(text, index, int(cues[index]), months):
            _label_span(text, labels, start, end, IdentifierType.DATE)
        elif _is_house_number(text, labels, cues, index):
            labels.add_range(index, index + 2, IdentifierType.ADDRESS)
        elif end := _match_code(text, index, int(cues[index])):
            _label_span(text, labels, start, end, IdentifierType.ID)
    for first, last, identifier_type in list(labels.iter_ranges()):
        _extend_span(text, labels, first, last, identifier_type)


def _label_span(text: AnalyzedText, labels: TokenLabels, start: int, end: int, identifier_type: int) -> None:
    """Label the unlabelled tokens between the offsets, unless a unit follows them."""
    if not get_groups_after(text, end) & Group.UNIT:
        types = labels.types[slice(*text.find_token_range(start, end))]
        types[types == 0] = identifier_type


def _match_date(text: AnalyzedText, index: int, cue: int, months: set[int]) -> int | None:
    """Match a date that resembles a score or a range. `months` are those of the note's known dates."""
    start = int(text.tokens.starts[index])
    if match := MONTH_AND_DAY.match(text.folded_text, start):
        if cue & Cue.DATE:
            is_score = get_groups_after(text, match.end()) & Group.RATIO or match[0] == "2/2"
            return None if is_score else match.end()
        is_fraction = match[0] in ("1/2", "2/2") and text.get_folded_word(index + 3).isalpha()
        is_date = int(match["month"]) in months and match[0] not in ("4/5", "5/5")
        is_date = is_date or _follows_participle(text, index)
        return match.end() if is_date and not is_fraction and not is_score_context(text, index) else None
    is_padded = text.folded_text[start] == "0"
    if (cue & Cue.DATE or is_padded) and (match := _PUNCTUATED_DATE.match(text.folded_text, start)):
        next_index = text.find_next_token(match.end())
        is_modifier = (
            text.get_folded_word(next_index).isalpha() and not text.groups[next_index] & Group.FUNCTION
        )
        return None if is_modifier and not text.tokens.newline_counts[next_index] else match.end()
    return None


def _follows_participle(text: AnalyzedText, index: int) -> bool:
    """Return whether the number ends a clause such as "Offer declined 3/3"."""
    return text.get_folded_word(index - 1).endswith("ed") and not text.get_folded_word(index + 3).isalpha()


def _is_house_number(text: AnalyzedText, labels: TokenLabels, cues: Int32Array, index: int) -> bool:
    """Return whether token `index` starts an address that has no street type, as in "at 1407 Pecan"."""
    name = index + 1
    if not (match := _HOUSE_NUMBER.match(text.tokens.text, text.tokens.starts[index])):
        return False
    if match["direction"]:
        return bool(labels.types[name] or labels.types[text.find_next_token(match.end() - 1)])
    is_known = (
        text.groups[name] or cues[name] & Cue.GENERIC or get_levels(text.word_classes[name], CLINICAL) > 1
    )
    return bool(cues[index] & (Cue.VENUE | Cue.LOCATION) and not is_known)


def _match_code(text: AnalyzedText, index: int, cue: int) -> int | None:
    if ward := _WARD.match(text.tokens.text, text.tokens.starts[index]):
        return ward.end()
    if not (match := _CODE.match(text.tokens.text, text.tokens.starts[index])):
        return None
    if cue & Cue.NUMBER:
        return match.end() if len(match[0]) > 1 else None
    context_start = max(match.start() - _MAX_NUMBER_LABEL_LENGTH, 0)
    label = _NUMBER_LABEL.search(text.folded_text, context_start, match.end())
    if label and label.end() == match.start():
        return match.end()
    if _RANDOM_CODE.fullmatch(match[0]):
        return None if text.word_classes[index] or text.get_folded_word(index)[0] in "gt" else match.end()
    if not _FOUR_DIGITS.fullmatch(match[0]):
        return None
    context = slice(max(index - 3, 0), index)
    is_value = (text.groups[context] & (Group.MEASUREMENT | Group.UNIT)).any() or (
        text.cases[context] == NUMBER
    ).any()
    is_value = is_value or (get_levels(text.word_classes[context], CLINICAL) == 3).any()
    return None if is_value and text.get_folded_word(index - 1) != "#" else match.end()


def _is_code_prefix(text: AnalyzedText, index: int) -> bool:
    """Return whether token `index` is the letters between a label and a number, as in "DL CT 1182"."""
    is_letters = text.cases[index] in (INITIAL, UPPER_CASE) and len(text.get_folded_word(index)) <= 3
    has_label = text.groups[index - 1] & Group.ID or text.get_folded_word(index - 1) in ("#", "number")
    has_label = has_label or (text.get_folded_word(index - 2), text.get_folded_word(index - 1)) == ("no", ".")
    return bool(is_letters and has_label and not text.groups[index] & Group.ID)


def _extend_span(
    text: AnalyzedText, labels: TokenLabels, first: int, last: int, identifier_type: int
) -> None:
    start, end = int(text.tokens.starts[first]), int(text.tokens.ends[last - 1])
    if identifier_type == IdentifierType.DATE:
        if match := _DATE_CONTINUATION.match(text.folded_text, end):
            next_index = text.find_next_token(match.start("date"))
            if not is_score_context(text, next_index):
                is_one_date = match[0].startswith(" the ")
                start = end if is_one_date else match.start("date")
                _label_span(text, labels, start, match.end(), identifier_type)
    elif identifier_type == IdentifierType.ID:
        if match := _CODE_CONTINUATION.match(text.tokens.text, end):
            _label_span(text, labels, end, match.end(), identifier_type)
        if first > 1 and _is_code_prefix(text, first - 1):
            labels.add_range(first - 1, last, identifier_type)
    elif identifier_type in LOCATION_TYPES:
        if match := _ADDRESS_CONTINUATION.match(text.folded_text, end):
            _label_span(text, labels, end, match.end(), identifier_type)
        prefix = _ADDRESS_PREFIX.search(text.folded_text, max(start - _MAX_ADDRESS_PREFIX_LENGTH, 0), start)
        if prefix and identifier_type != IdentifierType.ORGANIZATION:
            _label_span(text, labels, prefix.start(), end, identifier_type)
