"""Plot concept yield as bar charts."""

from pathlib import Path

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from chartstream.core.errors import ChartstreamError
from chartstream.records.concept_counts import YieldRow, YieldStatistics

_MAX_BARS = 20
_MAX_NAME_CHARACTERS = 40
_TITLES = {"doc_type": "By document type", "section": "By section", "class": "By class"}


def plot_yield(statistics: YieldStatistics, path: Path) -> None:
    """Save the plot in the format given by the suffix of `path`.

    Raises:
        ChartstreamError: If `statistics` contains no notes.
    """
    if not statistics.notes:
        raise ChartstreamError("there is nothing to plot, since every note was skipped or retracted")
    rows = statistics.build_rows()
    panels = {
        title: {_format_bar_label(row): row for row in rows if row.by == by} for by, title in _TITLES.items()
    }
    panels["By attribute"] = {f"{row.by}: {row.value}": row for row in rows if row.by not in _TITLES}
    panels = {title: bars for title, bars in panels.items() if bars}
    heights = [min(len(bars), _MAX_BARS) + 3 for bars in panels.values()]
    # Disable mathtext, because a document type may contain dollar signs.
    with rc_context({"text.parse_math": False}):
        figure = Figure(figsize=(8, 0.25 * sum(heights) + 0.6), layout="constrained")
        grid = figure.add_gridspec(len(panels), height_ratios=heights)
        for index, (title, bars) in enumerate(panels.items()):
            _draw_panel(figure.add_subplot(grid[index]), title, bars)
        figure.supxlabel(
            f"Concepts per note ({statistics.concepts:,} concepts in {statistics.notes:,} notes)"
        )
        figure.savefig(path, dpi=120)


def _format_bar_label(row: YieldRow) -> str:
    return f"{row.value} ({row.notes:,})" if row.by == "doc_type" else row.value


def _draw_panel(axes: Axes, title: str, bars: dict[str, YieldRow]) -> None:
    largest = set(sorted(bars, key=lambda name: -bars[name].concepts)[:_MAX_BARS])
    shown = [name for name in bars if name in largest]
    container = axes.barh(range(len(shown)), [bars[name].per_note for name in shown], color="#0072b2")
    axes.set_yticks(range(len(shown)), [name[:_MAX_NAME_CHARACTERS] for name in shown])
    axes.bar_label(container, fmt="%.2f", padding=3)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    title_suffix = (
        f" (the {len(shown)} of {len(bars):,} with most concepts)" if len(shown) < len(bars) else ""
    )
    axes.set_title(title + title_suffix, loc="left")
