"""Prints reports as Markdown tables or as JSON."""

import argparse
import sys
from collections.abc import Iterable, Sequence

import msgspec


def add_json_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object instead of tables")


def print_json(value: object) -> None:
    sys.stdout.buffer.write(msgspec.json.encode(value) + b"\n")


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], decimals: int = 3) -> None:
    """Print a Markdown table, with numeric columns right-aligned."""
    rows = list(rows)
    if not rows:
        return
    cells = [[_format_cell(value, decimals) for value in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    numeric = (any(isinstance(value, int | float) for value in column) for column in zip(*rows, strict=True))
    aligners = [str.rjust if is_numeric else str.ljust for is_numeric in numeric]
    for row in cells:
        aligned = (align(cell, width) for align, cell, width in zip(aligners, row, widths, strict=True))
        print(f"| {' | '.join(aligned)} |")
    print()


def _format_cell(value: object, decimals: int) -> str:
    if isinstance(value, float):
        return f"{value:.{decimals}f}"
    if isinstance(value, int):
        return f"{value:,}"
    # Labels and quotations come from users' files, and must not inject terminal escapes or break the table.
    return "".join(each if each.isprintable() else " " for each in str(value)).replace("|", r"\|")
