"""`chartstream embed`: train word vectors or Brown clusters for a recipe's `[tables]`."""

import argparse
import os
import sys
from pathlib import Path

from chartstream.core.errors import ChartstreamError
from chartstream.core.progress import track_progress
from chartstream.embeddings.settings import DEFAULT_EPOCHS, DEFAULT_GLOVE_EPOCHS, METHODS, Settings
from chartstream_cli.embedding_options import (
    add_vocabulary_options,
    build_integer_parser,
    parse_vector_size,
    parse_window,
)
from chartstream_cli.inputs import Inputs, add_input_options
from chartstream_cli.options import parse_positive_integer

BROWN = "brown"


def _parse_fraction(value: str) -> float:
    try:
        if 0 < float(value) < 1:
            return float(value)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{value!r} is not a number between 0 and 1")


_SETTINGS = {
    "size": (parse_vector_size, "vector dimensions"),
    "window": (parse_window, "words of context on each side"),
    "epochs": (
        parse_positive_integer,
        f"passes over the text (default: {DEFAULT_EPOCHS}, or {DEFAULT_GLOVE_EPOCHS} for glove)",
    ),
    "learning_rate": (_parse_fraction, "initial learning rate"),
    "sample": (_parse_fraction, "subsample words above this relative frequency"),
    "seed": (build_integer_parser(0, 2**32 - 1), "random seed"),
    "workers": (build_integer_parser(1, 256), "threads; only 1 is deterministic"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input_options(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="gzipped if it ends in .gz")
    parser.add_argument(
        "--method",
        type=str.lower,
        choices=(*METHODS, BROWN),
        default=Settings.method,
        help="(default: %(default)s)",
    )
    add_vocabulary_options(parser)
    vectors = parser.add_argument_group("for vectors")
    for name, (parse, description) in _SETTINGS.items():
        default = getattr(Settings, name)
        text = description if default is None else f"{description} (default: {default})"
        vectors.add_argument(
            f"--{name.replace('_', '-')}", type=parse, default=default, metavar="N", help=text
        )


def run(arguments: argparse.Namespace) -> int:
    from chartstream.embeddings.brown_training import train_brown_clusters
    from chartstream.embeddings.corpus import Corpus
    from chartstream.embeddings.train import train_vectors

    inputs = Inputs(arguments)
    _prepare_output_path(arguments.out, arguments.inputs)
    texts = (note.text for note in track_progress(inputs, "Reading notes") if note.status == "active")
    corpus = Corpus.from_texts(texts, arguments.min_count)
    if arguments.method == BROWN:
        train_brown_clusters(corpus, arguments.clusters).write(arguments.out)
    else:
        settings = Settings(arguments.method, **{name: getattr(arguments, name) for name in _SETTINGS})
        train_vectors(corpus, settings).write(arguments.out)
    print(
        f"{arguments.out}: {len(corpus.words):,} words, from {corpus.counts.sum():,} tokens", file=sys.stderr
    )
    return inputs.exit_code


def _prepare_output_path(output_path: Path, inputs: list[Path]) -> None:
    """Create the parent directory, and fail before training if `output_path` cannot be written."""
    if output_path.exists() and not output_path.is_file():
        raise ChartstreamError(f"{output_path}: --out must name a regular file")
    if output_path.resolve() in {path.resolve() for path in inputs}:
        raise ChartstreamError(f"{output_path}: --out would overwrite an input")
    output_path.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(output_path.parent, os.W_OK):
        raise ChartstreamError(f"{output_path.parent}: the directory of --out is not writable")
