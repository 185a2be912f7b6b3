"""Finds table rows, whose cells are separated by tabs, by bars, or by spaces under a known header row."""

import re
from bisect import bisect_right
from functools import cache
from typing import Literal, NamedTuple, get_args

from chartstream.text.layout.vocabulary import load_layout_words

ColumnRole = Literal[
    "subject", "allergen", "vaccine", "status", "result", "relative", "stopped", "resolved", "detail"
]

_MAX_HEADER_LENGTH = 400
_MAX_NAME_LENGTH = 40
_ALIGNMENT_TOLERANCE = 2
_COLUMN_GAP = re.compile(r"  (?<=[\w)]  ) *+[A-Z]")
_SPACED_CELL = re.compile(r"\S++(?: \S++)*+")
BULLET = re.compile(r"[-*•·]|\d{1,2}[.)]")
_HORIZONTAL_RULE = re.compile(r"[ \t|:+]*+[-=]{3}[-=+|: \t]*+")


class Cell(NamedTuple):
    """A cell's offsets without padding, and the role of its column if the header is a known name."""

    start: int
    end: int
    role: ColumnRole | None = None


class TableRow(NamedTuple):
    """A line of two or more cells. `header` is the offset of its table's header row, if there is one."""

    start: int
    end: int
    cells: list[Cell]
    header: int | None

    @property
    def is_header(self) -> bool:
        return self.header == self.start


def find_table_rows(text: str) -> list[TableRow]:
    """Return the rows of every table in text order."""
    if not ("\t" in text or "|" in text or _COLUMN_GAP.search(text)):
        return []
    rows: list[TableRow] = []
    header: TableRow | None = None
    end = -1
    for line in text.split("\n"):
        start, end = end + 1, end + 1 + len(line)
        is_delimited = "|" in line or "\t" in line.lstrip()
        if _HORIZONTAL_RULE.fullmatch(line):
            continue
        if not line.strip() or line.rstrip().endswith(":"):
            header = None
        if not (is_delimited or ("  " in line and (header or len(line) <= _MAX_HEADER_LENGTH))):
            continue
        cells = _split_delimited_cells(line, start) if is_delimited else _split_spaced_cells(line, start)
        if len(cells) < 2:
            continue
        if header_cells := _parse_header(text, cells):
            header = TableRow(start, end, header_cells, start)
            rows.append(header)
        elif header:
            rows.append(TableRow(start, end, _assign_roles(cells, start, header, is_delimited), header.start))
        elif is_delimited:
            rows.append(TableRow(start, end, cells, None))
    return rows


def is_column_pair(first: str, second: str) -> bool:
    """Return whether two adjacent phrases are column names, and not two section headings."""
    return _get_role(first) is not None and _get_role(second) in ("status", "relative", "detail")


@cache
def _load_roles() -> dict[str, ColumnRole]:
    words = load_layout_words()
    return {name: role for role in get_args(ColumnRole) for name in words[f"{role} column"]}


def _get_role(name: str) -> ColumnRole | None:
    if len(name) > _MAX_NAME_LENGTH:
        return None
    return _load_roles().get(name.lower().replace("(s)", "").strip("*_?.# "))


def _split_delimited_cells(line: str, offset: int) -> list[Cell]:
    separator = "|" if "|" in line else "\t"
    cells, start = [], offset
    for part in line.split(separator):
        first = start + len(part) - len(part.lstrip())
        cells.append(Cell(first, first + len(part.strip())))
        start += len(part) + 1
    first_cell = line.partition(separator)[0].strip()
    has_border = separator == "|" and not first_cell and line.rstrip().endswith("|")
    return cells[1:-1] if has_border else cells[1:] if BULLET.fullmatch(first_cell) else cells


def _split_spaced_cells(line: str, offset: int) -> list[Cell]:
    return [
        Cell(offset + cell.start(), offset + cell.end())
        for cell in _SPACED_CELL.finditer(line)
        if cell.end() == len(line) or not BULLET.fullmatch(cell[0])
    ]


def _parse_header(text: str, cells: list[Cell]) -> list[Cell]:
    """Return `cells` with their roles if most are column names, else an empty list."""
    if cells[-1].end - cells[0].start > _MAX_HEADER_LENGTH:
        return []
    header = [Cell(start, end, _get_role(text[start:end])) for start, end, _ in cells]
    roles = [cell.role for cell in header if cell.end > cell.start]
    known_count = len(roles) - roles.count(None)
    # "Asthma | Resolved | Comments" is a data row: its first cell is not a column name.
    return header if known_count >= max(2, len(roles) / 2) and (roles[0] or known_count > 2) else []


def _assign_roles(cells: list[Cell], line_start: int, header: TableRow, is_delimited: bool) -> list[Cell]:
    """Match cells to columns by index. Spaces cannot show an empty cell, so there by alignment."""
    columns = header.cells
    if is_delimited or len(cells) == len(columns):
        roles = [column.role for column in columns[: len(cells)]] + [None] * (len(cells) - len(columns))
    else:
        starts = [column.start - header.start - _ALIGNMENT_TOLERANCE for column in columns[1:]]
        roles = [columns[bisect_right(starts, cell.start - line_start)].role for cell in cells]
    return [Cell(start, end, role) for (start, end, _), role in zip(cells, roles, strict=True)]
