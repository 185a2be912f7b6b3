"""The experiments' plots."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

type Series = Mapping[str, Sequence[float]]


def plot_bars(path: Path, names: Sequence[str], series: Series, metric_name: str) -> None:
    figure = Figure(figsize=(8, 1.2 + 0.2 * len(names) * (len(series) + 0.5)), layout="constrained")
    axes, height = figure.subplots(), 0.8 / len(series)
    for index, (label, values) in enumerate(series.items()):
        axes.barh(np.arange(len(names)) + (index + 0.5) * height - 0.4, values, height, label=label)
    axes.set_yticks(range(len(names)), names, parse_math=False)
    axes.invert_yaxis()
    axes.set(xlabel=metric_name, xlim=(0, 1))
    figure.legend(loc="outside upper center", ncols=len(series), frameon=False)
    figure.savefig(path)


def plot_against_f1(path: Path, series: Series, f1: Sequence[float]) -> None:
    """Save a scatter plot against `f1`, with one panel per series and one point per cluster."""
    figure = Figure(figsize=(4.5 * len(series), 4), layout="constrained")
    panels = figure.subplots(1, len(series), sharey=True, squeeze=False)[0]
    for axes, (label, values) in zip(panels, series.items(), strict=True):
        axes.scatter(values, f1)
        axes.set(xlabel=label, title=f"Pearson {compute_pearson(values, f1):.2f}")
    panels[0].set_ylabel("F1")
    figure.savefig(path)


def plot_learning_curves(path: Path, word_counts: Sequence[int], series: Series) -> None:
    figure = Figure(figsize=(6, 4), layout="constrained")
    axes = figure.subplots()
    for label, values in series.items():
        axes.plot(word_counts, values, marker="o", label=label)
    axes.set(xscale="log", xlabel="Annotated words", ylabel="F1, mean over sources")
    axes.set_xticks(word_counts, [f"{count:,}" for count in word_counts])
    axes.minorticks_off()
    axes.legend(frameon=False)
    figure.savefig(path)


def compute_pearson(first: Sequence[float], second: Sequence[float]) -> float:
    """Return the Pearson correlation, or NaN if either input is constant."""
    return float(np.corrcoef(first, second)[0, 1]) if min(len(set(first)), len(set(second))) > 1 else np.nan
