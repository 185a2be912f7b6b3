"""Write each input note as one JSON line, without its identifiers."""

import argparse
import gzip
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO, cast

import msgspec

from chartstream.core.files import open_atomic
from chartstream.core.progress import track_progress
from chartstream_cli.deid_options import add_deid_options, create_deidentifier
from chartstream_cli.inputs import Inputs, add_input_options, validate_output_path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input_options(parser)
    add_deid_options(parser, is_optional=False)
    parser.add_argument("--out", type=Path, metavar="FILE", help="write here instead of to standard output")


def run(arguments: argparse.Namespace) -> int:
    inputs, deidentifier = Inputs(arguments), create_deidentifier(arguments)
    assert deidentifier is not None
    failure_count = 0
    with _open_destination(arguments) as file:
        for number, note in enumerate(track_progress(inputs, "De-identifying"), start=1):
            try:
                line = msgspec.json.encode(deidentifier.deidentify_note(note))
            except Exception as error:
                # The error's message may quote the note.
                print(
                    f"note {number:,} was omitted: {type(error).__name__} in de-identification",
                    file=sys.stderr,
                )
                failure_count += 1
            else:
                file.write(line + b"\n")
                file.flush()
    return 1 if failure_count else inputs.exit_code


@contextmanager
def _open_destination(arguments: argparse.Namespace) -> Iterator[BinaryIO]:
    path: Path | None = arguments.out
    if path is None or path == Path("-"):
        yield sys.stdout.buffer
        return
    validate_output_path(path, arguments.inputs)
    with ExitStack() as stack:
        file = stack.enter_context(open_atomic(path))
        if path.suffix.lower() == ".gz":
            file = cast(BinaryIO, stack.enter_context(gzip.GzipFile("", "wb", 6, file)))
        yield file
