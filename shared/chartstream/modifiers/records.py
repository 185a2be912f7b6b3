"""Builds a `Modifier`, and checks its quantity against the text around it."""

import re

from chartstream.modifiers.quantities import parse_quantity, parse_unit
from chartstream.records.results import Modifier, ModifierType

_QUANTITY_TYPES = frozenset({"dose", "duration", "value", "size"})
_CONTEXT_LENGTH = 8
_MAX_ROW_LENGTH = 60

# The span is part of a larger expression, such as "1-1/2", "250 000", "< 5", "70s" or "5 million".
_PREFIX = re.compile(
    r"(?:\d ?[-–/:×^] ?|\d[.,']|\w\.|[<>≤≥±] ?=? ?|\d\)? (?:x|to|or|a|o) |(?:above|below|under|than) )\Z"
)
_SUFFIX = re.compile(
    r"[-–/:×^.,']\d|[/']?[^\W\d]|\+| [-–x×] ?\d| \d/\d| (?:\d00|0\d\d)\b|"
    r" (?:million|thousand|millones|mil)\b",
    re.IGNORECASE,
)
_THOUSANDS_GROUP = re.compile(r"(?<=\d )(?:\d00|0\d\d)(?!\d)")
_LEADING_MARK = re.compile(r"(?<![^\s(:=|])(?:[-−]?\.|[-−])\Z")
_SIGNED_TEST = re.compile(
    r"score|excess|exceso|balance|\bnet\b|axis|rass|station|strain|\b[as]?be\b|\beb\b|gls", re.I
)
_VOLUME_TEST = re.compile(r"fev|fvc|tlc|volum|capaci|output|intake|o2|ox[yií]gen|diuresis|balance", re.I)
_TEMPERATURE_TEST = re.compile(r"\bt(?:emp|max|m\b|c\b|ª|\b)|fever|fiebre", re.I)
_RATE_TEST = re.compile(r"\bfc\b|card[ií]aca|pulso", re.I)
# A unit in a later cell or after the reference range: "138 | H | mmol/L" or "138 135-145 mmol/L".
_LATER_UNIT = re.compile(
    r"[ \t|*!]++(?:\(?[HL]\)?[ \t|]++)?+"
    r"(?:[(\[]?(?:[<>] ?|[\d.,]++ ?[-–] ?)[\d.,]++[)\]]?[ \t|]*+)?+"
    r"([^\s|)\],;]++)"
)
_FLAG = re.compile(r"(?<=\d)\s++[HL]\Z")


def build_modifier(
    text: str, start: int, end: int, name: ModifierType, entity_text: str, language: str
) -> Modifier:
    """Build the modifier of type `name` for a span of the note's `text`."""
    if name not in _QUANTITY_TYPES:
        return Modifier(name, start, end, text[start:end])
    is_certain = True
    if text[start].isdigit() and start:
        context_start = max(start - _CONTEXT_LENGTH, 0)
        if text[start - 1] in ".-−" and (mark := _LEADING_MARK.search(text, context_start, start)):
            if mark[0] == "." or (name == "value" and _SIGNED_TEST.search(entity_text)):
                start = mark.start()
            else:  # In "K -4.1" the dash is a separator, and in "net -500" a sign.
                is_certain = mark[0][-1] != "." and name != "value"
        elif text[start - 1] != " " or not text[start - 2 : start - 1].isupper():
            is_certain = not (
                _PREFIX.search(text, context_start, start) or _THOUSANDS_GROUP.match(text, start)
            )
    if name == "value" and text[end - 1] in "HL" and not _VOLUME_TEST.search(entity_text):
        end = flag.start() if (flag := _FLAG.search(text, start, end)) else end
    span_text = text[start:end]
    number, unit = parse_quantity(span_text, language)
    if number is None or not is_certain or _SUFFIX.match(text, end):
        return Modifier(name, start, end, span_text)
    if name == "value":
        unit = _resolve_value_unit(text, end, unit, entity_text)
    return Modifier(name, start, end, span_text, number, unit)


def _resolve_value_unit(text: str, end: int, unit: str | None, entity_text: str) -> str | None:
    if unit in ("Cel", "[degF]"):  # A lone C or F may be a flag, for critical or final.
        return unit if text[end - 2] not in " \t" or _TEMPERATURE_TEST.search(entity_text) else None
    if unit is not None:
        return unit
    if text[end - 3 : end].lower() == "lpm":
        return "/min" if _RATE_TEST.search(entity_text) else None
    if text[end - 1].isdigit() and (match := _LATER_UNIT.match(text, end, end + _MAX_ROW_LENGTH)):
        # A short word may be a flag or the next test, as in "4.1 Mg 2.0".
        is_unambiguous = "/" in match[1] or match[1] in ("%", "fL", "pg", "mmHg", "sec", "seconds")
        return parse_unit(match[1]) if is_unambiguous else None
    return None
