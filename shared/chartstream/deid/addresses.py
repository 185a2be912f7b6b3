"""Street addresses, by their house number and street type."""

import re

from chartstream.deid.analysis import TITLE_CASE, AnalyzedText
from chartstream.deid.identifiers import Identifier, IdentifierType
from chartstream.deid.word_groups import Group

_STREET = re.compile(
    r"[1-9]\d{0,5}[a-z]? (?P<name>(?:[\w'.-]{1,20} ){1,4}?)"
    r"(?:street|avenue|ave|road|rd|boulevard|blvd|lane|ln|parkway|pkwy|highway|hwy|terrace|trail|cir"
    r"|(?P<ambiguous>st|dr(?!\.? (?!apt|unit)\w)|drive|ct|court|way|place|pl|circle))\b"
    r"(?: [ns][ew]\b)?"
    r"(?:\.?,? (?:(?:apt|apartment|unit|suite|ste|lot|flat)\.? ?#?|# ?)[a-z]?\d{0,5}[a-z]?\b)?"
)
_NUMBERED_ROAD = re.compile(r"\b(?:route|rte\.?|highway|hwy\.?|interstate|county road) $|(?<=on )i-$")
_MAX_ROAD_PREFIX_LENGTH = 12
_NON_STREET_GROUPS = Group.FUNCTION | Group.UNIT | Group.MEASUREMENT


def match_address(text: AnalyzedText, index: int, start: int) -> Identifier | None:
    """Match the street address or the numbered road whose number is token `index`, at offset `start`."""
    if road := _NUMBERED_ROAD.search(text.folded_text, max(start - _MAX_ROAD_PREFIX_LENGTH, 0), start):
        return Identifier(road.start(), int(text.tokens.ends[index]), IdentifierType.ADDRESS)
    if not (match := _STREET.match(text.folded_text, start)):
        return None
    first, last = text.find_token_range(*match.span("name"))
    if (text.groups[first:last] & _NON_STREET_GROUPS).any():
        return None
    # "ST" and "CT" are also clinical, as in "12 lead ST" and "1400 head CT".
    is_capitalized = text.cases[last] == TITLE_CASE and text.cases[last - 1] == TITLE_CASE
    has_long_number = match.start("name") - start > 3 and match["ambiguous"] not in ("ct", "place")
    if match["ambiguous"] and not (is_capitalized or has_long_number):
        return None
    return Identifier(start, match.end(), IdentifierType.ADDRESS)
