"""Output options, and selection of the writer and destination."""

import argparse
import gzip
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import BinaryIO, cast

import msgspec

from chartstream.core.errors import ChartstreamError
from chartstream.core.files import PendingFile, open_pending
from chartstream.records.results import Result
from chartstream.writers.csv import write_csv
from chartstream.writers.fhir import write_fhir
from chartstream.writers.latest_revision import LatestResults
from chartstream.writers.omop import write_omop
from chartstream_cli.inputs import validate_output_path


def _write_json_lines(results: Iterable[Result], file: BinaryIO) -> None:
    file.writelines(msgspec.json.encode(result) + b"\n" for result in results)
    file.flush()


def _write_parquet(results: Iterable[Result], file: BinaryIO) -> None:
    from chartstream.writers.arrow import write_parquet  # Only this format needs pyarrow.

    write_parquet(results, file)


WRITERS: dict[str, Callable[[Iterable[Result], BinaryIO], None]] = {
    "jsonl": _write_json_lines,
    "csv": write_csv,
    "parquet": _write_parquet,
    "omop": write_omop,
    "omop-bigint": partial(write_omop, id_bits=64),
    "fhir": write_fhir,
}


def add_output_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--format",
        type=str.lower,
        choices=WRITERS,
        help="jsonl has every revision; the others have each note's latest, and are written at the end "
        "(default: jsonl, or csv or parquet if --out ends so)",
    )
    parser.add_argument("--out", type=Path, metavar="FILE", help="write here instead of to standard output")


@contextmanager
def open_output(
    arguments: argparse.Namespace,
    *,
    latest: bool = False,
    is_unbounded: bool = False,
    has_failures: Callable[[], bool] = lambda: False,
) -> Iterator[Callable[[Sequence[Result]], None]]:
    """Yield a function that writes one batch of results. `--out` is replaced only if the block succeeds.

    Only JSON Lines can represent superseded revisions, so other formats are buffered and written at the end,
    with each note's highest revision.

    Args:
        arguments: The parsed output options.
        latest: Whether to buffer JSON Lines too.
        is_unbounded: Whether the input has no end. Ctrl-C then counts as success, and streamed JSON Lines
            replace `--out` at the first result.
        has_failures: Whether some input was unreadable. If there is also no result, `--out` is kept.
    """
    name = _resolve_format(arguments)
    is_streamed, result_count = name == "jsonl" and not latest, 0
    with (
        _open_destination(arguments) as destination,
        closing(LatestResults()) as buffer,
        ExitStack() as stack,
    ):
        file = destination.file
        if destination.path.suffix.lower() == ".gz":
            file = cast(BinaryIO, stack.enter_context(gzip.GzipFile("", "wb", 6, file)))

        def write_results(results: Sequence[Result]) -> None:
            nonlocal result_count
            result_count += len(results)
            if not is_streamed:
                buffer.add_results(results)
                return
            _write_json_lines(results, file)
            if is_unbounded and results:
                destination.commit()

        def finish_output() -> None:
            if not is_streamed:
                WRITERS[name](buffer, file)
            stack.close()
            if result_count or not has_failures():
                destination.commit()
            # Two inputs with overlapping ids would otherwise lose results silently.
            if not latest and (count := buffer.superseded_count):
                print(f"Omitted {count:,} superseded result(s) with the same source and id", file=sys.stderr)

        try:
            yield write_results
        except BaseException as error:
            # An interrupt, a signal or a cancelled task, as opposed to a failure.
            if is_unbounded and not isinstance(error, Exception):
                finish_output()
            raise
        finish_output()


def _resolve_format(arguments: argparse.Namespace) -> str:
    name = arguments.out.name.lower().removesuffix(".gz") if arguments.out else ""
    implied = Path(name).suffix.removeprefix(".")
    return arguments.format or (implied if implied in WRITERS else "jsonl")


def _open_destination(arguments: argparse.Namespace) -> AbstractContextManager[PendingFile]:
    path: Path | None = arguments.out
    if path is None or path == Path("-"):
        if _resolve_format(arguments) == "parquet" and sys.stdout.isatty():
            raise ChartstreamError("Cannot write Parquet to a terminal. Specify a file with --out.")
        return nullcontext(PendingFile(sys.stdout.buffer, Path("-"), None))
    validate_output_path(path, getattr(arguments, "inputs", ()))
    return open_pending(path)
