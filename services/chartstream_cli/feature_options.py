"""Options that `cluster` and `experiment` share."""

import argparse
from pathlib import Path

from chartstream.concepts.lexicon_files import read_terms
from chartstream.concepts.matcher import build_concept_matcher
from chartstream.text.phrase_matcher import PhraseMatcher


def add_seed_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--seed", type=_parse_seed, default=0, metavar="N", help="the same seed gives the same result"
    )


def add_concept_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--lexicon", type=Path, nargs="+", action="extend", metavar="F", help="terms for the concepts block"
    )
    parser.add_argument(
        "--classes",
        type=lambda names: [name.strip() for name in names.split(",")],
        default=(),
        metavar="CLASS,...",
        help="use only these classes of the lexicon",
    )


def load_concept_matcher(arguments: argparse.Namespace) -> PhraseMatcher | None:
    if not arguments.lexicon:
        return None
    return build_concept_matcher(
        (term for path in arguments.lexicon for term in read_terms(path)), arguments.classes
    )


def _parse_seed(value: str) -> int:
    if not value.isdecimal() or int(value) >= 2**32:
        raise argparse.ArgumentTypeError(f"{value!r} is not an integer from 0 to {2**32 - 1}")
    return int(value)
