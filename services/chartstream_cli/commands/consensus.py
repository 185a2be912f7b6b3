import argparse

from chartstream.annotation.alignment import align_notes
from chartstream.annotation.consensus import build_consensus
from chartstream.annotation.formats.json_lines import to_json_fields
from chartstream.annotation.reading import read_annotated
from chartstream.evaluation.label_map import collect_labels
from chartstream_cli.label_options import add_label_options, build_label_map
from chartstream_cli.tables import print_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("senior", metavar="A", help="the senior annotator's notes: a file or a directory")
    parser.add_argument("junior", metavar="B", help="the junior annotator's notes")
    add_label_options(parser)


def run(arguments: argparse.Namespace) -> int:
    label_map = build_label_map(arguments)
    senior, junior = read_annotated([arguments.senior]), read_annotated([arguments.junior])
    label_map.validate_labels(collect_labels([*senior, *junior]))
    for note in build_consensus(align_notes(label_map.map_notes(senior), label_map.map_notes(junior))):
        print_json(to_json_fields(note))
    return 0
