"""Options that several commands share."""

import argparse


def parse_positive_integer(value: str) -> int:
    if not value.isdecimal() or int(value) == 0:
        raise argparse.ArgumentTypeError(f"{value!r} is not a positive integer")
    return int(value)


def add_model_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model", default="en", metavar="NAME_OR_DIR", help="a shipped bundle or a directory (default: en)"
    )


def add_lexicon_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--lexicon",
        action="append",
        default=[],
        metavar="FILE_OR_DIR",
        help="also link to this vocabulary: a table, OBO, UMLS, RxNorm, LOINC or OMOP; may be repeated",
    )
