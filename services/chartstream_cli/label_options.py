"""The `--map` and `--labels` options, which map a corpus's labels to a bundle's."""

import argparse

from chartstream.evaluation.label_map import LabelMap


def add_label_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--map",
        type=_parse_renames,
        action="extend",
        default=[],
        metavar="OLD=NEW,...",
        help="rename the annotations' labels; '*=NEW' renames all the others",
    )
    parser.add_argument(
        "--labels",
        type=_parse_names,
        action="extend",
        metavar="LABEL,...",
        help="use only these, after --map",
    )


def build_label_map(arguments: argparse.Namespace) -> LabelMap:
    return LabelMap(dict(arguments.map), arguments.labels and frozenset(arguments.labels))


def _parse_names(value: str) -> list[str]:
    return [name.strip() for name in value.split(",")]


def _parse_renames(value: str) -> list[tuple[str, str]]:
    parts = [rename.partition("=") for rename in _parse_names(value)]
    if not all(old and new for old, _, new in parts):
        raise argparse.ArgumentTypeError(f"{value!r} must be OLD=NEW pairs, such as Sign_symptom=symptom")
    return [(old.strip(), new.strip()) for old, _, new in parts]
