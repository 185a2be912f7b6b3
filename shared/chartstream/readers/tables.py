"""Header detection and row conversion for tables of notes, whether CSV or Excel."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import NamedTuple

from chartstream.readers.base import ParseError, ReadOptions
from chartstream.readers.columns import check_columns, find_columns, merge_date_and_time, normalize_name
from chartstream.readers.fields import Record
from chartstream.readers.split_notes import find_part_columns, join_split_notes
from chartstream.records.notes import ParseFailure

MAX_PREAMBLE_LINES = 30

_NULLS = frozenset(("NULL", "null", "\\N", "NA", "N/A", "#N/A", "NaN", "nan", "NaT"))
_INTEGRAL_FLOAT = re.compile(r"\d++\.0")
_SCIENTIFIC_NOTATION = re.compile(r"\d(?:[.,]\d++)?E\+\d\d")
# A number, a date, an id or a sentence, none of which is a column name.
_DATA_VALUE = re.compile(r"\s*+(?:\d|[A-Za-z]{1,4}-?\d{3}|\S++ \S++ .*\.\s*+\Z)", re.DOTALL)

type Row = tuple[int, list[str] | ParseFailure]


class Header(NamedTuple):
    """A candidate header row. `separator` is empty unless the table is CSV."""

    line: int
    separator: str
    names: list[str]
    columns: dict[str, int]

    def count_names(self) -> int:
        return sum(bool(name.strip()) for name in self.names)

    def is_conclusive(self) -> bool:
        """Return whether to stop the header search, which could otherwise select a table inside a note."""
        if "text" not in self.columns:
            return False
        return (
            "id" in self.columns
            or len(self.columns) > 2
            or normalize_name(self.names[self.columns["text"]]).endswith("text")
        )


NO_HEADER = Header(0, "", [], {})


def select_header(lines: Iterable[Sequence[Header]]) -> Header:
    """Select the candidate that matches the most note fields. Title lines may precede it.

    Args:
        lines: For each of the first lines, a candidate for each possible separator.
    """
    best = NO_HEADER
    max_width = 0
    for candidates in lines:
        for candidate in candidates:
            rank = (len(candidate.columns), len(candidate.names))
            is_better = candidate.columns and rank > (len(best.columns), len(best.names))
            if is_better and not _is_data_row(candidate, max_width):
                best = candidate
        if best.is_conclusive():
            return best
        max_width = max([max_width, *(candidate.count_names() for candidate in candidates)])
        # A title such as "Notes" matches an alias, but the rows under it are wider.
        if best.count_names() == 1 < max_width and best.names[0].strip() and len(best.names) > 1:
            best = NO_HEADER
    return best


def _is_data_row(candidate: Header, max_earlier_width: int) -> bool:
    """Return whether `candidate` is a row under an unrecognized header whose value matches an alias."""
    if max_earlier_width < min(candidate.count_names(), 2):
        return False
    if any(map(_DATA_VALUE.match, candidate.names)):
        return True
    is_as_wide = max_earlier_width >= candidate.count_names()
    return (
        is_as_wide
        and len(candidate.columns) < 2
        and not (max_earlier_width == 1 and candidate.is_conclusive())
    )


def iter_table_records(rows: Iterable[Row], header: Header) -> Iterator[Record]:
    """Convert the rows under `header` to records, joining the rows of a note that has line numbers."""
    part_columns = find_part_columns(header.names, header.columns)
    records = _convert_rows(rows, header, header.columns | part_columns)
    return join_split_notes(records) if part_columns else records


def iter_workbook_records(
    sheets: Iterable[Iterator[tuple[int, list[str]]]], options: ReadOptions
) -> Iterator[Record]:
    """Yield the records of each sheet that has a text column. Raise `ParseError` if none has one."""
    errors = []
    has_table = False
    for rows in sheets:
        leading_rows = list(islice(rows, MAX_PREAMBLE_LINES + 1))
        header = select_header(
            [Header(row, "", names, find_columns(names, options))] for row, names in leading_rows
        )
        try:
            check_columns(header.columns, options)
        except ParseError as error:
            errors.append(error)
            continue
        has_table = True
        yield from iter_table_records(
            chain([row for row in leading_rows if row[0] > header.line], rows), header
        )
    if errors and not has_table:
        raise errors[0]


def _convert_rows(rows: Iterable[Row], header: Header, columns: Mapping[str, int]) -> Iterator[Record]:
    for line, cells in rows:
        if isinstance(cells, ParseFailure):
            yield line, cells
        elif any(map(str.strip, cells)) and cells != header.names:
            yield line, _map_cells(cells, columns)


def _map_cells(cells: Sequence[str], columns: Mapping[str, int]) -> dict[str, object] | ParseFailure:
    fields: dict[str, object] = {}
    for field, index in columns.items():
        cell = cells[index] if index < len(cells) else ""
        if field in ("id", "patient_id", "replaces"):
            if _SCIENTIFIC_NOTATION.fullmatch(cell):
                return ParseFailure(
                    "bad_field", f"a spreadsheet has rounded `{field}`. Export that column as text"
                )
            cell = cell.removesuffix(".0") if _INTEGRAL_FLOAT.fullmatch(cell) else cell
        if field == "text" or cell.strip() not in _NULLS:
            fields[field] = cell
    return merge_date_and_time(fields)
