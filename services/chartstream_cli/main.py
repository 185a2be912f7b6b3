"""Finds the command that was asked for and imports only that one, so that `--help` is instant."""

import argparse
import errno
import importlib
import os
import signal
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from chartstream.core.errors import ChartstreamError, ChartstreamWarning, redact_tracebacks

COMMANDS = {
    "run": "Tag, cluster and score notes in one process, with no broker",
    "up": "Start local Apache Kafka and every service",
    "serve": "Run one service, configured by CHARTSTREAM_* variables",
    "send": "Publish notes to the stream",
    "tail": "Print the stream's results",
    "train": "Make a bundle from annotated notes",
    "evaluate": "Score a bundle against annotated notes",
    "calibrate": "Refit a bundle's estimated F1 to a site's annotated notes",
    "cluster": "Fit a feature space and clusters to notes",
    "sample": "Select the notes to annotate next",
    "deidentify": "Remove identifiers from notes",
    "agree": "Measure agreement between two annotated sets",
    "consensus": "Merge two annotated sets",
    "yield": "Count concepts per note, to show where annotation pays",
    "promote": "Switch the stream to a better bundle, or back",
    "dead-letters": "List or replay the records that could not be handled",
    "embed": "Learn word vectors or Brown clusters from unlabelled notes",
    "experiment": "Repeat an experiment from the papers that we implement",
}

TRAINING_PACKAGES = {"onnx", "torch", "transformers"}


def main(argv: Sequence[str] | None = None) -> int:
    redact_tracebacks()
    # Our matrices are small and we scale by processes, so NumPy's threads would only spin and compete.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        arguments = parse_arguments(sys.argv[1:] if argv is None else argv)
        with _configure_process(arguments.command):
            exit_code: int = arguments.run(arguments)
        sys.stdout.flush()
    except ChartstreamError as error:
        return _report_failure(str(error))
    except BrokenPipeError:
        # The reader left, as `head` does. Without this Python fails again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            return _report_failure("the disk is full: free some space, or write elsewhere (see also TMPDIR)")
        if error.filename is None:
            raise
        return _report_failure(f"{error.filename}: {error.strerror}")
    except ModuleNotFoundError as error:
        if error.name not in TRAINING_PACKAGES:
            raise
        return _report_failure(
            f"this needs {error.name}. In the project's directory, run: pip install '.[train]'"
        )
    except KeyboardInterrupt:
        return 130
    return exit_code


@contextmanager
def _configure_process(command: str) -> Iterator[None]:
    """Make new files private, let SIGTERM run cleanup code, and print warnings as one line."""
    with ExitStack() as stack:
        # These write only to the bundle store, which workers may read as another user.
        if command not in ("promote", "serve"):
            stack.callback(os.umask, os.umask(0o077))
        previous_handler = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        stack.callback(signal.signal, signal.SIGTERM, previous_handler)
        stack.enter_context(warnings.catch_warnings())
        warnings.showwarning = _print_warning
        yield


def _print_warning(message: Warning | str, category: type[Warning], *_: object, **__: object) -> None:
    # Another library's message may quote a note.
    text = message if category is ChartstreamWarning else f"{category.__name__} (message withheld)"
    print(f"chartstream: warning: {text}", file=sys.stderr)


def parse_arguments(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="chartstream",
        description="Tag clinical notes, measure the tagger's coverage, and select notes to annotate.",
        suggest_on_error=True,
    )
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary}.")
        if name in argv[:1]:
            module = importlib.import_module(f"chartstream_cli.commands.{name.replace('-', '_')}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser.parse_args(argv)


def _report_failure(message: str) -> int:
    print(f"chartstream: {message}", file=sys.stderr)
    return 2
