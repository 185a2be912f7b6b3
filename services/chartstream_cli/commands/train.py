import argparse
import re
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from chartstream.annotation.reading import read_annotated
from chartstream.bundles.bundle import list_shipped_bundles, load_bundle
from chartstream.core.errors import ChartstreamError
from chartstream.evaluation.label_map import LabelMap, collect_labels
from chartstream.training.config import FINE_TUNING_SCHEDULE, TRANSFER_SCHEDULE, Corpus, Recipe, read_recipe
from chartstream_cli.embedding_options import build_integer_parser
from chartstream_cli.label_options import add_label_options, build_label_map
from chartstream_cli.options import parse_positive_integer

if TYPE_CHECKING:
    from chartstream.bundles.manifest import Manifest
    from chartstream.training.bundle_builder import TrainingReport

_CORPUS_OPTIONS = {
    "--train": "to train on",
    "--dev": "to score, tune and calibrate on (default: a tenth of --train, held out)",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    for option, purpose in _CORPUS_OPTIONS.items():
        parser.add_argument(
            option, type=Path, nargs="+", action="extend", metavar="F", help=f"annotated notes {purpose}"
        )
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="output directory for the bundle"
    )
    parser.add_argument(
        "--from", dest="base", metavar="BUNDLE", help="fine-tune this bundle, keeping its labels"
    )
    add_label_options(parser)
    parser.add_argument(
        "--language",
        type=str.lower,
        metavar="CODE",
        help="the notes' language (default: detected from the notes)",
    )
    parser.add_argument(
        "--epochs", type=parse_positive_integer, help="default: chosen from the training set size"
    )
    parser.add_argument("--seed", type=build_integer_parser(0, 2**32 - 1), metavar="N", help="(default: 0)")
    parser.add_argument(
        "--recipe", type=Path, metavar="FILE.toml", help="the model's layers, data and schedule"
    )
    parser.add_argument(
        "--keep-tagger",
        action="store_true",
        help="skip training: rebuild the other parts of the bundle in --out from its recipe",
    )


def run(arguments: argparse.Namespace) -> int:
    recipe = _build_recipe(arguments)
    # Deferred import, so that --help and option errors do not require torch.
    from chartstream.training import bundle_builder

    if arguments.keep_tagger:
        _print_scores(bundle_builder.rebuild_bundle(recipe, arguments.out), arguments.out)
        return 0
    base = load_bundle(arguments.base) if arguments.base else None
    if base is None and arguments.recipe is None and list_shipped_bundles():
        language = recipe.language or bundle_builder.infer_language(read_annotated(arguments.train))
        recipe = replace(recipe, start=language if language in list_shipped_bundles() else None)
    report = bundle_builder.train_bundle(recipe, arguments.out, base)
    if not recipe.dev:
        print(
            f"Held out {len(report.splits.dev)} development notes; trained on {len(report.splits.annotated)}."
        )
    _print_scores(report.manifest, arguments.out)
    if base is not None:
        _print_corrections(report)
    return 0


def _print_scores(manifest: Manifest, output_directory: Path) -> None:
    print(f"Wrote {manifest.model} to {output_directory}, with the labels {', '.join(manifest.labels)}.")
    for source, metrics in manifest.scores["dev"].items():
        summary = "precision {precision:.3f}, recall {recall:.3f}, F1 {f1:.3f}".format_map(metrics)
        print(f"Development notes (source {source}), exact spans: {summary}")


def _print_corrections(report: TrainingReport) -> None:
    learned_count = len(report.corrections) - len(report.unlearned_corrections)
    print(f"Learned {learned_count} of {len(report.corrections)} corrections in the training notes.")
    for correction in report.unlearned_corrections:
        note = report.splits.annotated[correction.note_index]
        outcome = "is still tagged" if correction.is_removal else "is still not tagged"
        mention = note.text[correction.start : correction.end]
        print(f"Not learned: note {note.id!r}: {mention!r} {outcome} {correction.label}")


def _build_recipe(arguments: argparse.Namespace) -> Recipe:
    """Read `--recipe` or create the default recipe, then apply the command-line overrides."""
    if arguments.keep_tagger and (arguments.base or not arguments.recipe):
        raise ChartstreamError(
            "--keep-tagger requires the bundle's --recipe and cannot be combined with --from"
        )
    if (arguments.map or arguments.labels) and not (arguments.train or arguments.dev):
        raise ChartstreamError("--map and --labels apply to --train and --dev. In a recipe, use `labels`")
    if arguments.recipe:
        recipe = read_recipe(arguments.recipe)
    else:
        name = re.sub(r"[^\w.-]+|^\W+", "_", arguments.out.resolve().name) or "_"
        recipe = Recipe(name=name, schedule=FINE_TUNING_SCHEDULE if arguments.base else TRANSFER_SCHEDULE)
    if arguments.train:
        recipe = replace(
            recipe, train=(_build_corpus(arguments.train, build_label_map(arguments), validate=True),)
        )
    if arguments.dev:
        recipe = replace(
            recipe, dev=(_build_corpus(arguments.dev, build_label_map(arguments), validate=False),)
        )
    if not recipe.train:
        raise ChartstreamError("pass --train, or a --recipe with [[train]]")
    overrides = {
        name: value for name in ("epochs", "seed") if (value := getattr(arguments, name)) is not None
    }
    schedule = replace(recipe.schedule, **overrides)
    return replace(recipe, language=arguments.language or recipe.language, schedule=schedule)


def _build_corpus(files: list[Path], labels: LabelMap, *, validate: bool) -> Corpus:
    if labels == LabelMap():
        return Corpus(tuple(files))
    present = collect_labels(read_annotated(files))
    if validate:
        labels.validate_labels(present)
    renames = {old: labels.map_label(old) for old in present}
    return Corpus(
        tuple(files), labels={old: new for old, new in renames.items() if labels.includes_label(new)}
    )
