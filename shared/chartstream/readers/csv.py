"""CSV and TSV parser that accepts the dialects of spreadsheet and database exports."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import TextIO

from chartstream.readers.base import ReadOptions
from chartstream.readers.columns import check_columns, find_columns
from chartstream.readers.decoding import iter_bounded_lines
from chartstream.readers.fields import Record
from chartstream.readers.tables import (
    MAX_PREAMBLE_LINES,
    NO_HEADER,
    Header,
    Row,
    iter_table_records,
    select_header,
)
from chartstream.records.notes import MAX_MESSAGE_BYTES, MAX_TEXT_CHARACTERS, ParseFailure

MAX_SEPARATORS_PER_ROW = MAX_TEXT_CHARACTERS // 2

_SEPARATORS = ",\t;|"
# Placeholder delimiter for a single-column table, whose commas may be unquoted.
_NO_SEPARATOR = "\x1f"
_MAX_HEADER_CHARACTERS = 20_000
_MAX_KEY_CHARACTERS = 200
_MAX_BUFFERED_LINES = 50_000
_DIGIT = re.compile(r"\d")
_KEY_VALUE = re.compile(r"\S*+\s*+")


def find_header(lines: Sequence[str], options: ReadOptions) -> Header:
    """Find the line and separator that match the most note fields."""
    header = select_header(_iter_candidates(lines, options))
    if header.separator == _NO_SEPARATOR and not header.is_conclusive():
        # A title such as "Notes" above a table is not the header of a single column.
        rows = [line for line in lines[header.line :] if line.strip()][:2]
        for separator in _SEPARATORS:
            if len(rows) == 2 and all(re.search(rf"{re.escape(separator)}\S", row) for row in rows):
                return NO_HEADER
    return header


def _iter_candidates(lines: Iterable[str], options: ReadOptions) -> Iterator[list[Header]]:
    is_in_cell = False
    for line_number, full_line in enumerate(lines, 1):
        line, candidates = full_line[:_MAX_HEADER_CHARACTERS], []
        separators = [item for item in _SEPARATORS if item in line]
        for separator in () if is_in_cell else separators or [_NO_SEPARATOR]:
            with suppress(csv.Error):
                names = next(csv.reader([line], delimiter=separator), [])
                candidates.append(Header(line_number, separator, names, find_columns(names, options)))
        if (is_in_cell or any(f'{item}"' in line for item in separators)) and full_line.count('"') % 2:
            is_in_cell = not is_in_cell
        yield candidates


def iter_csv_records(text: TextIO, options: ReadOptions) -> Iterator[Record]:
    csv.field_size_limit(MAX_MESSAGE_BYTES)
    lines = iter_bounded_lines(text)
    leading_lines = list(islice(lines, MAX_PREAMBLE_LINES + 1))
    if not any(map(str.strip, leading_lines)):
        return
    header = find_header(leading_lines, options)
    check_columns(header.columns, options)
    splitter = _RowSplitter(_LineSource(chain(leading_lines[header.line :], lines), header), header)
    yield from iter_table_records(splitter.iter_rows(), header)


class _LineSource:
    """An iterator of lines with lookahead, which records the lines of the current row."""

    def __init__(self, lines: Iterator[str], header: Header) -> None:
        self._lines = lines
        self._separator = header.separator
        self._buffer: deque[str] = deque()
        self._separator_count = 0
        self.line_number = header.line
        self.row_lines: list[str] = []

    def __iter__(self) -> _LineSource:
        return self

    def __next__(self) -> str:
        line = self._buffer.popleft() if self._buffer else next(self._lines)
        self.line_number += 1
        if len(self.row_lines) < _MAX_BUFFERED_LINES:
            self.row_lines.append(line)
        self._separator_count += line.count(self._separator)
        if self._separator_count > MAX_SEPARATORS_PER_ROW:
            raise csv.Error
        return line

    def start_row(self) -> None:
        self.row_lines = []
        self._separator_count = 0

    def peek_lines(self) -> Iterator[str]:
        """Yield the following lines without consuming them, up to about the size of the largest note."""
        yield from self._buffer
        size = 0
        while size < MAX_TEXT_CHARACTERS and len(self._buffer) < _MAX_BUFFERED_LINES:
            if (line := next(self._lines, None)) is None:
                return
            self._buffer.append(line)
            size += len(line)
            yield line

    def skip_lines(self, line_count: int) -> None:
        self.line_number += line_count
        for _ in range(line_count):
            self._buffer.popleft()

    def unread_lines(self, lines: Sequence[str]) -> None:
        self.line_number -= len(lines)
        self._buffer.extendleft(reversed(lines))


class _RowSplitter:
    """Splits lines into rows. After a stray quote, it discards the rest of the cell.

    A stray quote ends a cell early, and the note's later lines would otherwise be parsed as rows, putting
    note text into ids and sources. Valid CSV is never affected: its next quote always opens a cell.
    """

    def __init__(self, source: _LineSource, header: Header) -> None:
        self._source = source
        self._header = header
        self._key_columns = [header.columns[name] for name in ("id", "patient_id") if name in header.columns]
        names = header.names
        is_padded = len(names) > 1 and all(name.startswith(" ") for name in names[1:] if name)
        self._reader = csv.reader(source, delimiter=header.separator, skipinitialspace=is_padded, strict=True)
        separator = re.escape(header.separator)
        self._opening_quote = re.compile(rf'(?:^|{separator}{" *+" if is_padded else ""})"')
        self._closing_quote = re.compile(rf'"(?:{separator}|\s*+\Z)')
        # These line numbers limit each line to one rereading and one lookahead, which keeps time linear.
        self._last_reread_line = 0
        self._last_scanned_line = 0

    def iter_rows(self) -> Iterator[Row]:
        source = self._source
        while True:
            source.start_row()
            first_line = source.line_number + 1
            try:
                cells: list[str] | None = next(self._reader)
            except StopIteration:
                return
            except csv.Error:
                cells = self._split_unquoted(source.row_lines)
            is_quoted = any('"' in line and self._opening_quote.search(line) for line in source.row_lines)
            has_extra_cells = cells is not None and any(map(str.strip, cells[len(self._header.names) :]))
            if cells is None or (is_quoted and (has_extra_cells or self._find_cell_end(is_broken=False))):
                self._skip_broken_cell(first_line, can_reread=cells is None)
                detail = (
                    f"the row ending at line {source.line_number} has a stray quote or too many cells, or is "
                    "too large. Quote the text cell, and double each quote inside it"
                )
                yield first_line, ParseFailure("malformed", detail)
            elif has_extra_cells:
                detail = "the row has more cells than the header. Quote the text cell"
                yield first_line, ParseFailure("malformed", detail)
            else:
                yield first_line, cells

    def _split_unquoted(self, lines: Sequence[str]) -> list[str] | None:
        """Split a TSV line as unquoted: many TSV writers never quote, so a leading quote may be text."""
        is_literal = self._header.separator == "\t" and len(lines) == 1 and lines[0].count('"') % 2 == 0
        is_literal = is_literal and lines[0].count("\t") <= MAX_SEPARATORS_PER_ROW
        return lines[0].rstrip("\r\n").split("\t") if is_literal else None

    def _skip_broken_cell(self, first_line: int, *, can_reread: bool) -> None:
        source = self._source
        later_lines = source.row_lines[1:]
        # An unclosed quote consumes the following rows, so they are parsed again.
        is_recorded = source.line_number - first_line == len(later_lines)
        if can_reread and is_recorded and first_line > self._last_reread_line:
            self._last_reread_line = source.line_number
            source.unread_lines(later_lines)
        source.skip_lines(self._find_cell_end(is_broken=True))
        while (line := next(source.peek_lines(), None)) and not self._is_row_start(line):
            source.skip_lines(1)

    def _find_cell_end(self, *, is_broken: bool) -> int:
        """Return how many of the following lines belong to the current row's quoted cell."""
        source = self._source
        if source.line_number < self._last_scanned_line:
            return 0
        cell_line_count = line_count = 0
        for line in source.peek_lines():
            has_quote = '"' in line
            if has_quote and self._opens_cell(line) and (not is_broken or self._is_row_start(line)):
                break
            line_count += 1
            is_closing = has_quote and self._closing_quote.search(line) is not None
            is_reread = is_broken and source.line_number + line_count <= self._last_reread_line
            if (is_closing and self._expects_closing_quote(is_broken=is_broken)) or (
                (is_closing or (is_reread and line.strip())) and not self._is_row_start(line)
            ):
                cell_line_count = line_count
        if is_broken or not cell_line_count:
            self._last_scanned_line = source.line_number + line_count
        return cell_line_count

    def _expects_closing_quote(self, *, is_broken: bool) -> bool:
        """Return whether a closing quote ends the current cell even in a line that resembles a row."""
        lines = self._source.row_lines
        is_short = (
            len(lines) == 1
            and lines[0].count(self._header.separator, 0, _MAX_HEADER_CHARACTERS)
            < len(self._header.names) - 1
        )
        return is_short or (is_broken and not self._key_columns)

    def _opens_cell(self, line: str) -> bool:
        """Return whether the first quote in `line` opens a cell, as it always does in valid CSV."""
        opening = self._opening_quote.search(line)
        if opening is None or opening.end() - 1 != line.index('"'):
            return False
        return self._header.columns["text"] == 0 or not self._closing_quote.match(line)

    def _is_row_start(self, line: str) -> bool:
        """Return whether `line` resembles the first line of a row, rather than a line of a note."""
        width = len(self._header.names)
        cells = self._split_leniently(line)
        has_open_cell = '"' in line and self._opens_cell(line)
        min_width = self._header.columns["text"] + 1 if has_open_cell else width
        if len(cells) < min_width or (any(map(str.strip, cells[width:])) and not has_open_cell):
            return False
        # Cells after the text are unreliable in a row with a broken or multiline text cell.
        previous_cells = self._source.row_lines[0][:_MAX_KEY_CHARACTERS].split(self._header.separator)
        del previous_cells[self._header.columns["text"] :]
        for index in self._key_columns:
            if index >= len(cells) or (has_open_cell and index > self._header.columns["text"]):
                continue
            needs_digit = (
                index < len(previous_cells) and _DIGIT.search(previous_cells[index]) and cells[index]
            )
            if not _KEY_VALUE.fullmatch(cells[index]) or (needs_digit and not _DIGIT.search(cells[index])):
                return False
        return True

    def _split_leniently(self, line: str) -> list[str]:
        if len(line) <= MAX_TEXT_CHARACTERS:
            return next(csv.reader([line], self._reader.dialect, strict=False), [])
        return []
