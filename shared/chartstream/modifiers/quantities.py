"""Parses a modifier's text as one number and a UCUM unit. Either is left out where it is in doubt."""

import re
from functools import lru_cache
from typing import NamedTuple

from chartstream.modifiers.units import load_unit_codes, normalize_spelling

_MAX_QUANTITY_LENGTH = 60
_MAX_DIGITS = 15  # A float holds this many exactly.
_QUANTITY = re.compile(r"([-−+]?+)([0-9.,]*[0-9](?:\s?[½¼¾])?|[½¼¾]|[^\W\d]++)[\s-]*+(.*)", re.DOTALL)
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,])\d{3}(?:\1\d{3})*+(?:(?!\1)[.,](\d++))?")
_DECIMAL = re.compile(r"\d*+[.,]?\d++|\d++")
_PER = re.compile(r"\s(?:per|por|an?|al)\s", re.IGNORECASE)
_POWER_OF_TEN = re.compile(r"[x×*]?10[\^*e]?(3|6|9|12)")
_FRACTIONS = {"½": 0.5, "¼": 0.25, "¾": 0.75}
_NUMBER_WORDS = {
    word: number
    for words in (
        "one two three four five six seven eight nine ten eleven twelve",
        "uno dos tres cuatro cinco seis siete ocho nueve diez",
    )
    for number, word in enumerate(words.split(), start=1)
} | {
    "fourteen": 14,
    "fifteen": 15,
    "twenty": 20,
    "thirty": 30,
    "half": 0.5,
    "doce": 12,
    "quince": 15,
    "un": 1,
    "una": 1,
}
_MULTIPLIER_WORDS = ("k", "thousand", "mil")
_COUNT_NUMERATORS = {"": "", "cells": "", "celulas": "", "k": "10*3", "thou": "10*3", "copies": "{copies}"}
_WHOLE_UNITS = ("U", "[IU]", "/mm3", "/uL")  # Never measured to three decimal places.


class Quantity(NamedTuple):
    number: int | float | None = None
    unit: str | None = None


_NO_QUANTITY = Quantity()


def parse_quantity(text: str, language: str) -> Quantity:
    """Parse `text` if it is a single quantity, and not a range, a ratio, a bound or several dimensions."""
    return _parse_quantity(text, language) if len(text) <= _MAX_QUANTITY_LENGTH else _NO_QUANTITY


@lru_cache(maxsize=8192)
def _parse_quantity(text: str, language: str) -> Quantity:
    if not (match := _QUANTITY.fullmatch(text)):
        return _NO_QUANTITY
    sign, digits, unit_text = match.groups()
    unit = parse_unit(unit_text)
    if unit == "L/min" and language == "es" and unit_text.lower() == "lpm":
        unit = None  # Litros or latidos por minuto.
    # An unknown suffix may change the number's meaning, as in "2 million" and "5 to 10".
    spelling = normalize_spelling(unit_text)
    is_known = spelling in load_unit_codes() and not spelling.startswith(_MULTIPLIER_WORDS)
    if unit_text and not (unit or is_known):
        return _NO_QUANTITY
    number = _parse_number(digits, unit, language)
    if number is None:
        return _NO_QUANTITY
    number = -number if sign in ("-", "−") else number
    return Quantity(int(number) if number == int(number) else number, unit)


def _parse_number(text: str, unit: str | None, language: str) -> float | None:
    if text[-1] in _FRACTIONS:
        whole = text[:-1].strip() or "0"
        return int(whole) + _FRACTIONS[text[-1]] if whole.isdecimal() else None
    if text[0].isalpha():
        return _NUMBER_WORDS.get(text.lower())
    if len(text) > _MAX_DIGITS:
        return None
    if not (grouped := _GROUPED.fullmatch(text)):
        is_padded = len(text) > 2 and text[0] == "0" and text[1].isdigit()  # A time or a code, such as 0800.
        return float(text.replace(",", ".")) if _DECIMAL.fullmatch(text) and not is_padded else None
    separator, decimals = grouped.groups()
    ungrouped = float(text.replace(separator, "").replace(",", "."))
    if decimals or text.count(separator) > 1:
        return ungrouped
    # One separator before three digits marks either thousands or decimals.
    suggests_thousands = unit in _WHOLE_UNITS or (text.endswith("00") and (unit is not None or len(text) > 5))
    if language == "en":
        return ungrouped if separator == "," else None if suggests_thousands else float(text)
    return ungrouped if suggests_thousands else None


def parse_unit(text: str) -> str | None:
    """Return the UCUM code of a unit, or of a quotient such as "mg/kg/day", if every part is certain."""
    codes = load_unit_codes()
    if code := codes.get(normalize_spelling(text).rstrip(".")):
        return code
    numerator, *denominators = normalize_spelling(_PER.sub("/", f" {text}")).split("/")
    if not denominators:
        return None
    power = _POWER_OF_TEN.fullmatch(numerator)
    parts = [f"10*{power[1]}" if power else _COUNT_NUMERATORS.get(numerator, codes.get(numerator))]
    parts += ["{1.73_m2}" if each in ("1.73m2", "1,73m2") else codes.get(each) for each in denominators]
    return None if None in parts else "/".join(map(str, parts))
