"""Experiments on notes labelled by subject. Heavy imports are deferred to keep `--help` fast."""

import argparse
from pathlib import Path
from statistics import mean

from chartstream.bundles.bundle import load_bundle
from chartstream.concepts.lexicon_files import read_terms
from chartstream.core.errors import ChartstreamError
from chartstream.experiments.subjects import read_subjects
from chartstream.features.bags import build_word_bag
from chartstream.features.extractor import BLOCKS, Bags, FeatureExtractor
from chartstream.text.tokenizer import tokenize
from chartstream_cli.feature_options import add_concept_options, load_concept_matcher
from chartstream_cli.options import add_model_option, parse_positive_integer
from chartstream_cli.tables import print_table


def add_features_arguments(parser: argparse.ArgumentParser) -> None:
    _add_arguments(parser)
    parser.add_argument("--k", type=parse_positive_integer, default=30, metavar="N", help="default: 30")
    add_concept_options(parser)


def run_features(arguments: argparse.Namespace) -> int:
    from chartstream.clustering.batch import extract_bags
    from chartstream.experiments import plots
    from chartstream.experiments.features import FeatureComparison

    arguments.out.mkdir(parents=True, exist_ok=True)
    notes, subjects = read_subjects(arguments.notes, arguments.field)
    bundle, matcher = load_bundle(arguments.model), load_concept_matcher(arguments)
    blocks = tuple(block for block in BLOCKS if matcher or block != "concepts")
    extractor = FeatureExtractor(blocks, bundle.space.vocabulary, matcher)
    bagged = list(extract_bags(notes, extractor, bundle.manifest.language))
    rows = list(FeatureComparison(bagged, subjects, extractor, arguments.k).run(arguments.seeds))
    print_table(("Features", "Purity", "Lowest", "NMI"), rows)
    methods, purities, _, nmis = zip(*rows, strict=True)
    plots.plot_bars(arguments.out / "features.png", methods, {"Purity": purities, "NMI": nmis}, "Agreement")
    return 0


def add_withheld_arguments(parser: argparse.ArgumentParser) -> None:
    _add_arguments(parser)
    vocabulary_options = parser.add_argument_group(
        "fit a new vocabulary, if that of --model may have been fitted on the notes"
    )
    vocabulary_options.add_argument(
        "--literature", type=Path, nargs="+", metavar="F", help="JSON lines with `text`"
    )
    vocabulary_options.add_argument("--lexicon", type=Path, nargs="+", default=(), metavar="F")


def run_withheld_subject(arguments: argparse.Namespace) -> int:
    from chartstream.experiments import plots
    from chartstream.experiments.withheld import withhold_each_subject
    from chartstream.features.vocabulary_fit import collect_lexicon_stems, fit_vocabulary

    if bool(arguments.lexicon) != bool(arguments.literature):
        raise ChartstreamError("--literature and --lexicon must be given together")
    arguments.out.mkdir(parents=True, exist_ok=True)
    notes, subjects = read_subjects(arguments.notes, arguments.field)
    vocabulary = load_bundle(arguments.model).space.vocabulary
    if arguments.literature:
        lexicon = collect_lexicon_stems(term.text for path in arguments.lexicon for term in read_terms(path))
        vocabulary = fit_vocabulary(lexicon, (), read_subjects(arguments.literature, "text")[1], seed=0)
    bags: list[Bags] = [{"words": build_word_bag(tokenize(note.text))} for note in notes]
    rows = list(withhold_each_subject(bags, subjects, vocabulary, arguments.seeds))
    names, sizes, *metrics = zip(*rows, strict=True)
    scores = ("Coverage", "Paper: nearest centre", "Known words")
    header = ("Subject", "Notes", *scores, "Covered", "Others covered")
    print_table(header, [*rows, ("Mean", sum(sizes), *map(mean, metrics))])
    plots.plot_bars(
        arguments.out / "withheld-subject.png", names, dict(zip(scores, metrics, strict=False)), "AUROC"
    )
    return 0


def _add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("notes", type=Path, nargs="+", metavar="NOTES", help="JSON lines")
    parser.add_argument("--field", default="subject", help="the field that holds a note's subject")
    parser.add_argument("--seeds", type=parse_positive_integer, default=5, metavar="N", help="default: 5")
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="output directory for the plot"
    )
    add_model_option(parser)
