"""Identifiers that their form gives away: dates, contacts, addresses, numbers and ages over 89.

Expressions are matched only at candidate tokens and have bounded quantifiers, so time is linear.
"""

import re
from collections.abc import Iterator

import numpy as np

from chartstream.deid.addresses import match_address
from chartstream.deid.ages import match_age
from chartstream.deid.analysis import ALPHANUMERIC, INITIAL, NUMBER, UPPER_CASE, AnalyzedText
from chartstream.deid.dates import get_groups_after, match_date
from chartstream.deid.identifiers import Identifier, IdentifierType
from chartstream.deid.word_groups import Group

_DOMAIN_ENDING = r"\.(?:com|org|net|edu|gov|mil|info|io|us|uk|es|mx|ca|au|health|care|example|ly|app|biz)\b"
_ONLINE_HINT = re.compile(rf"[@.:](?:(?<=@)\w|(?<=:)//|(?<=www\.)|(?<=\.){_DOMAIN_ENDING[2:]})")
_ONLINE_ADDRESS = re.compile(
    r"(?<![\w.+%'-])(?:[\w.+%'-]{1,64}@[a-z0-9][\w-]{0,62}(?:\.[a-z][\w-]{0,62}){1,6}"
    r"|(?:[a-z]{3,5}://|www\.)[^\s<>\"]{0,2000}[\w/=]"
    rf"|\w[\w.+-]{{0,63}} ?[(\[ ]at[)\] ] ?[\w-]{{1,63}}(?: dot (?:com|org|net|edu)\b|{_DOMAIN_ENDING})"
    rf"|\w[\w.-]{{1,100}}{_DOMAIN_ENDING}(?:/[^\s<>\"]{{0,2000}}[\w/=])?"
    r"|@[a-z][\w.]{2,30}\w)"
)
_NETWORK_ADDRESS = re.compile(
    r"(?:\d{1,3}\.){3}\d{1,3}(?!\.?\d)|(?:[0-9a-f]{2}[:-]){5}[0-9a-f]{2}\b"
    r"|[0-9a-f]{4}(?:::?[0-9a-f]{1,4}){2,7}\b"
)
_PHONE = re.compile(
    r"(?:(?:1[-. ])?\d{3}(?:\) ?-?|[-./ ] ?)\d{3}[-. ] ?\d{4}"
    r"|(?<=\+)\d{1,3}(?:[-. ]?\(?\d{1,5}\)?){1,2}(?:[-. ]?\d{2,4}){2,4}(?<=[-. \d]{8})"
    r"|0\d{2,4}\)? \d{3,4} ?\d{3,4}|1-8\d\d-[a-z0-9-]{7,9}\b)"
    r"(?:,? ?(?:x|ext\.?|extension) ?\d{1,6})?(?!\d)"
)
_SPACED_NUMBER = re.compile(
    r"(?:(?<=\()01\)\d{14}(?:\(\d\d\)\w{1,20}){0,4}|\d{3} \d\d \d{4}|\d{4}(?: \d{4}){2,3})(?!\d)"
)
_POSTAL_CODE = re.compile(r"(?:[a-z]{1,2}\d[a-z\d]? \d[abd-hjlnp-uw-z]{2}|[a-z]\d[a-z] \d[a-z]\d)\b")
_DICTATION_INITIALS = re.compile(r"\n[A-Z]{2,3}[/:][a-z]{2,3}(?=[ \t]{2}| ?\r?$| D+:)", re.MULTILINE)
_COORDINATE = re.compile(r"\d{1,3}\.\d{4,10}°? ?[ns]?, ?-?\d{1,3}\.\d{4,10}")
_CODE = re.compile(r"[^\W_]{1,64}(?:(?:[-_/]|(?<=\d)[.:](?=\d))[^\W_]{1,64}){0,8}")
_GROUPED_CODE = re.compile(r"(?:[A-Z]{1,4} |[A-Z]{0,4}\d{1,10} )(?:\d{2,10} ){0,5}\d{2,10}(?![\w/:-]|[.,]\d)")
_SHORT_CODE = re.compile(r"[A-Z]{3,6}\d{3}[A-Z]{0,3}")
_CODE_PREFIX = re.compile(r"(?<![\w-])(?:[A-Z*x]{1,6}[-_]){1,3}$")
_QUANTITY = re.compile(
    r"(?:\d{1,4}(?:[.:]\d{1,4})?(?:[a-z]{1,5}\d?)?(?:[-/x]|$)){1,9}[a-z/-]{0,30}"  # Lists and ranges.
    r"|\d{1,3}(?:\.\d{3}){1,3}(?:/?[a-zμ]{1,5}\d?){0,2}"
    r"|\d{1,7}/?(?:mm3|[μumd]?l|u|ui|iu|units?|mg|mcg)(?:/\w{1,4})?"
    r"|[a-z]\d\d\.\d{1,4}[a-z]?|[a-z]{1,4}\d{2,3}/\d{2,3}|(?:x\d{1,3}(?:\.\d)?){1,3}[cm]m"
    r"|g\d{1,2}p\d{1,5}|p\d{4}|1[:/]\d{1,4}000|0\.\d{1,9}"
    r"|(?:rs|nm_)[\d.]{1,12}|[\d_]{1,12}(?:del|dup|ins)[a-z]{0,9}"
)
_LONG_DIGITS = re.compile(r"\d{5}|\d{3}-\d\d-\d{4}|\d\d-\d\d-\d\d-\d|^\d{4}-\d{4}-\d")
_LOCAL_PHONE = re.compile(r"[2-9]\d\d-\d{4}(?<!00)")
_EXTENSION = re.compile(r"[xp]\d{4,5}")
_DIGIT_WORD = r"(?:oh|zero|one|two|three|four|five|six|seven|eight|nine)"
_TENS_WORD = r"(?:twenty|thirty|forty|fifty|sixty|seventy|eighty|ninety)"
_TEEN_WORD = r"(?:ten|eleven|twelve|[a-z]{3,5}teen)"
_DICTATED_NUMBER = re.compile(
    rf"\b(?=[efnostz])(?:(?P<year>(?:nineteen|twenty|two thousand(?: and)?) "
    rf"(?:{_TENS_WORD}(?:[- ]{_DIGIT_WORD})?|{_TEEN_WORD}|(?:oh |(?<=and )){_DIGIT_WORD}))"
    rf"|{_DIGIT_WORD}(?:,?[- ](?:{_DIGIT_WORD}|{_TENS_WORD}|{_TEEN_WORD})\b){{3,20}})\b"
)
_USER_NAME = re.compile(r"(?:user ?name|login|user id)(?::| is)? {1,3}([a-z][\w.]{2,30}\w)")
_LABEL_FILLERS = frozenset(
    {"#", ":", ".", "=", "-", "(", "no", "number", "num", "is", "was", "in", "of", "de", "nº", "n"}
)
# These label a number, but are too ambiguous for the model's group of such words.
_EXTRA_ID_LABELS = frozenset({"subject", "participant", "donor", "employee", "kit", "four", "digits", "grp"})
_MAX_LABEL_FILLERS = 4


def find_pattern_identifiers(text: AnalyzedText) -> list[Identifier]:
    """Return the matches of every pattern. They are not sorted, and may overlap."""
    identifiers = []
    is_candidate = (text.cases == NUMBER) | (text.cases == ALPHANUMERIC)
    is_candidate |= text.groups & (Group.CALENDAR | Group.AGE) != 0
    # Short quantities are most of a note's numbers.
    is_short = (text.tokens.ends - text.tokens.starts <= 3) & (text.groups & Group.CALENDAR == 0)
    is_candidate[:-1] &= ~(is_short[:-1] & (text.groups[1:] & Group.UNIT != 0))
    indices, end = np.flatnonzero(is_candidate), 0
    for index, start in zip(indices.tolist(), text.tokens.starts[indices].tolist(), strict=True):
        if start >= end and (identifier := _match_token(text, index, start)):
            identifiers.append(identifier)
            end = identifier.end
    return [*identifiers, *_find_spelled_identifiers(text), *_find_online_addresses(text.folded_text)]


def _find_spelled_identifiers(text: AnalyzedText) -> Iterator[Identifier]:
    """Yield the identifiers that have no digit to make them candidates."""
    for match in _DICTATION_INITIALS.finditer(text.tokens.text):
        yield Identifier(match.start() + 1, match.end(), IdentifierType.NAME)
    for match in _DICTATED_NUMBER.finditer(text.folded_text):
        yield Identifier(*match.span(), IdentifierType.DATE if match["year"] else IdentifierType.ID)
    for match in _USER_NAME.finditer(text.folded_text):
        if not text.word_classes[text.find_next_token(match.start(1))]:
            yield Identifier(*match.span(1), IdentifierType.ID)


def _find_online_addresses(folded_text: str) -> Iterator[Identifier]:
    if _ONLINE_HINT.search(folded_text) or " dot " in folded_text:
        for match in _ONLINE_ADDRESS.finditer(folded_text):
            yield Identifier(*match.span(), IdentifierType.CONTACT)


def _match_token(text: AnalyzedText, index: int, start: int) -> Identifier | None:
    folded = text.folded_text
    if end := match_age(text, index, start):
        return Identifier(start, end, IdentifierType.AGE)
    has_digit = text.cases[index] in (NUMBER, ALPHANUMERIC)
    if has_digit and (match := _PHONE.match(folded, start) or _NETWORK_ADDRESS.match(folded, start)):
        return Identifier(start, match.end(), IdentifierType.CONTACT)
    date_end = match_date(text, index)
    if has_digit and (address := match_address(text, index, start)):
        return address
    code = _match_code(text, index, start) if has_digit else None
    # "2024-118273" starts like a date, but is a longer code.
    if date_end and not (code and code.end > date_end and not _is_date_range(text, date_end)):
        return Identifier(start, date_end, IdentifierType.DATE)
    return code


def _is_date_range(text: AnalyzedText, first_date_end: int) -> bool:
    index = text.find_token_range(first_date_end, first_date_end + 1)[1]
    return index < len(text.tokens) and match_date(text, index) is not None


def _match_code(text: AnalyzedText, index: int, start: int) -> Identifier | None:
    """Match a number or alphanumeric code, unless it is known to be a quantity or a clinical term."""
    folded = text.folded_text
    match = _POSTAL_CODE.match(folded, start) or _COORDINATE.match(folded, start)
    if match and (not text.word_classes[index] or text.tokens.text[start : match.end()].isupper()):
        return Identifier(start, match.end(), IdentifierType.LOCATION)
    if identifier := _match_grouped_code(text, index):
        return identifier
    if not (match := _SPACED_NUMBER.match(folded, start) or _CODE.match(folded, start)):
        return None
    code, end = match[0], match.end()
    prefix = _CODE_PREFIX.search(text.tokens.text[max(start - 24, 0) : start])
    if prefix:
        start -= len(prefix[0])
        index = text.find_token_range(start, end)[0]
    label_groups = _get_label_groups(text, index)
    digit_count = sum(map(str.isdecimal, code))
    has_unit = get_groups_after(text, end) & Group.UNIT or get_groups_after(text, start + 1) & Group.UNIT
    # "ABC-12" and "AHJK123", which unlike "CD117" are not in the lexicon.
    is_unknown_code = bool(prefix) or (code[0].isalpha() and not text.word_classes[index])
    if label_groups & Group.ID and digit_count + is_unknown_code >= 3 and (digit_count > 5 or not has_unit):
        return Identifier(start, end, IdentifierType.ID)
    if label_groups & Group.ROOM and not has_unit and text.get_folded_word(index - 1) != ".":
        return Identifier(start, end, IdentifierType.ID) if digit_count > 1 or len(code) < 3 else None
    if is_unknown_code and _SHORT_CODE.fullmatch(text.tokens.text, start, end):
        return Identifier(start, end, IdentifierType.ID)
    if digit_count < 4 or (digit_count < 8 and (has_unit or label_groups & Group.MEASUREMENT)):
        return None
    if _LOCAL_PHONE.fullmatch(code) or (_EXTENSION.fullmatch(code[:6]) and code[0] == "x"):
        return Identifier(start, end, IdentifierType.CONTACT)
    is_code = prefix or match.re is _SPACED_NUMBER or (_LONG_DIGITS.search(code) and digit_count > 7)
    if is_code or not (_QUANTITY.fullmatch(code) or (text.word_classes[index] and digit_count < 6)):
        return Identifier(start, end, IdentifierType.ID)
    return None


def _match_grouped_code(text: AnalyzedText, index: int) -> Identifier | None:
    """Match a labelled code that has spaces in it, as in "Policy no. ZUA 9981 2210"."""
    has_letter_group = index > 0 and text.cases[index - 1] in (INITIAL, UPPER_CASE)
    for first in (index, index - 1) if has_letter_group else (index,):
        match = _GROUPED_CODE.match(text.tokens.text, text.tokens.starts[first])
        is_labelled = match and _get_label_groups(text, first) & Group.ID
        if (
            match
            and is_labelled
            and not (text.groups[first] or get_groups_after(text, match.end()) & Group.UNIT)
        ):
            return Identifier(*match.span(), IdentifierType.ID)
    return None


def _get_label_groups(text: AnalyzedText, index: int) -> int:
    """Return the groups of the word that labels token `index`, as "MRN" does in "MRN no.: 123"."""
    for label_index in range(index - 1, max(index - 2 - _MAX_LABEL_FILLERS, -1), -1):
        if text.get_folded_word(label_index) not in _LABEL_FILLERS:
            is_id_label = text.get_folded_word(label_index) in _EXTRA_ID_LABELS
            return int(text.groups[label_index]) | (Group.ID if is_id_label else 0)
    return 0
