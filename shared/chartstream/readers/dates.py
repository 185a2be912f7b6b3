"""Date and time parsing for the formats that clinical systems export."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo

from chartstream.readers.base import DateOrder

_MAX_TIME_CHARACTERS = 80
_COMPACT = re.compile(r"((?:18|19|20)\d\d)(\d\d)?(\d\d)?(\d\d)?(\d\d)?(\d\d(?:\.\d+)?)?([+-]\d{4}|Z)?")
_YEAR_AND_MONTH = re.compile(r"\d{4}-\d\d")
_NUMBER = re.compile(r"\d+(?:[.,]\d+)?")
_YEAR_FIRST = re.compile(r"\d{4}\D")
_YEAR_LAST = re.compile(r"(?<![\d:./-])(\d\d?)([./ -]) ?(\d\d?)\2 ?(?:\d\d){1,2}(?![\d:])")
# VistA writes 20 APR 2020@17:03, and SAS writes 20APR2020:17:03.
_TIME_SEPARATOR = re.compile(r"@|(?<=[A-Za-z]\d{4}):")
# Oracle writes 05-MAR-24 02.30.00.000000 PM.
_DOTTED_TIME = re.compile(r"(?<=\d )(\d\d)\.(\d\d)\.(?=\d\d(?!\d))")
# JavaScript and Java add a zone name to the offset. dateutil would parse GMT+2 as UTC-2.
_REDUNDANT_ZONE_NAME = re.compile(r"(?:GMT|UTC)(?=[+-]\d)|(?<=[\dZ]) ?(?:\([A-Za-z ]+\)|\[[\w/]+\])$")

_DEFAULT_DATES = (datetime.fromisoformat("2000-01-01"), datetime.fromisoformat("2004-03-03"))
_SPREADSHEET_EPOCH = datetime.fromisoformat("1899-12-30")
_SPREADSHEET_DAYS = range(10_000, 100_000)
_UNIX_SECONDS = range(10**8, 10**10)
_ZONE_HOURS = {"UTC": 0, "GMT": 0, "Z": 0, "CET": 1, "CEST": 2}
_ZONE_HOURS |= {"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}


def parse_time(time_string: str, order: DateOrder | None = None, zone: tzinfo = UTC) -> datetime | None:
    """Parse a timestamp, or return None if it is invalid or ambiguous.

    Args:
        time_string: ISO 8601, HL7, Unix time, a spreadsheet serial number or a free-form date.
        order: Resolves dates such as 01/02/2024.
        zone: Applies if `time_string` has no zone.
    """
    if not 0 < len(time_string) <= _MAX_TIME_CHARACTERS:
        return None
    with suppress(ValueError, ArithmeticError, OSError):
        time = _parse_numeric(time_string) or _parse_iso(time_string) or _parse_free_form(time_string, order)
        time = time if time.tzinfo else time.replace(tzinfo=zone)
        # Records serialize UTC offsets in whole minutes; local mean times before about 1900 have seconds.
        return time.astimezone(UTC) if (time.utcoffset() or timedelta()).seconds % 60 else time
    return None


def get_possible_orders(time_string: str) -> tuple[DateOrder, ...]:
    """Return the valid orders: both for 01/02/2024, one for 13/02/2024, none if the order is irrelevant."""
    match = _YEAR_LAST.search(time_string, endpos=_MAX_TIME_CHARACTERS)
    if match is None or int(match[1]) == int(match[3]):
        return ()
    months: dict[DateOrder, str] = {"day-first": match[3], "month-first": match[1]}
    return tuple(order for order, month in months.items() if int(month) <= 12)


def _parse_numeric(time_string: str) -> datetime | None:
    """Parse a possibly truncated YYYYMMDDHHMMSS, a spreadsheet serial number, or Unix time."""
    if match := _COMPACT.fullmatch(time_string):
        year, month, day, hour, minute, second, zone = match.groups("")
        time_of_day = f"{hour or '00'}:{minute or '00'}:{second or '00'}"
        with suppress(ValueError):
            return datetime.fromisoformat(f"{year}-{month or '01'}-{day or '01'}T{time_of_day}{zone}")
    if not _NUMBER.fullmatch(time_string):
        return None
    number = float(time_string.replace(",", "."))
    if int(number) in _SPREADSHEET_DAYS:
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86_400))
    for per_second in (1, 10**3, 10**6, 10**9):
        if int(number / per_second) in _UNIX_SECONDS:
            return datetime.fromtimestamp(number / per_second, UTC)
    raise ValueError


def _parse_iso(time_string: str) -> datetime | None:
    with suppress(ValueError):
        return datetime.fromisoformat(
            f"{time_string}-01" if _YEAR_AND_MONTH.fullmatch(time_string) else time_string
        )
    return None


def _parse_free_form(time_string: str, order: DateOrder | None) -> datetime:
    """Parse with dateutil twice, with different defaults and orders, to detect partial or ambiguous dates."""
    from dateutil.parser import parse

    if _YEAR_FIRST.match(time_string):
        order = "month-first"
    time_string = _REDUNDANT_ZONE_NAME.sub("", _TIME_SEPARATOR.sub(" ", time_string))
    time_string = _DOTTED_TIME.sub(r"\1:\2:", time_string)
    first = parse(
        time_string, default=_DEFAULT_DATES[0], dayfirst=order == "day-first", tzinfos=_get_zone_offset
    )
    second = parse(
        time_string, default=_DEFAULT_DATES[1], dayfirst=order != "month-first", tzinfos=_get_zone_offset
    )
    if first != second:
        raise ValueError
    return first


def _get_zone_offset(name: str | None, seconds: int | None) -> int | None:
    if seconds is not None or name is None:
        return seconds
    if name not in _ZONE_HOURS:
        raise ValueError
    return _ZONE_HOURS[name] * 3600
