import argparse
import sys
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import msgspec

from chartstream.annotation.formats.registry import WRITERS
from chartstream.annotation.reading import HOW_TO_REVIEW
from chartstream.annotation.schema import Schema
from chartstream.annotation.suggestions import export_suggestions, require_empty_directory
from chartstream.bundles.bundle import Bundle, load_bundle
from chartstream.core.errors import ChartstreamError
from chartstream.core.progress import track_progress
from chartstream.dashboard.report_queue import find_queued_notes
from chartstream.kafka.annotation_queue import fetch_queued_notes
from chartstream.kafka.model_registry import fetch_serving_bundle
from chartstream.monitoring.overview import QueuedNote
from chartstream.pipeline.config import PipelineConfig
from chartstream.pipeline.pipeline import Pipeline
from chartstream.pipeline.sampling import SelectedNote, select_audit_notes, select_notes
from chartstream.records.notes import Note
from chartstream.sampling.selector import Budget
from chartstream_cli.broker import add_broker_option, build_stream_settings, run_with_kafka
from chartstream_cli.deid_options import add_deid_options, create_deidentifier
from chartstream_cli.feature_options import add_seed_option
from chartstream_cli.inputs import Inputs, add_input_options
from chartstream_cli.options import parse_positive_integer
from chartstream_cli.tables import print_json

_AUDIT_NOTE_COUNT = 30


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input_options(parser, required=False)
    parser.add_argument(
        "--queue", action="store_true", help="select from the running monitor's queue instead"
    )
    parser.add_argument(
        "--from-report",
        type=Path,
        metavar="FILE.html",
        help="select from the queue of a report that `run --report` made from INPUT",
    )
    parser.add_argument(
        "--audit", action="store_true", help="draw a random, stratified sample for `chartstream calibrate`"
    )
    add_broker_option(parser)
    parser.add_argument(
        "--budget",
        type=parse_positive_integer,
        metavar="N",
        help=f"the amount to select, in --unit (required; with --audit, default: {_AUDIT_NOTE_COUNT} notes)",
    )
    parser.add_argument(
        "--unit", choices=("notes", "words"), default="notes", help="the unit of --budget (default: notes)"
    )
    add_seed_option(parser)
    parser.add_argument(
        "--model",
        metavar="NAME_OR_DIR",
        help="a shipped bundle or a directory (default: en, or with --queue the one that is serving)",
    )
    parser.add_argument(
        "--schema", type=Path, metavar="FILE", help="a use case's classes, attributes and limits"
    )
    parser.add_argument("--with-text", action="store_true", help="add each note's text to its line")
    parser.add_argument(
        "--format", choices=WRITERS, help="also write the notes, pre-annotated, for this tool"
    )
    parser.add_argument("--out", type=Path, metavar="DIR", help="a new directory for the --format files")
    add_deid_options(parser)


def run(arguments: argparse.Namespace) -> int:
    if bool(arguments.inputs) == arguments.queue:
        raise ChartstreamError("specify either INPUT or --queue, but not both")
    if arguments.audit and arguments.queue:
        raise ChartstreamError("--audit requires INPUT, because the queue of --queue is not a random sample")
    if arguments.from_report and (arguments.queue or arguments.audit):
        raise ChartstreamError("--from-report cannot be combined with --queue or --audit")
    if arguments.budget is None and not (arguments.audit and arguments.unit == "notes"):
        raise ChartstreamError(f"--budget is required: pass the number of {arguments.unit} to select")
    if (arguments.format is None) != (arguments.out is None):
        raise ChartstreamError(
            "--format and --out go together: set both, to an annotation tool and a new directory"
        )
    if arguments.out:
        require_empty_directory(arguments.out)
    deidentifier, bundle = create_deidentifier(arguments), _load_bundle(arguments)
    pipeline = Pipeline(PipelineConfig(model=bundle.directory, schema=arguments.schema), bundle)
    schema = pipeline.resources.schema or replace(Schema.load(), classes=pipeline.bundle.manifest.labels)
    budget, inputs = Budget(arguments.budget or _AUDIT_NOTE_COUNT, arguments.unit), Inputs(arguments)
    if arguments.queue or arguments.from_report:
        queue = (
            find_queued_notes(arguments.from_report, inputs)
            if arguments.from_report
            else run_with_kafka(fetch_queued_notes(build_stream_settings(arguments)))
        )
        selections = _select_from_queue(queue, schema, budget)
        if deidentifier:
            selections = [
                replace(
                    each,
                    note=deidentifier.deidentify_note(each.note),
                    reason=deidentifier.mask_string(each.reason),
                )
                for each in selections
            ]
    else:
        # A retraction has no document type, but must reach `select_notes` to remove its note.
        notes = (note for note in inputs if note.status != "active" or schema.accepts_note(note))
        # Selection sees only de-identified notes, since its reasons quote their words.
        pool = map(deidentifier.deidentify_note, notes) if deidentifier else notes
        select = select_audit_notes if arguments.audit else select_notes
        selections = select(pool, pipeline.bundle, budget, arguments.seed)
    if not selections:
        print("No notes selected: the input is empty, or none fits --budget and --schema.", file=sys.stderr)
    elif arguments.format:
        _export_selections(selections, pipeline, schema, arguments)
    for selection in selections:
        print_json(
            _build_output_record(selection) | ({"text": selection.note.text} if arguments.with_text else {})
        )
    return inputs.exit_code


def _load_bundle(arguments: argparse.Namespace) -> Bundle:
    if arguments.queue and arguments.model is None:
        return run_with_kafka(fetch_serving_bundle(build_stream_settings(arguments)))
    return load_bundle(arguments.model or "en")


def _select_from_queue(
    queue: Iterable[tuple[Note, QueuedNote]], schema: Schema, budget: Budget
) -> list[SelectedNote]:
    selections, remaining = [], budget.amount
    for note, queued in queue:
        word_count = len(note.text.split())
        cost = 1 if budget.unit == "notes" else word_count
        if cost <= remaining and schema.accepts_note(note):
            selections.append(
                SelectedNote(
                    note, queued.cluster, queued.coverage, word_count, queued.reason, queued.estimated_f1
                )
            )
            remaining -= cost
    return selections


def _export_selections(
    selections: list[SelectedNote], pipeline: Pipeline, schema: Schema, arguments: argparse.Namespace
) -> None:
    notes = [selection.note for selection in selections]
    results = [result for note in track_progress(notes, "Tagging") for result in pipeline([note])]
    if arguments.audit:
        # Annotators accept suggestions that they would not have marked, which inflates the measured F1.
        results = [msgspec.structs.replace(result, entities=()) for result in results]
    export_suggestions(notes, results, schema, arguments.format, arguments.out)
    print(f"Wrote {len(notes):,} notes to {arguments.out}. {HOW_TO_REVIEW}.", file=sys.stderr)


def _build_output_record(selection: SelectedNote) -> dict[str, object]:
    return {
        "id": selection.note.id,
        "source": selection.note.source,
        "doc_type": selection.note.doc_type,
        "cluster": selection.cluster,
        "coverage": selection.coverage,
        "estimated_f1": selection.estimated_f1,
        "words": selection.word_count,
        "reason": selection.reason,
    }
