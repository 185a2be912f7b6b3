"""Options shared by `embed` and `experiment embeddings`."""

import argparse
from collections.abc import Callable

from chartstream.embeddings.settings import (
    DEFAULT_CLUSTER_COUNT,
    DEFAULT_MIN_COUNT,
    MAX_CLUSTERS,
    MAX_SIZE,
    MAX_WINDOW,
)
from chartstream_cli.options import parse_positive_integer


def build_integer_parser(minimum: int, maximum: int) -> Callable[[str], int]:
    """Build an argparse type that accepts integers from `minimum` to `maximum`, inclusive."""

    def parse_integer(value: str) -> int:
        if not value.isdecimal() or not minimum <= int(value) <= maximum:
            raise argparse.ArgumentTypeError(f"{value!r} is not an integer from {minimum} to {maximum:,}")
        return int(value)

    return parse_integer


parse_vector_size = build_integer_parser(1, MAX_SIZE)
parse_window = build_integer_parser(1, MAX_WINDOW)


def add_vocabulary_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--min-count",
        type=parse_positive_integer,
        default=DEFAULT_MIN_COUNT,
        metavar="N",
        help="exclude words with fewer occurrences (default: %(default)s)",
    )
    parser.add_argument(
        "--clusters",
        type=build_integer_parser(2, MAX_CLUSTERS),
        default=DEFAULT_CLUSTER_COUNT,
        metavar="N",
        help="number of Brown clusters (default: %(default)s)",
    )
