"""Experiments that train taggers. Heavy imports are deferred so that `--help` does not need torch."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from chartstream.annotation.reading import read_annotated
from chartstream.bundles.bundle import load_bundle
from chartstream.evaluation.label_map import collect_labels
from chartstream.records.notes import UNKNOWN_SOURCE, Note
from chartstream_cli.feature_options import add_seed_option
from chartstream_cli.label_options import add_label_options, build_label_map
from chartstream_cli.options import add_model_option, parse_positive_integer
from chartstream_cli.tables import print_table

if TYPE_CHECKING:
    from chartstream.experiments.folds import Folds

_SPLIT_NAMES = ("train", "dev", "test")


def add_arguments(parser: argparse.ArgumentParser, words: int = 120_000, epochs: int = 4) -> None:
    parser.add_argument(
        "annotated",
        type=Path,
        nargs="+",
        metavar="ANNOTATED",
        help="a note with no source takes its file's name, or its directory's for train, dev or test",
    )
    add_label_options(parser)
    for name, default, description in (
        ("words", words, "maximum training words per tagger"),
        ("epochs", epochs, "training epochs"),
    ):
        parser.add_argument(
            f"--{name}",
            type=parse_positive_integer,
            default=default,
            metavar="N",
            help=f"{description} (default: {default})",
        )
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="output directory; reuse it to resume"
    )
    add_seed_option(parser)
    add_model_option(parser)


def add_cluster_arguments(parser: argparse.ArgumentParser) -> None:
    add_arguments(parser)
    parser.add_argument("--k", type=parse_positive_integer, default=16, metavar="N", help="default: 16")


def add_sampling_arguments(parser: argparse.ArgumentParser) -> None:
    add_arguments(parser, words=32_000, epochs=8)
    parser.add_argument(
        "--main-source", required=True, metavar="NAME", help="the source that dominates the pool"
    )


def run_leave_source_out(arguments: argparse.Namespace) -> int:
    from chartstream.experiments import plots

    rows = list(build_folds(arguments).leave_each_source_out())
    print_table(("Source", "F1, included", "F1, left out", "Coverage, included", "Coverage, left out"), rows)
    sources, included, left_out, *_ = zip(*rows, strict=True)
    plots.plot_bars(
        arguments.out / "leave-source-out.png", sources, {"Included": included, "Left out": left_out}, "F1"
    )
    return 0


def run_leave_cluster_out(arguments: argparse.Namespace) -> int:
    rows = list(build_folds(arguments).leave_each_cluster_out(arguments.k))
    print_table(("Cluster", "Notes", "Silhouette", "Coverage", "F1", "F1 on the rest"), rows)
    metrics = {"Coverage": [row.coverage for row in rows], "Silhouette": [row.silhouette for row in rows]}
    _report_correlations(arguments.out / "leave-cluster-out.png", metrics, [row.f1 for row in rows])
    return 0


def run_within_cluster(arguments: argparse.Namespace) -> int:
    rows = list(build_folds(arguments).train_within_each_cluster(arguments.k))
    print_table(("Cluster", "Notes", "Entities", "Silhouette", "F1"), rows)
    metrics = {
        "Silhouette": [row.silhouette for row in rows],
        "Entities": [float(row.entity_count) for row in rows],
    }
    _report_correlations(arguments.out / "within-cluster.png", metrics, [row.f1 for row in rows])
    return 0


def run_sampling(arguments: argparse.Namespace) -> int:
    from chartstream.experiments import plots
    from chartstream.experiments.sampling import compute_learning_curves

    folds, budgets = build_folds(arguments), [arguments.words // divisor for divisor in (8, 4, 2, 1)]
    rows = list(
        compute_learning_curves(folds.notes, arguments.main_source, budgets, folds.space, folds.trainer)
    )
    print_table(("Annotated words", "Random", "Sampled"), rows)
    words, random, sampled = zip(*rows, strict=True)
    plots.plot_learning_curves(arguments.out / "sampling.png", words, {"Random": random, "Sampled": sampled})
    return 0


def _report_correlations(plot_path: Path, metrics: dict[str, list[float]], f1: list[float]) -> None:
    from chartstream.experiments import plots

    print_table(
        ("Against F1", "Pearson"), ((name, plots.compute_pearson(each, f1)) for name, each in metrics.items())
    )
    plots.plot_against_f1(plot_path, metrics, f1)


def build_folds(arguments: argparse.Namespace) -> Folds:
    from chartstream.experiments.folds import Folds
    from chartstream.experiments.taggers import Trainer, apply_generic_label

    arguments.out.mkdir(parents=True, exist_ok=True)
    notes, labels = (
        [note for path in arguments.annotated for note in _read_with_source(path)],
        build_label_map(arguments),
    )
    labels.validate_labels(collect_labels(notes))
    trainer = Trainer(arguments.out / "taggers", arguments.words, arguments.epochs, arguments.seed)
    return Folds(apply_generic_label(labels.map_notes(notes)), load_bundle(arguments.model).space, trainer)


def _read_with_source(path: Path) -> list[Note]:
    name = path.name.partition(".")[0]
    source = path.resolve().parent.name if name in _SPLIT_NAMES else name
    return [
        replace(note, source=source) if note.source == UNKNOWN_SOURCE else note
        for note in read_annotated([path])
    ]
