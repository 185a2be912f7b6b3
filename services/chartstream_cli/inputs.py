"""Input options and note iteration for files, directories and standard input."""

import argparse
import io
import os
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import get_args

from chartstream.core.errors import ChartstreamError
from chartstream.readers.base import DEFAULT_OPTIONS, DateOrder, IgnoredMessage, ParseWarning, ReadOptions
from chartstream.readers.decoding import BUFFER_BYTES
from chartstream.readers.dispatch import read_file
from chartstream.readers.revision_tracker import RevisionTracker
from chartstream.records.notes import Note
from chartstream.records.revisions import MonotonicClock

STANDARD_INPUT = Path("-")

# Auxiliary files created by operating systems, Office and annotation tools.
_IGNORED_PREFIXES = (".", "~$", "__macosx", "thumbs.db", "desktop.ini", "_success")
_IGNORED_SUFFIXES = (".ann", ".conf", ".knowtator.xml")


def add_input_options(parser: argparse.ArgumentParser, *, required: bool = True) -> None:
    parser.add_argument(
        "inputs",
        nargs="+" if required else "*",
        type=Path,
        metavar="INPUT",
        help="JSON, CSV, XLSX, Parquet, HL7, FHIR, CDA, text, HTML, RTF, PDF, DOCX; a directory; - for stdin",
    )
    group = parser.add_argument_group("reading the inputs")
    group.add_argument("--source", metavar="NAME", help="default source for notes without one")
    group.add_argument("--text-column", metavar="NAME", help="the column or key that contains the text")
    group.add_argument("--id-column", metavar="NAME", help="the column or key that contains the id")
    group.add_argument("--date-order", choices=get_args(DateOrder), help="order of a date such as 01/02/2024")
    group.add_argument(
        "--time-zone",
        default=DEFAULT_OPTIONS.time_zone,
        metavar="NAME",
        help="zone of times without one, such as America/Chicago (default: %(default)s)",
    )
    group.add_argument(
        "--encoding",
        default=DEFAULT_OPTIONS.encoding,
        metavar="NAME",
        help="encoding of files that declare none, such as windows-1252 (default: %(default)s)",
    )


def validate_output_path(path: Path, inputs: Iterable[Path]) -> None:
    """Raise `ChartstreamError` if `path` is within `inputs` or its parent directory does not exist."""
    if any(path.resolve().is_relative_to(input_path.resolve()) for input_path in inputs):
        raise ChartstreamError(f"{path} is one of the inputs, or is inside one. Choose another output path.")
    if not path.parent.is_dir():
        raise ChartstreamError(f"{path.parent}: no such directory")


class Inputs:
    """Streams the notes of a command's inputs. Parse failures and warnings are reported on stderr."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        self._paths: list[Path] = arguments.inputs
        self._create_metadata = partial(MonotonicClock().create_metadata, arguments.source)
        self._options = ReadOptions(
            encoding=arguments.encoding,
            text_column=arguments.text_column,
            id_column=arguments.id_column,
            date_order=arguments.date_order,
            time_zone=arguments.time_zone,
            given_entities=getattr(arguments, "given_entities", False),
        )
        self._tracker = RevisionTracker()
        self.failure_count = 0
        self.warning_counts: Counter[str] = Counter()
        self._first_warnings: dict[str, str] = {}
        for path in self._paths:
            if path != STANDARD_INPUT and not path.exists():
                raise ChartstreamError(f"{path}: no such file or directory")

    @property
    def exit_code(self) -> int:
        return 1 if self.failure_count else 0

    def __iter__(self) -> Iterator[Note]:
        # Name each file relative to the inputs' common directory, so that names are unique.
        absolute_paths = [
            Path(os.path.normpath(path.absolute())) for path in self._paths if path != STANDARD_INPUT
        ]
        root = os.path.commonpath(
            [path if path.is_dir() else path.parent for path in absolute_paths] or [Path()]
        )
        for path in self._paths:
            yield from self._read_path(path, root)
        for reason, message in self._first_warnings.items():
            repeat_count = self.warning_counts[reason] - 1
            print(message + (f" (and {repeat_count:,} more)" if repeat_count else ""), file=sys.stderr)

    def _read_path(self, path: Path, root: str) -> Iterator[Note]:
        try:
            if path == STANDARD_INPUT:
                yield from self._read_file(path, "")
            elif path.is_dir():
                for child in sorted(filter(_is_note_path, path.iterdir())):
                    yield from self._read_path(child, root)
            else:
                name = os.fsencode(Path(os.path.relpath(path, root)).as_posix())
                yield from self._read_file(path, name.decode("utf-8", "backslashreplace"))
        except OSError as error:
            self._report_failure(str(path), error.strerror or "cannot read the file")

    def _read_file(self, path: Path, name: str) -> Iterator[Note]:
        skipped: Counter[str] = Counter()
        has_records = False
        file: io.BufferedReader = io.BufferedReader(io.FileIO(path if name else os.dup(0)), BUFFER_BYTES)
        with file:
            outcomes = read_file(file, name, self._create_metadata, self._options)
            for line, outcome in self._tracker.track_outcomes(outcomes):
                has_records = has_records or not isinstance(outcome, IgnoredMessage)
                if isinstance(outcome, Note):
                    yield outcome
                elif isinstance(outcome, IgnoredMessage):
                    skipped[outcome.detail] += 1
                elif isinstance(outcome, ParseWarning):
                    self._count_warning(_format_location(path, line), outcome)
                else:
                    self._report_failure(_format_location(path, line), outcome.detail)
        for detail, count in skipped.items():
            print(f"{path}: skipped {count:,} × {detail}", file=sys.stderr)
        if not (has_records or skipped):
            print(f"{path}: the file contains no notes", file=sys.stderr)

    def _count_warning(self, location: str, warning: ParseWarning) -> None:
        self.warning_counts[warning.reason] += 1
        self._first_warnings.setdefault(warning.reason, f"{location}: warning: {warning.detail}")

    def _report_failure(self, location: str, detail: str) -> None:
        self.failure_count += 1
        print(f"{location}: {detail}", file=sys.stderr)


def _format_location(path: Path, line: int | None) -> str:
    return f"{path}:{line}" if line else str(path)


def _is_note_path(path: Path) -> bool:
    name = path.name.lower()
    return not (name.startswith(_IGNORED_PREFIXES) or name.endswith(_IGNORED_SUFFIXES))
