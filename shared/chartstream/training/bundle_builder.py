"""Train a tagger and write a complete bundle."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
import torch

from chartstream.bundles.builder import write_calibration, write_coverage_parts
from chartstream.bundles.bundle import Bundle, list_shipped_bundles, load_bundle
from chartstream.bundles.manifest import Manifest, write_manifest
from chartstream.bundles.store import check_replaceable, stage_directory
from chartstream.concepts.lexicon_files import read_terms
from chartstream.core.errors import ChartstreamError
from chartstream.evaluation.label_map import LabelMap, collect_labels
from chartstream.evaluation.metrics import score_entities
from chartstream.ner.genre import GenreClassifier
from chartstream.ner.tagger import Tagger
from chartstream.ner.word_encoder import WordEncoder
from chartstream.ner.word_features import WordTable
from chartstream.records.notes import Note
from chartstream.text.tokenizer import tokenize
from chartstream.text.word_keys import compute_word_keys
from chartstream.training.config import SERVED_HEAD, Corpus, Recipe
from chartstream.training.corrections import Correction, find_corrections
from chartstream.training.datasets import TrainingDataset, build_dataset, read_notes
from chartstream.training.fine_tuning import fine_tune_model
from chartstream.training.genre import fit_genre_classifier
from chartstream.training.model import Model
from chartstream.training.pretraining import pretrain_encoder
from chartstream.training.pseudo_rehearsal import BigramModel
from chartstream.training.splits import Splits, read_splits
from chartstream.training.tables import build_common_words
from chartstream.training.trainer import select_auxiliary_heads, train_model
from chartstream.training.tuning import DevSetEvaluator

TAGGER_DIRECTORY = "tagger"

_LANGUAGE_SAMPLE_SIZE = 200


class TrainingReport(NamedTuple):
    """The outcome of `train_bundle`.

    Attributes:
        splits: The notes. A correction's `note_index` refers to `splits.annotated`.
        corrections: Where the training notes differ from the base bundle's predictions. Empty without a base.
        unlearned_corrections: Those that the new bundle does not apply.
    """

    manifest: Manifest
    splits: Splits
    corrections: list[Correction]
    unlearned_corrections: list[Correction]


def train_bundle(recipe: Recipe, output_directory: Path, base: Bundle | None = None) -> TrainingReport:
    """Train a tagger from `recipe` and write its bundle.

    Args:
        recipe: Architecture, corpora and schedule.
        output_directory: A bundle already there is replaced only after the new one is complete.
        base: If given, fine-tune this bundle and keep its labels.

    Raises:
        ChartstreamError: If the recipe's options conflict, the notes have no entities, the development notes
            overlap the training notes, or `output_directory` contains other files.
    """
    if recipe.shape.parts_of_speech:
        raise ChartstreamError(
            "shape.parts_of_speech must be false in a bundle, because inference has no part-of-speech tags"
        )
    if base and (recipe.pretrain or recipe.teacher):
        raise ChartstreamError(
            "--from cannot be combined with the recipe keys `pretrain` or `teacher`, which overwrite the "
            "base model's weights. Remove them, or set `start` in the recipe instead of --from."
        )
    if recipe.teacher and not any(corpus.annotated for corpus in recipe.train):
        raise ChartstreamError(
            "[teacher] has no annotated corpus to learn from. Add a [[train]] corpus with "
            f'synthetic = false and head = "{SERVED_HEAD}", or remove [teacher].'
        )
    check_replaceable(output_directory)
    torch.manual_seed(recipe.schedule.seed)
    splits = read_splits(recipe)
    corpora, annotated, dev = splits
    corrections = _list_corrections(base.tagger, annotated) if base else []
    initial_bundle = base or (load_bundle(recipe.start) if recipe.start else None)
    language = _resolve_language(recipe, initial_bundle, annotated)
    model = (
        Model.load(initial_bundle.directory / TAGGER_DIRECTORY)
        if initial_bundle
        else Model.from_recipe(recipe)
    )
    if recipe.pretrain:
        pretrain_encoder(
            model.replace_genre_classifier(GenreClassifier.create_default()),
            recipe.pretrain,
            recipe.schedule.seed,
        )
    if base is None:
        model = model.replace_genre_classifier(_fit_recipe_genre(recipe, corpora))
        model = train_model(model, _build_datasets(recipe, corpora, model), recipe.schedule)
        bigram_model = BigramModel()
    else:
        bigram_model = BigramModel.load(base.directory / TAGGER_DIRECTORY)
        datasets = _build_datasets(recipe, corpora, model)
        model = fine_tune_model(model, datasets, recipe.schedule, bigram_model, language)
    with stage_directory(output_directory) as directory:
        # Biases tuned on only the new notes would reduce accuracy on the base model's domain.
        model.save(
            directory / TAGGER_DIRECTORY,
            base.tagger.config.biases if base else DevSetEvaluator(model, dev).tune_biases(),
        )
        bigram_model.add_notes(annotated).save(directory / TAGGER_DIRECTORY)
        write_common_words(directory / TAGGER_DIRECTORY, recipe, annotated)
        _write_coverage(directory, recipe, annotated, language, base)
        manifest = _write_bundle_manifest(directory, recipe, initial_bundle, language, dev)
    remaining = set(
        _list_corrections(Tagger.load(output_directory / TAGGER_DIRECTORY), annotated) if base else ()
    )
    return TrainingReport(manifest, splits, corrections, [each for each in corrections if each in remaining])


def rebuild_bundle(recipe: Recipe, output_directory: Path) -> Manifest:
    """Rebuild every component and score of the bundle in `output_directory` except its tagger."""
    Tagger.load(output_directory / TAGGER_DIRECTORY)  # Fail early if the tagger is missing or incomplete.
    _, annotated, dev = read_splits(recipe)
    initial_bundle = load_bundle(recipe.start) if recipe.start else None
    language = _resolve_language(recipe, initial_bundle, annotated)
    with stage_directory(output_directory) as directory:
        (output_directory / TAGGER_DIRECTORY).copy(directory / TAGGER_DIRECTORY)
        _write_coverage(directory, recipe, annotated, language, None)
        return _write_bundle_manifest(directory, recipe, initial_bundle, language, dev)


def write_common_words(directory: Path, recipe: Recipe, annotated: Sequence[Note]) -> None:
    """Precompute the encodings of the words that are common in `annotated` and `recipe.unlabelled`."""
    texts = (note.text for note in chain(annotated, read_notes(recipe.unlabelled)))
    if common_words := build_common_words(WordEncoder(directory), texts):
        common_words.save(directory)


def infer_language(notes: Sequence[Note]) -> str:
    """Return the name of the shipped bundle whose vocabulary covers the most tokens of `notes`."""
    words = tokenize(" ".join(note.text for note in notes[:_LANGUAGE_SAMPLE_SIZE]))

    def count_known_words(name: str) -> int:
        return int(
            np.count_nonzero(
                WordTable.load(load_bundle(name).directory / TAGGER_DIRECTORY).lookup_rows(
                    compute_word_keys(words)
                )
            )
        )

    return max(list_shipped_bundles(), key=count_known_words, default="en")


def _resolve_language(recipe: Recipe, initial_bundle: Bundle | None, annotated: Sequence[Note]) -> str:
    return recipe.language or (
        initial_bundle.manifest.language if initial_bundle else infer_language(annotated)
    )


def _build_datasets(recipe: Recipe, corpora: Sequence[list[Note]], student: Model) -> list[TrainingDataset]:
    datasets = list(map(build_dataset, recipe.train, corpora, strict=True))
    if recipe.teacher is None:
        return datasets
    # Deferred import: transformers takes seconds to load, and most recipes have no teacher.
    from chartstream.training.distillation import build_distillation_datasets

    gold = [dataset for corpus, dataset in zip(recipe.train, datasets, strict=True) if corpus.annotated]
    head_names = select_auxiliary_heads(datasets)
    return datasets + build_distillation_datasets(
        student, gold, head_names, recipe.teacher, recipe.schedule.seed
    )


def _list_corrections(tagger: Tagger, notes: Sequence[Note]) -> list[Correction]:
    # A span that training drops because it overlaps another is not a correction that could be learned.
    flat_notes = build_dataset(Corpus(()), notes).notes
    return list(find_corrections(flat_notes, (tagger.tag_tokens(tokenize(note.text)) for note in notes)))


def _fit_recipe_genre(recipe: Recipe, corpora: Sequence[list[Note]]) -> GenreClassifier:
    default_notes, other_texts = [read_notes(recipe.unlabelled)], []
    for corpus, notes in zip(recipe.train, corpora, strict=True):
        if corpus.other_genre:
            other_texts += [note.text for note in notes]
        elif corpus.annotated:
            default_notes.append(iter(notes))
    return fit_genre_classifier((note.text for note in chain(*default_notes)), other_texts)


def _write_coverage(
    directory: Path, recipe: Recipe, annotated: list[Note], language: str, base: Bundle | None
) -> None:
    write_coverage_parts(
        directory,
        annotated,
        language=language,
        unlabelled=read_notes(recipe.unlabelled),
        medical_terms=(term.text for path in recipe.tables.lexicons for term in read_terms(path)),
        literature=(note.text for note in read_notes(recipe.literature)),
        base=base,
        seed=recipe.schedule.seed,
    )


def _write_bundle_manifest(
    directory: Path, recipe: Recipe, initial_bundle: Bundle | None, language: str, dev: list[Note]
) -> Manifest:
    tagger = Tagger.load(directory / TAGGER_DIRECTORY)
    write_calibration(directory, dev, initial_bundle)
    return write_manifest(
        directory,
        name=recipe.name,
        language=language,
        labels=tagger.config.labels,
        credits=tuple(
            dict.fromkeys((*(initial_bundle.manifest.credits if initial_bundle else ()), *recipe.credits))
        ),
        scores={"dev": _score_by_source(tagger, dev)},
    )


def _score_by_source(tagger: Tagger, dev: list[Note]) -> dict[str, Any]:
    """Score the int8 model per source, on the labels that the source uses."""
    scores = {}
    for source in sorted({note.source for note in dev}):
        notes = [note for note in dev if note.source == source]
        used = LabelMap(only=frozenset(collect_labels(notes)))
        predicted = (
            [each for each in tagger.tag_tokens(tokenize(note.text)) if used.includes_label(each.label)]
            for note in notes
        )
        scores[source] = msgspec.to_builtins(
            score_entities((note.entities or () for note in notes), predicted).exact
        )
    return scores
