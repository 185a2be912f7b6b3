"""Terminal output for `run`: notes with highlighted entities, and tables of estimated accuracy."""

import re
from collections.abc import Sequence
from itertools import cycle

from rich import box
from rich.console import Console
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from chartstream.monitoring.overview import Group, Overview
from chartstream.records.results import Entity, Result

_COLORS = ("red", "green", "blue", "magenta", "cyan", "yellow")
_MAX_DISPLAYED_CHARACTERS = 1200
_MAX_DISPLAYED_ROWS = 12
# Control characters are removed so that note text cannot inject terminal escape sequences.
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def print_results(results: Sequence[Result], overview: Overview) -> None:
    """Print the start of each note with its entities highlighted, then the accuracy tables."""
    console = Console()
    labels = sorted({entity.label for result in results for entity in result.entities})
    colors = dict(zip(labels, cycle(_COLORS)))
    for result in results:
        title = " · ".join(filter(None, (result.id, result.doc_type, _format_status(result))))
        console.print(
            Panel(_highlight_entities(result, colors), title=_sanitize_text(title), title_align="left")
        )
    if overview.total.notes:
        console.print(_format_headline(overview))
        clusters = [(f"{row.id:>2} {row.name}", row) for row in overview.clusters if row.notes]
        console.print(_build_group_table("Cluster", clusters))
        for heading, groups in (("Source", overview.sources), ("Document type", overview.doc_types)):
            if len(groups) > 1:
                console.print(_build_group_table(heading, [(row.name, row) for row in groups]))
    console.print("For every result, as JSON lines, add --out FILE or redirect the output.", style="dim")


def _format_status(result: Result) -> str:
    if result.coverage is None:
        return result.status
    status, f1 = "covered" if result.coverage.covered else "NOT covered", result.coverage.estimated_f1
    return f"{status} ({result.coverage.score:.2f})" if f1 is None else f"{status} (estimated F1 {f1:.2f})"


def _highlight_entities(result: Result, colors: dict[str, str]) -> Text:
    text = result.text or ""
    highlighted, offset = Text(), 0
    for entity in result.entities:
        if offset <= entity.start and entity.end <= _MAX_DISPLAYED_CHARACTERS:
            highlighted += _sanitize_text(text[offset : entity.start])
            highlighted += _sanitize_text(f"[{entity.text}", f"bold {colors[entity.label]}")
            highlighted += _sanitize_text(
                f" · {', '.join(_describe_entity(entity))}]", f"dim {colors[entity.label]}"
            )
            offset = entity.end
    return highlighted + _sanitize_text(
        text[offset:_MAX_DISPLAYED_CHARACTERS].rstrip() + " …" * (len(text) > _MAX_DISPLAYED_CHARACTERS)
    )


def _describe_entity(entity: Entity) -> list[str]:
    """Return the label, the assertion values that differ from their defaults, status, modifiers and codes."""
    assertion_values = (entity.negation, entity.temporality, entity.experiencer)
    values: list[str | None] = [
        value for value in assertion_values if value not in ("found", "recent", "patient")
    ]
    values += [entity.status, "allergen" if entity.allergen else None]
    return [
        entity.label,
        *(value.replace("_", " ") for value in values if value),
        *(f"{modifier.type.replace('_', ' ')}: {modifier.text}" for modifier in entity.modifiers or ()),
        *(" ".join(filter(None, (concept.system, concept.code))) for concept in entity.concepts or ()),
    ]


def _format_headline(overview: Overview) -> Text:
    total, calibration = overview.total, overview.calibration
    headline = f"{overview.model} covers {total.covered_share:.0%} of these {total.notes:,} notes."
    if total.estimated_f1 is None or calibration is None:
        return _sanitize_text(headline, "bold")
    return _sanitize_text(
        f"Estimated F1 {total.estimated_f1:.2f} (precision {total.estimated_precision:.2f}, "
        f"recall {total.estimated_recall:.2f}), {'' if calibration.is_from_site else 'not '}calibrated at "
        f"this site.\n{headline} The target F1 is {calibration.target_f1:.2f}.",
        "bold",
    )


def _build_group_table(heading: str, rows: Sequence[tuple[str, Group]]) -> Table:
    """Build a table of the `rows`, which are (name, statistics), with the most uncovered notes."""
    rows = sorted(rows, key=lambda row: -row[1].notes * (1 - (row[1].covered_share or 0)))
    table = Table(heading, box=box.SIMPLE_HEAD, collapse_padding=True)
    if len(rows) > _MAX_DISPLAYED_ROWS:
        table.caption = f"{_MAX_DISPLAYED_ROWS} of {len(rows)}, the most uncovered notes first"
    for title in ("Est. F1", "Precision", "Recall", "Covered", "Notes", "Annotated"):
        table.add_column(title, justify="right", no_wrap=True)
    for name, group in rows[:_MAX_DISPLAYED_ROWS]:
        estimates = (group.estimated_f1, group.estimated_precision, group.estimated_recall)
        table.add_row(
            _sanitize_text(name),
            *("-" if value is None else f"{value:.2f}" for value in estimates),
            f"{group.covered_share or 0:.0%}",
            f"{group.notes:,}",
            f"{group.annotated_notes:,}",
            style="red" if (group.covered_share or 0) < 0.5 else None,
        )
    return table


def _sanitize_text(text: str, style: str = "") -> Text:
    return Text(_CONTROL_CHARACTERS.sub("", text), style)
