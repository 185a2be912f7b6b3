"""Markdown tables and the t-SNE plot of the embeddings experiment."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from statistics import mean

import numpy as np
from matplotlib.figure import Figure
from sklearn.manifold import TSNE

from chartstream.embeddings.corpus import Corpus
from chartstream.embeddings.vectors import WordVectors
from chartstream.experiments.embeddings import Run
from chartstream.experiments.embeddings_grid import Setup

PLOTTED_WORD_COUNT = 150


def compute_word_coverage(corpus: Corpus, training: Corpus) -> tuple[float, float]:
    """Return the fractions of word types and of word tokens in `training` that `corpus` contains."""
    vocabulary = set(corpus.words)
    is_word = np.array([word[0].isalpha() for word in training.words])
    known = np.array([word in vocabulary for word in training.words])[is_word]
    return float(known.mean()), float(np.average(known, weights=training.counts[is_word]))


def format_coverage_table(corpora: Mapping[str, Corpus], training: Corpus) -> str:
    rows = [
        [name, f"{corpus.counts.sum():,}", f"{len(corpus.words):,}"]
        + [f"{fraction:.1%}" for fraction in compute_word_coverage(corpus, training)]
        for name, corpus in corpora.items()
    ]
    return _format_table(
        ["Corpus", "Tokens", "Vocabulary", "Distinct words covered", "Running words covered"], rows
    )


def format_score_table(runs: Iterable[Run]) -> str:
    by_setup: dict[Setup, list[float]] = defaultdict(list)
    for run in runs:
        by_setup[run.setup].append(100 * run.f1)
    rows = [
        [*_describe_setup(setup), f"{mean(scores):.1f}", ", ".join(f"{score:.1f}" for score in scores)]
        for setup, scores in by_setup.items()
    ]
    return _format_table(
        ["Corpus", "Method", "Size", "Window", "Characters", "Extra layer", "F1", "By seed"], rows
    )


def plot_common_words(vectors: WordVectors, path: Path) -> None:
    """Save a t-SNE plot of the most frequent words to `path`, unless there are fewer than three."""
    rows = [row for row, word in enumerate(vectors.words) if word.isalpha()][:PLOTTED_WORD_COUNT]
    if len(rows) < 3:
        return
    layout = TSNE(perplexity=min(15, len(rows) - 1), metric="cosine", init="random", random_state=0)
    points = layout.fit_transform(vectors.vectors[rows])
    figure = Figure(figsize=(12, 9))
    axes = figure.subplots()
    axes.set_axis_off()
    axes.scatter(points[:, 0], points[:, 1], s=6)
    for row, point in zip(rows, points, strict=True):
        axes.annotate(vectors.words[row], point, xytext=(2, 2), textcoords="offset points", fontsize=9)
    figure.savefig(path, bbox_inches="tight")


def _describe_setup(setup: Setup) -> list[str]:
    vectors = setup.vectors
    cells = ["", "no vectors", "", ""]
    if vectors is not None:
        cells = [vectors.corpus, " + ".join(vectors.methods), str(vectors.size), str(vectors.window)]
    return [*cells, setup.characters, setup.layer or ""]


def _format_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))
