import argparse
import sys
from collections.abc import Collection

from msgspec.structs import asdict

from chartstream.annotation.reading import iter_annotated
from chartstream.core.progress import track_progress
from chartstream.evaluation.breakdown import Evaluation, Evaluator, intersect_labels
from chartstream.evaluation.label_map import collect_labels
from chartstream.evaluation.metrics import Score
from chartstream.pipeline.pipeline import load
from chartstream.records.batches import iter_batches
from chartstream_cli.label_options import add_label_options, build_label_map
from chartstream_cli.options import add_model_option
from chartstream_cli.tables import add_json_option, print_json, print_table

_COLUMNS = ("gold", "predicted", "precision", "recall", "F1", "overlap P", "overlap R", "overlap F1")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("gold", nargs="+", metavar="GOLD", help="annotated notes: a file or a directory")
    add_model_option(parser)
    add_label_options(parser)
    parser.add_argument("--rules", metavar="DIR", help="a site's own rule files, as in `run`")
    parser.add_argument(
        "--given-entities",
        action="store_true",
        help="use the gold spans, to score attributes and modifiers apart from the tagger",
    )
    add_json_option(parser)


def run(arguments: argparse.Namespace) -> int:
    labels = build_label_map(arguments)
    pipeline = load(arguments.model, rules=arguments.rules, given_entities=arguments.given_entities)
    manifest = pipeline.bundle.manifest
    evaluator, original_labels = Evaluator(labels.only), set[str]()
    for batch in iter_batches(track_progress(iter_annotated(arguments.gold, accept_results=True), "Tagging")):
        original_labels |= collect_labels(batch)
        gold = labels.map_notes(batch)
        for note, result in zip(gold, pipeline(gold), strict=True):
            evaluator.add_result(note, result)
    # The input may be a pipe, so its labels are known only after the single pass.
    labels.validate_labels(original_labels, manifest.labels)
    intersect_labels(evaluator.gold_labels, manifest.labels)
    scored_labels = labels.only or evaluator.gold_labels
    if missed := scored_labels - set(manifest.labels):
        _print_warning(
            f"The model lacks these labels, so they count as missed (see --labels): {_format_labels(missed)}"
        )
    if labels.only is None and (unscored := set(manifest.labels) - scored_labels):
        _print_warning(
            "The gold notes lack these labels, so they are not scored (see --labels): "
            f"{_format_labels(unscored)}"
        )
    evaluation = evaluator.compute_evaluation()
    if arguments.json:
        print_json({"model": manifest.model, **asdict(evaluation)})
    else:
        print(f"{manifest.model} on {evaluation.notes:,} notes\n")
        _print_evaluation(evaluation)
    return 0


def _print_evaluation(evaluation: Evaluation) -> None:
    by_label = [*evaluation.by_label.items(), ("all", evaluation)]
    print_table(("label", *_COLUMNS), ((label, *_format_score_cells(score)) for label, score in by_label))
    for title, groups in (("source", evaluation.by_source), ("cluster", evaluation.by_cluster)):
        rows = ((name, scores.notes, *_format_score_cells(scores)) for name, scores in groups.items())
        print_table((title, "notes", *_COLUMNS), rows)
    print_table(
        ("attribute", "entities", "accuracy"),
        ((name, score.entities, score.accuracy) for name, score in evaluation.attributes.items()),
    )
    print_table(
        ("attribute", "value", *_COLUMNS[:5]),
        (
            (name, value, each.gold, each.predicted, each.precision, each.recall, each.f1)
            for name, score in evaluation.attributes.items()
            for value, each in score.by_value.items()
        ),
    )
    if modifiers := evaluation.modifiers:
        by_type = [
            *modifiers.by_type.items(),
            ("all", modifiers),
            ("paired entities", modifiers.paired_entities),
        ]
        print_table(("modifier", *_COLUMNS), ((name, *_format_score_cells(score)) for name, score in by_type))


def _format_score_cells(score: Score) -> list[float | str]:
    if not (score.gold or score.predicted):
        return [0, 0, *["-"] * 6]
    measures = ((each.precision, each.recall, each.f1) for each in (score.exact, score.overlap))
    return [score.gold, score.predicted, *(value for triple in measures for value in triple)]


def _format_labels(labels: Collection[str]) -> str:
    return ", ".join(sorted(labels))


def _print_warning(message: str) -> None:
    print(message, file=sys.stderr)
