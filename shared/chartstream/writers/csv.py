"""The CSV writer, with one row per entity."""

import csv
import io
from collections.abc import Iterable
from datetime import datetime
from typing import BinaryIO

from chartstream.records.results import Result
from chartstream.writers.columns import COLUMN_TYPES, Cell, iter_entity_rows

_FORMULA_PREFIXES = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def write_csv(results: Iterable[Result], file: BinaryIO) -> None:
    write_table(COLUMN_TYPES, (row.values() for row in iter_entity_rows(results)), file)


def write_table(header: Iterable[str], rows: Iterable[Iterable[Cell]], file: BinaryIO) -> None:
    text = io.TextIOWrapper(file, encoding="utf-8", newline="")
    try:
        writer = csv.writer(text)
        writer.writerow(header)
        writer.writerows([cell if cell is None else _format_cell(cell) for cell in row] for row in rows)
    finally:
        text.detach()


def _format_cell(cell: Cell) -> Cell:
    if isinstance(cell, str):
        # A leading apostrophe prevents spreadsheet formula injection.
        return f"'{cell}" if cell.lstrip().startswith(_FORMULA_PREFIXES) else cell
    if isinstance(cell, bool):
        return "true" if cell else "false"
    return cell.isoformat() if isinstance(cell, datetime) else cell
