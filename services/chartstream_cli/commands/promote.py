"""Deploy a bundle if it does not regress against the serving one, or roll back."""

import argparse

from chartstream.annotation.reading import read_annotated
from chartstream.core.errors import ChartstreamError
from chartstream.core.progress import track_progress
from chartstream.evaluation.breakdown import find_shared_labels
from chartstream.evaluation.label_map import collect_labels
from chartstream.evaluation.regression import compare_results
from chartstream.kafka.model_registry import fetch_serving_bundle, promote_bundle, roll_back_bundle
from chartstream.pipeline.config import PipelineConfig
from chartstream.pipeline.pipeline import Pipeline, load
from chartstream_cli.broker import add_broker_option, build_stream_settings, run_with_kafka
from chartstream_cli.label_options import add_label_options, build_label_map
from chartstream_cli.tables import print_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    target = parser.add_mutually_exclusive_group(required=True)
    target.add_argument("bundle", nargs="?", metavar="BUNDLE", help="a directory, or a shipped bundle's name")
    target.add_argument("--rollback", action="store_true", help="return to the bundle that served before")
    comparison_group = parser.add_mutually_exclusive_group()
    comparison_group.add_argument(
        "--gold",
        nargs="+",
        action="extend",
        metavar="FILE",
        help="annotated notes that neither bundle was trained on",
    )
    comparison_group.add_argument("--force", action="store_true", help="switch without comparing")
    parser.add_argument(
        "--tolerance", type=float, default=0.005, metavar="F1", help="maximum F1 decrease (default: 0.005)"
    )
    add_label_options(parser)
    add_broker_option(parser)


def run(arguments: argparse.Namespace) -> int:
    settings = build_stream_settings(arguments)
    if arguments.rollback:
        print(f"{run_with_kafka(roll_back_bundle(settings)).manifest.model} is serving again.")
        return 0
    candidate = load(arguments.bundle)
    if not arguments.force:
        if not arguments.gold:
            raise ChartstreamError("pass --gold with annotated notes to compare the bundles on, or --force")
        bundle = run_with_kafka(fetch_serving_bundle(settings))
        serving = Pipeline(PipelineConfig(model=bundle.directory), bundle)
        if rejection_reason := _find_rejection_reason(serving, candidate, arguments):
            print(f"Refused: {rejection_reason}. {serving.bundle.manifest.model} goes on serving.")
            return 1
    run_with_kafka(promote_bundle(settings, candidate.bundle))
    print(f"{candidate.bundle.manifest.model} is serving. To undo this: chartstream promote --rollback")
    return 0


def _find_rejection_reason(
    serving: Pipeline, candidate: Pipeline, arguments: argparse.Namespace
) -> str | None:
    old_manifest, new_manifest = serving.bundle.manifest, candidate.bundle.manifest
    if missing_labels := sorted(set(old_manifest.labels) - set(new_manifest.labels)):
        return f"{new_manifest.model} would no longer tag {', '.join(missing_labels)}"
    labels, annotated = build_label_map(arguments), read_annotated(arguments.gold)
    labels.validate_labels(collect_labels(annotated), new_manifest.labels)
    gold = labels.map_notes(annotated)
    find_shared_labels(gold, new_manifest.labels)
    old_results, new_results = (
        pipeline(track_progress(gold, "Comparing")) for pipeline in (serving, candidate)
    )
    comparisons = compare_results(gold, old_results, new_results, arguments.tolerance)
    print_table(
        ("notes", "entities", f"F1 of {old_manifest.model}", f"F1 of {new_manifest.model}", ""),
        ((*row[:-1], "worse" if row.regressed else "") for row in comparisons),
    )
    regressed_groups = [row.group for row in comparisons if row.regressed]
    return f"it is worse on {', '.join(regressed_groups)}" if regressed_groups else None
