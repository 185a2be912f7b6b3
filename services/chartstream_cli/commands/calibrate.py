"""Refit a bundle's estimated F1 to annotated notes."""

import argparse
import sys
from pathlib import Path

from msgspec.structs import asdict

from chartstream.annotation.reading import read_annotated
from chartstream.bundles.builder import write_recalibrated_bundle
from chartstream.bundles.store import check_replaceable, stage_directory
from chartstream.core.errors import ChartstreamError
from chartstream.core.progress import track_progress
from chartstream.coverage.accuracy import GroupEstimate, estimate_group_accuracy
from chartstream.coverage.builder import exclude_annotated_notes
from chartstream.coverage.calibration import DEFAULT_CALIBRATION, Calibration
from chartstream.coverage.calibration_fit import fit_calibration
from chartstream.evaluation.breakdown import find_shared_labels
from chartstream.evaluation.label_map import collect_labels
from chartstream.pipeline.calibration import iter_outcomes
from chartstream.pipeline.config import PipelineConfig
from chartstream.pipeline.pipeline import Pipeline
from chartstream.records.notes import Note
from chartstream_cli.label_options import add_label_options, build_label_map
from chartstream_cli.options import add_model_option
from chartstream_cli.tables import add_json_option, print_json, print_table

_MIN_NOTE_COUNT = 5
_RECOMMENDED_NOTE_COUNT = 30


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "gold", nargs="+", metavar="GOLD", help="annotated notes drawn at random, as by `sample --audit`"
    )
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="output directory for the bundle"
    )
    add_model_option(parser)
    add_label_options(parser)
    parser.add_argument("--rules", type=Path, metavar="DIR", help="a site's own rule files, as in `run`")
    parser.add_argument(
        "--target-f1", type=float, metavar="F1", help="store this target in the bundle (default: keep it)"
    )
    parser.add_argument(
        "--reference",
        action="store_true",
        help="for publishing a bundle: the notes are not a site's, and their F1 sets the default target",
    )
    add_json_option(parser)


def run(arguments: argparse.Namespace) -> int:
    pipeline = Pipeline(PipelineConfig(model=arguments.model, rules=arguments.rules))
    bundle = pipeline.bundle
    prior = (DEFAULT_CALIBRATION if arguments.reference else bundle.calibration).override_target(
        arguments.target_f1
    )
    gold, labels = _read_gold(arguments, pipeline)
    check_replaceable(arguments.out)
    outcomes = list(iter_outcomes(pipeline, track_progress(gold, "Tagging"), labels))
    calibration = fit_calibration(outcomes, prior, "reference" if arguments.reference else "site")
    calibration = calibration.override_target(arguments.target_f1)
    before = estimate_group_accuracy(outcomes, bundle.calibration)
    with stage_directory(arguments.out) as directory:
        model = write_recalibrated_bundle(directory, bundle, calibration).model
    if arguments.json:
        print_json({"model": model, "estimated_before": before._asdict(), **asdict(calibration)})
    else:
        print(f"Wrote {model} to {arguments.out}.\n")
        _print_calibration(calibration, before)
    return 0


def _read_gold(arguments: argparse.Namespace, pipeline: Pipeline) -> tuple[list[Note], set[str]]:
    """Return the distinct notes that the bundle was not trained on, and the labels to score."""
    bundle, label_map = pipeline.bundle, build_label_map(arguments)
    annotated = read_annotated(arguments.gold)
    label_map.validate_labels(collect_labels(annotated), bundle.manifest.labels)
    # A repeated note would narrow the intervals without adding evidence.
    distinct = list({note.text: note for note in label_map.map_notes(annotated)}.values())
    gold = exclude_annotated_notes(distinct, bundle.coverage)
    if excluded_count := len(distinct) - len(gold):
        _print_warning(f"Skipped {excluded_count:,} notes that the bundle was trained on.")
    if len(gold) < _MIN_NOTE_COUNT:
        raise ChartstreamError(
            f"calibration requires at least {_MIN_NOTE_COUNT} distinct notes that the bundle was not "
            f"trained on; found {len(gold)}"
        )
    if len(gold) < _RECOMMENDED_NOTE_COUNT:
        _print_warning(
            f"With {len(gold)} notes the intervals are wide. Use {_RECOMMENDED_NOTE_COUNT} or more."
        )
    find_shared_labels(gold, bundle.manifest.labels)
    labels = set(label_map.only or collect_labels(gold))
    if missed := sorted(labels - set(bundle.manifest.labels)):
        _print_warning(
            f"The model lacks these labels, so they count as missed (see --labels): {', '.join(missed)}"
        )
    return gold, labels


def _print_calibration(calibration: Calibration, before: GroupEstimate) -> None:
    if (measurement := calibration.measurement) is None:
        return
    intervals = {"F1": measurement.f1, "precision": measurement.precision, "recall": measurement.recall}
    print_table(
        ("exact spans", "estimated before", "measured", "90% interval"),
        (
            (name, estimate, each.value, f"{each.low:.3f} to {each.high:.3f}")
            for (name, each), estimate in zip(intervals.items(), before, strict=True)
        ),
    )
    print(
        f"Calibrated on {measurement.note_count:,} notes with {measurement.entity_count:,} entities. "
        f"On notes like these, estimated F1 is within {measurement.estimate_margin:.3f} of the true F1 with "
        f"90% confidence. A note is covered from {calibration.target_f1:.3f}."
    )


def _print_warning(message: str) -> None:
    print(message, file=sys.stderr)
