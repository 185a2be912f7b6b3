"""The whole job with no broker."""

import argparse
import gc
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from chartstream.bundles.bundle import Bundle
from chartstream.core.files import open_atomic
from chartstream.core.progress import track_progress
from chartstream.monitoring.overview import Overview
from chartstream.pipeline.pipeline import load
from chartstream.records.batches import MAX_BATCH_NOTES, iter_batches
from chartstream.records.results import Result
from chartstream.workers import tag_batches
from chartstream_cli.deid_options import add_deid_options, create_deidentifier
from chartstream_cli.inputs import STANDARD_INPUT, Inputs, add_input_options, validate_output_path
from chartstream_cli.options import add_lexicon_option, add_model_option, parse_positive_integer
from chartstream_cli.outputs import add_output_options, open_output

if TYPE_CHECKING:
    from chartstream.monitoring.monitor import Monitor

_PREVIEW_NOTE_COUNT = 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input_options(parser)
    add_model_option(parser)
    parser.add_argument(
        "--workers", type=parse_positive_integer, default=1, metavar="N", help="processes (default: 1)"
    )
    parser.add_argument("--with-text", action="store_true", help="add each note's text to its result")
    parser.add_argument(
        "--given-entities", action="store_true", help="add context to the input's spans, and tag no new ones"
    )
    add_lexicon_option(parser)
    parser.add_argument("--rules", metavar="DIR", help="a site's own cues, headings and terms")
    parser.add_argument("--schema", metavar="FILE", help="limit notes and entities to a use case")
    parser.add_argument(
        "--target-f1",
        type=float,
        metavar="F1",
        help="the minimum estimated F1 of a covered note (default: the bundle's)",
    )
    parser.add_argument("--report", type=Path, metavar="FILE.html", help="also write the coverage page")
    parser.add_argument(
        "--pretty",
        action="store_true",
        help="show the first notes highlighted, and a coverage table (the default on a terminal)",
    )
    add_output_options(parser)
    add_deid_options(parser)


def run(arguments: argparse.Namespace) -> int:
    inputs, deidentifier = Inputs(arguments), create_deidentifier(arguments)
    if arguments.report:
        validate_output_path(arguments.report, arguments.inputs)
    pretty = not (arguments.format or arguments.out) and (arguments.pretty or sys.stdout.isatty())
    pipeline = load(
        arguments.model,
        lexicon=arguments.lexicon,
        rules=arguments.rules,
        schema=arguments.schema,
        with_text=arguments.with_text or pretty,
        given_entities=arguments.given_entities,
        target_f1=arguments.target_f1,
    )
    monitor = _create_monitor(pipeline.bundle, arguments.target_f1) if pretty or arguments.report else None
    gc.freeze()  # All that is loaded by now lives to the end, and need not be searched for garbage.
    # A pipe may trickle, and a note should not wait for those behind it.
    size = 1 if STANDARD_INPUT in arguments.inputs and not sys.stdin.seekable() else MAX_BATCH_NOTES
    batches = iter_batches(track_progress(inputs, "Tagging"), size)
    preview: list[Result] = []

    def collect_preview(results: Sequence[Result]) -> None:
        preview.extend(results[: _PREVIEW_NOTE_COUNT - len(preview)])

    output = open_output(arguments, has_failures=lambda: inputs.failure_count > 0)
    with nullcontext(collect_preview) if pretty else output as write:
        for batch in tag_batches(
            pipeline,
            batches,
            workers=arguments.workers,
            observe=monitor is not None,
            deidentifier=deidentifier,
        ):
            write(batch.results)
            if monitor:
                monitor.observe(batch.observations)
    if monitor:
        _present_overview(monitor.overview(), preview if pretty else None, arguments.report)
    return inputs.exit_code


# What follows imports on use: scikit-learn, river and rich would double a plain run's start.


def _create_monitor(bundle: Bundle, target_f1: float | None) -> Monitor:
    from chartstream.monitoring.monitor import Monitor

    return Monitor(bundle, target_f1=target_f1)


def _present_overview(overview: Overview, preview: list[Result] | None, report: Path | None) -> None:
    if preview is not None:
        from chartstream_cli.terminal import print_results

        print_results(preview, overview)
    if report:
        from chartstream.dashboard import render_report

        with open_atomic(report) as file:
            file.write(render_report(overview).encode())
        print(f"The coverage page is {report.resolve().as_uri()}", file=sys.stderr)
