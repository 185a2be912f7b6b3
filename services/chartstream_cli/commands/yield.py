# ruff: noqa: N999 (a module is named after its command, and this one is a Python keyword)

import argparse
from itertools import groupby
from pathlib import Path

from chartstream.annotation.concept_yield import compute_yield_statistics
from chartstream.records.concept_counts import YieldStatistics
from chartstream_cli.label_options import add_label_options, build_label_map
from chartstream_cli.tables import add_json_option, print_json, print_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "inputs", nargs="+", metavar="INPUT", help="annotated notes, or results of run or tail; - for stdin"
    )
    parser.add_argument(
        "--plot", type=_parse_plot_path, metavar="FILE", help="also draw a .png, .svg or .pdf"
    )
    parser.add_argument(
        "--language",
        choices=("en", "es"),
        default="en",
        help="language of the section headings in annotated notes (default: en)",
    )
    add_label_options(parser)
    add_json_option(parser)


def run(arguments: argparse.Namespace) -> int:
    statistics = compute_yield_statistics(arguments.inputs, build_label_map(arguments), arguments.language)
    if arguments.json:
        print_json(
            {
                "notes": statistics.notes,
                "concepts": statistics.concepts,
                "rows": statistics.build_rows() + statistics.build_rows_by_class(),
            }
        )
    else:
        _print_statistics(statistics)
    if arguments.plot:
        # Deferred import: importing matplotlib usually takes longer than counting the concepts.
        from chartstream.annotation.yield_plot import plot_yield

        plot_yield(statistics, arguments.plot)
    return 0


def _parse_plot_path(value: str) -> Path:
    if Path(value).suffix.lower() not in (".png", ".svg", ".pdf"):
        raise argparse.ArgumentTypeError(f"{value!r} does not end in .png, .svg or .pdf")
    return Path(value)


def _print_statistics(statistics: YieldStatistics) -> None:
    note_count, concept_count = statistics.notes, statistics.concepts
    print(f"{concept_count:,} concepts in {note_count:,} notes\n")
    for by, rows in groupby(statistics.build_rows(), key=lambda row: row.by):
        counts = ("concepts", "% of concepts", "per note")
        cells = (
            (row, (row.concepts, _compute_percentage(row.concepts, concept_count), row.per_note))
            for row in rows
        )
        if by == "doc_type":
            print_table(
                ("document type", "notes", "% of notes", *counts),
                (
                    (row.value, row.notes, _compute_percentage(row.notes, note_count), *rest)
                    for row, rest in cells
                ),
                decimals=2,
            )
        else:
            print_table((by, *counts), ((row.value, *rest) for row, rest in cells), decimals=2)
    class_counts = {label: count.concepts for label, count in statistics.classes.items()}
    print_table(
        ("class", "attribute", "value", "concepts", "% of class", "per note"),
        (
            (
                row.label,
                row.by,
                row.value,
                row.concepts,
                _compute_percentage(row.concepts, class_counts[row.label or ""]),
                row.per_note,
            )
            for row in statistics.build_rows_by_class()
            if row.by != "section"
        ),
        decimals=2,
    )


def _compute_percentage(count: int, total: int) -> float:
    return 100 * count / total if total else 0.0
