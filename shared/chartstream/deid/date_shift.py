"""Shifts a written date, and keeps its format."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, timedelta

from chartstream.deid import dates
from chartstream.deid.analysis import fold_text

_PATTERNS = (
    *dates.DATE_PATTERNS,
    dates.MONTH_AND_DAY,
    dates.DAY_AND_MONTH,
    dates.MONTH_AND_YEAR,
    dates.MONTH_ALONE,
    dates.YEAR_ALONE,
)
_NUMERIC_DATE = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.]\d\d")
_SPANISH_SPELLINGS = frozenset((*dates.MONTH_NAMES["es"], "ene", "abr", "ago", "dic", "setiembre"))
_MAX_AGE_YEARS = 89


def has_day_first_date(texts: Iterable[str]) -> bool:
    """Return whether one of the dates can only be read day first, as 25/03/2024."""
    return any(int(match[1]) > 12 for text in texts if (match := _NUMERIC_DATE.match(text)))


@dataclass(frozen=True)
class DateShifter:
    """Shifts the dates of one note.

    Attributes:
        shift: A whole number of weeks, so that weekdays stay true.
        reference_year: The note's year. It completes dates without a year or a century.
        is_day_first: How to read 01/02/2024.
    """

    shift: timedelta
    reference_year: int
    is_day_first: bool

    def shift_text(self, text: str) -> str | None:
        """Return the shifted date, or None if `text` cannot be parsed or could imply an age over 89."""
        folded = fold_text(text)
        if dates.WEEKDAY.fullmatch(folded):
            return text
        match = next((found for pattern in _PATTERNS if (found := pattern.match(folded))), None)
        if not match or not (match.end() == len(folded) or dates.TIME.fullmatch(folded, match.end())):
            return None
        fields = {name: match.span(name) for name, value in match.groupdict().items() if value}
        if "day_word" in fields or "day_range" in fields:
            return None
        if self._should_swap(match):
            fields["day"], fields["month"] = fields["month"], fields["day"]
        written = {name: folded[start:end] for name, (start, end) in fields.items()}
        if not (original := self._parse_date(written)):
            return None
        for name, value in sorted(
            _format_fields(written, original + self.shift).items(),
            key=lambda item: fields[item[0]],
            reverse=True,
        ):
            start, end = fields[name]
            text = text[:start] + copy_case(text[start:end], value) + text[end:]
        return text

    def _should_swap(self, match: re.Match[str]) -> bool:
        month, day = match.groupdict().get("month") or "", match.groupdict().get("day") or ""
        is_ambiguous = month.isdecimal() and day.isdecimal() and int(day) <= 12 and match.start("month") == 0
        return self.is_day_first and is_ambiguous

    def _parse_date(self, written: dict[str, str]) -> date | None:
        """A missing month or day is taken from the middle of its year or month."""
        year = int(written.get("year", self.reference_year))
        if year < 100:
            year += 2000 if 2000 + year <= self.reference_year + 5 else 1900
        month = written.get("month", "7")
        try:
            parsed = date(year, dates.MONTH_NUMBERS.get(month) or int(month), int(written.get("day", 15)))
        except ValueError:
            return None
        return parsed if self.reference_year - year <= _MAX_AGE_YEARS else None


def _format_fields(written: dict[str, str], shifted: date) -> dict[str, str]:
    month, day = written.get("month", ""), written.get("day", "")
    is_padded = "0" in (month[:1], day[:1]) or (month.isdecimal() and len(month + day) == 4)
    width = 2 if is_padded else 1
    month_name = dates.MONTH_NAMES["es" if month in _SPANISH_SPELLINGS else "en"][shifted.month - 1]
    is_abbreviated = month == "sept" or (len(month) == 3 and month != "may")
    suffix = {1: "st", 2: "nd", 3: "rd"}.get(shifted.day % 10, "th") if shifted.day // 10 != 1 else "th"
    formatted = {
        "year": str(shifted.year)[-len(written.get("year", "")) :],
        "month": f"{shifted.month:0{width}}"
        if month.isdecimal()
        else month_name[: 3 if is_abbreviated else None],
        "day": f"{shifted.day:0{width}}",
        "ordinal": suffix,
    }
    return {name: value for name, value in formatted.items() if name in written}


def copy_case(original: str, replacement: str) -> str:
    """Return `replacement` in the upper, lower or title case of `original`."""
    if original.isupper():
        return replacement.upper()
    return replacement.lower() if original.islower() else replacement[:1].upper() + replacement[1:]
