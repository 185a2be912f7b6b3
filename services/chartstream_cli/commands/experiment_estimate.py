"""Experiments on estimated F1. Heavy imports are deferred so that `--help` does not need torch."""

import argparse
import math
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

import numpy as np

from chartstream.annotation.reading import read_annotated
from chartstream.evaluation.breakdown import find_shared_labels
from chartstream.evaluation.label_map import collect_labels
from chartstream.pipeline.calibration import iter_outcomes
from chartstream.pipeline.config import PipelineConfig
from chartstream.pipeline.pipeline import Pipeline
from chartstream.records.notes import Note
from chartstream.text.tokenizer import tokenize
from chartstream_cli.commands import experiment_taggers
from chartstream_cli.feature_options import add_seed_option
from chartstream_cli.label_options import add_label_options, build_label_map
from chartstream_cli.options import add_model_option, parse_positive_integer
from chartstream_cli.tables import print_table

if TYPE_CHECKING:
    from chartstream.coverage.accuracy import NoteOutcome
    from chartstream.experiments.estimate import GroupResult

_GROUP_COLUMNS = ("Notes", "F1", "Estimate", "Standard error", "At target", "Similarity", "Silhouette")
_SUMMARY_COLUMNS = ("Mean error", "From noise alone", "r, estimate", "r, similarity", "r, silhouette")


def add_kind_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("calibration", metavar="CALIBRATION", help="annotated notes to calibrate on")
    parser.add_argument("report", metavar="REPORT", help="other annotated notes, grouped by `doc_type`")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="output directory")
    add_label_options(parser)
    add_model_option(parser)


def add_cluster_arguments(parser: argparse.ArgumentParser) -> None:
    experiment_taggers.add_arguments(parser, epochs=8)
    parser.add_argument("--k", type=parse_positive_integer, default=12, metavar="N", help="default: 12")


def add_site_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("gold", nargs="+", metavar="GOLD", help="annotated notes that represent a site")
    for name, default, purpose in (("notes", 30, "notes per calibration"), ("trials", 200, "calibrations")):
        parser.add_argument(
            f"--{name}",
            type=parse_positive_integer,
            default=default,
            metavar="N",
            help=f"the number of {purpose} (default: {default})",
        )
    add_label_options(parser)
    add_seed_option(parser)
    add_model_option(parser)


def run_estimate_by_kind(arguments: argparse.Namespace) -> int:
    from chartstream.experiments.estimate import hold_out_each_kind

    pipeline = Pipeline(PipelineConfig(model=arguments.model))
    calibration, report = (
        _tag_notes([path], arguments, pipeline) for path in (arguments.calibration, arguments.report)
    )
    vectors = np.array(
        [pipeline.bundle.space.extract_features(tokenize(note.text)).dense for note, _ in report]
    )
    calibration_kinds, report_kinds = (
        [(note.doc_type or "", outcome) for note, outcome in tagged] for tagged in (calibration, report)
    )
    groups = sorted(hold_out_each_kind(calibration_kinds, report_kinds, vectors), key=lambda group: group.f1)
    print_table(("Kind", *_GROUP_COLUMNS), groups)
    print_table(("Groups", *_SUMMARY_COLUMNS), [("Kinds", *_summarize_groups(groups))])
    _plot_groups(arguments.out / "estimate-by-kind.png", groups)
    return 0


def run_estimate_by_cluster(arguments: argparse.Namespace) -> int:
    from chartstream.experiments.estimate_clusters import train_on_cluster_thirds

    folds = list(train_on_cluster_thirds(experiment_taggers.build_folds(arguments), arguments.k))
    rows = ((number, *group) for number, groups in enumerate(folds, 1) for group in groups)
    print_table(("Tagger", "Cluster", *_GROUP_COLUMNS), rows)
    summaries = list(map(_summarize_groups, folds))
    print_table(
        ("Tagger", *_SUMMARY_COLUMNS),
        [
            *((str(number), *summary) for number, summary in enumerate(summaries, 1)),
            ("Mean", *np.mean(summaries, axis=0).tolist()),
        ],
    )
    _plot_groups(arguments.out / "estimate-by-cluster.png", [group for groups in folds for group in groups])
    return 0


def run_site_calibration(arguments: argparse.Namespace) -> int:
    from chartstream.experiments.estimate import SITE_TOLERANCE, simulate_site_calibration

    pipeline = Pipeline(PipelineConfig(model=arguments.model))
    outcomes = [outcome for _, outcome in _tag_notes(arguments.gold, arguments, pipeline)]
    result = simulate_site_calibration(
        outcomes, pipeline.bundle.calibration, arguments.notes, arguments.trials, arguments.seed
    )
    names = (
        "True F1",
        "F1 error before calibration",
        "F1 error",
        "Precision error",
        "Recall error",
        f"F1 within {SITE_TOLERANCE}",
        "Margin",
        "Margin holds",
        "Interval holds",
    )
    print_table(("Measure", f"Mean of {arguments.trials} trials"), zip(names, result, strict=True))
    return 0


def _tag_notes(
    paths: Sequence[str], arguments: argparse.Namespace, pipeline: Pipeline
) -> list[tuple[Note, NoteOutcome]]:
    label_map, annotated = build_label_map(arguments), read_annotated(paths)
    label_map.validate_labels(collect_labels(annotated), pipeline.bundle.manifest.labels)
    gold = label_map.map_notes(annotated)
    find_shared_labels(gold, pipeline.bundle.manifest.labels)
    return list(zip(gold, iter_outcomes(pipeline, gold, label_map.only or collect_labels(gold)), strict=True))


def _summarize_groups(groups: Sequence[GroupResult]) -> list[float]:
    """Return the values of `_SUMMARY_COLUMNS`. Normal noise has a mean size of √(2/π) standard errors."""
    from chartstream.experiments.plots import compute_pearson

    f1 = [group.f1 for group in groups]
    return [
        fmean(abs(group.estimated_f1 - group.f1) for group in groups),
        fmean(group.standard_error for group in groups) * math.sqrt(2 / math.pi),
        *(compute_pearson(values, f1) for values in _collect_predictors(groups).values()),
    ]


def _plot_groups(path: Path, groups: Sequence[GroupResult]) -> None:
    from chartstream.experiments.plots import plot_against_f1

    path.parent.mkdir(parents=True, exist_ok=True)
    plot_against_f1(path, _collect_predictors(groups), [group.f1 for group in groups])


def _collect_predictors(groups: Sequence[GroupResult]) -> dict[str, list[float]]:
    return {
        "Estimated F1": [group.estimated_f1 for group in groups],
        "Similarity": [group.score for group in groups],
        "Silhouette": [group.silhouette for group in groups],
    }
