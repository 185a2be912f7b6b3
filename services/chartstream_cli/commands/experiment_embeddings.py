"""`chartstream experiment embeddings`: which word representations help the tagger."""

import argparse
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from chartstream.annotation.reading import read_annotated
from chartstream.core.errors import ChartstreamError
from chartstream.embeddings.settings import METHODS
from chartstream.evaluation.label_map import collect_labels
from chartstream.experiments.embeddings_grid import Characters, Grid, Layer
from chartstream.records.notes import Note
from chartstream_cli.embedding_options import add_vocabulary_options, parse_vector_size, parse_window
from chartstream_cli.inputs import Inputs, add_input_options
from chartstream_cli.label_options import add_label_options, build_label_map
from chartstream_cli.options import parse_positive_integer

if TYPE_CHECKING:
    from chartstream.training.config import Recipe


def add_arguments(parser: argparse.ArgumentParser) -> None:
    for name, purpose in (("train", "train on"), ("dev", "score on")):
        parser.add_argument(
            f"--{name}",
            type=Path,
            nargs="+",
            required=True,
            metavar="F",
            help=f"annotated notes to {purpose}",
        )
    add_label_options(parser)
    parser.add_argument(
        "--corpus",
        type=_parse_named_path,
        action="append",
        required=True,
        metavar="NAME=INPUT",
        help="unlabelled text; repeat it for another corpus, or to add to one",
    )
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="output directory; reuse it to resume"
    )
    parser.add_argument("--epochs", type=parse_positive_integer, metavar="N", help="for each tagger")
    parser.add_argument(
        "--seeds", type=parse_positive_integer, default=1, metavar="N", help="taggers for each setup"
    )
    add_vocabulary_options(parser)

    grid = parser.add_argument_group(
        "the grid", "The first corpus and the first of each list form the baseline."
    )
    grid.add_argument("--methods", nargs="+", choices=METHODS, default=Grid.methods)
    grid.add_argument("--sizes", nargs="+", type=parse_vector_size, default=Grid.sizes, metavar="N")
    grid.add_argument("--windows", nargs="+", type=parse_window, default=Grid.windows, metavar="N")
    grid.add_argument("--characters", nargs="+", choices=get_args(Characters), default=Grid.characters)
    grid.add_argument("--one-at-a-time", action="store_true", help="change only one factor from the baseline")
    grid.add_argument("--lexicon", type=Path, nargs="+", default=(), metavar="F", help="try lexicon tags too")
    grid.add_argument(
        "--pos-tagger",
        type=shlex.split,
        metavar="COMMAND",
        help="try parts of speech too; it reads lines of space-separated tokens, and prints their tags",
    )


def run(arguments: argparse.Namespace) -> int:
    from chartstream.embeddings.corpus import Corpus
    from chartstream.embeddings.vectors import WordVectors
    from chartstream.experiments.embeddings import Study, iter_unlabelled_texts
    from chartstream.experiments.embeddings_report import (
        format_coverage_table,
        format_score_table,
        plot_common_words,
    )
    from chartstream.experiments.embeddings_tags import ExternalPosTagger

    train, dev = read_annotated(arguments.train), read_annotated(arguments.dev)
    recipe, inputs = _build_recipe(arguments, train, dev), _group_inputs_by_corpus(arguments)
    texts = [note.text for note in train + dev]
    study = Study(
        output_directory=arguments.out,
        recipe=recipe,
        parts_of_speech=ExternalPosTagger(arguments.pos_tagger, texts) if arguments.pos_tagger else None,
        corpora={
            name: Corpus.from_texts(iter_unlabelled_texts(notes, train + dev), arguments.min_count)
            for name, notes in inputs.items()
        },
        cluster_count=arguments.clusters,
    )
    print(
        format_coverage_table(study.corpora, Corpus.from_texts(texts[: len(train)], 1)),
        end="\n\n",
        flush=True,
    )

    grid = _build_grid(arguments, list(inputs))
    jobs = [(setup, seed) for seed in range(arguments.seeds) for setup in grid.list_setups()]
    runs = []
    for number, (setup, seed) in enumerate(jobs, 1):
        runs.append(study.run(setup, seed))
        print(f"Tagger {number} of {len(jobs)}: F1 {100 * runs[-1].f1:.1f}", file=sys.stderr)
    print(format_score_table(runs))
    plot_common_words(
        WordVectors.read(study.ensure_vector_files(grid.base_vectors)[0]), arguments.out / "words.png"
    )
    return max(notes.exit_code for notes in inputs.values())


def _parse_named_path(value: str) -> tuple[str, Path]:
    name, _, path = value.partition("=")
    return (name, Path(path)) if name and path else (Path(value).name.partition(".")[0], Path(value))


def _group_inputs_by_corpus(arguments: argparse.Namespace) -> dict[str, Inputs]:
    paths: dict[str, list[str]] = {}
    for name, path in arguments.corpus:
        paths.setdefault(name, []).append(str(path))
    parser = argparse.ArgumentParser()
    add_input_options(parser)
    return {name: Inputs(parser.parse_args(["--", *each])) for name, each in paths.items()}


def _build_recipe(arguments: argparse.Namespace, train: list[Note], dev: list[Note]) -> Recipe:
    """Build a recipe without augmentation, as in the paper, and wider than the served network."""
    from chartstream.ner.config import NetworkConfig
    from chartstream.training.config import Augment, Corpus, Recipe, Schedule, Tables

    labels = build_label_map(arguments)
    labels.validate_labels(collect_labels(train + dev))
    if not collect_labels(labels.map_notes(train)) & collect_labels(labels.map_notes(dev)):
        raise ChartstreamError("--train and --dev have no label in common")

    def build_corpus(files: list[Path], notes: list[Note]) -> tuple[Corpus]:
        renamed = {
            old: labels.renames.get(old, labels.renames.get("*", old)) for old in collect_labels(notes)
        }
        kept = {old: new for old, new in renamed.items() if labels.includes_label(new)}
        return (Corpus(tuple(files), labels=kept, augment=Augment(capitals=0, swaps=0)),)

    return Recipe(
        shape=NetworkConfig(width=96, hidden=128),
        train=build_corpus(arguments.train, train),
        dev=build_corpus(arguments.dev, dev),
        tables=Tables(lexicons=tuple(arguments.lexicon)),
        schedule=Schedule(epochs=arguments.epochs),
    )


def _build_grid(arguments: argparse.Namespace, corpora: list[str]) -> Grid:
    layer_options: dict[Layer, object] = {
        "brown": True,
        "parts of speech": arguments.pos_tagger,
        "lexicon": arguments.lexicon,
    }
    return Grid(
        corpora,
        arguments.methods,
        arguments.sizes,
        arguments.windows,
        arguments.characters,
        [layer for layer, enabled in layer_options.items() if enabled],
        arguments.one_at_a_time,
    )
