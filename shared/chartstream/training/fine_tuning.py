"""Fine-tune a model so that a site's labels win, and the model stays as it was on other text."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
from msgspec.structs import replace as replace_fields

from chartstream.evaluation.label_map import collect_labels
from chartstream.records.notes import Note, Span
from chartstream.records.results import Entity
from chartstream.text.heads import HEAD_CLASSES
from chartstream.text.phrase_matcher import PhraseMatcher
from chartstream.text.tokenizer import tokenize
from chartstream.training.config import SERVED_HEAD, Augment, Schedule
from chartstream.training.corrections import find_corrections
from chartstream.training.datasets import TrainingDataset, count_words, read_notes, remove_overlaps
from chartstream.training.model import Model
from chartstream.training.pseudo_rehearsal import BigramModel
from chartstream.training.soft_targets import predict_soft_targets
from chartstream.training.trainer import attach_dataset_heads
from chartstream.training.training_loop import run_training_loop
from chartstream.training.tuning import DEFAULT_BIASES, DevSetEvaluator

REPLAY_DIRECTORY = Path(__file__).parent / "replay"
"""Model-written notes for each language, since a bundle holds no note text."""

_GENERATED_TEXT_COUNT = 400
_REHEARSAL_RATIO, _MIN_REHEARSAL_WORDS = 2.5, 1_000  # Words per epoch, relative to the site's and absolute.
_UNKNOWN_ATTRIBUTES = dict.fromkeys(HEAD_CLASSES, "")


def fine_tune_model(
    base_model: Model,
    datasets: Sequence[TrainingDataset],
    schedule: Schedule,
    bigram_model: BigramModel,
    language: str,
) -> Model:
    """Train on `datasets`, keeping the labels and auxiliary heads of `base_model`.

    Args:
        base_model: Supplies the encoder, which is shared and modified in place.
        datasets: The site's annotated notes.
        schedule: Epochs, learning rates, dropout and seed.
        bigram_model: Generates text like the base model's training notes, to rehearse on.
        language: Selects the replay notes, which are also rehearsed on.
    """
    served_notes = [note for dataset in datasets if dataset.head == SERVED_HEAD for note in dataset.notes]
    unannotated_labels = set(base_model.head.labels) - collect_labels(served_notes)
    corrected_phrases: set[str] = set()
    extended = []
    for dataset in datasets:
        notes = dataset.notes
        if dataset.head == SERVED_HEAD:
            predictions = [
                each.entities for each in DevSetEvaluator(base_model, notes).decode_entities(DEFAULT_BIASES)
            ]
            corrected_phrases.update(
                notes[each.note_index].text[each.start : each.end]
                for each in find_corrections(notes, predictions)
            )
            notes = [
                _add_pseudo_labels(*pair, unannotated_labels) for pair in zip(notes, predictions, strict=True)
            ]
        extended.append(replace(dataset, notes=notes))
    model = attach_dataset_heads(base_model, extended, base_model.head)
    if rehearsal_notes := _collect_rehearsal_notes(bigram_model, language, schedule.seed):
        word_count = max(_REHEARSAL_RATIO * sum(map(count_words, served_notes)), _MIN_REHEARSAL_WORDS)
        extended.append(_build_rehearsal_dataset(model, rehearsal_notes, word_count, corrected_phrases))
    run_training_loop(model, extended, schedule)
    return model


def _add_pseudo_labels(note: Note, entities: Sequence[Entity], labels: set[str]) -> Note:
    """Add the model's predictions of the unannotated `labels`, which would otherwise be trained as O."""
    added = [
        Span(each.start, each.end, each.label, _UNKNOWN_ATTRIBUTES)
        for each in entities
        if each.label in labels
    ]
    return replace_fields(note, entities=remove_overlaps([*(note.entities or ()), *added]))


def _collect_rehearsal_notes(bigram_model: BigramModel, language: str, seed: int) -> list[Note]:
    replay_files = [path for path in REPLAY_DIRECTORY.iterdir() if path.name == f"{language}.jsonl.gz"]
    texts = [
        *(note.text for note in read_notes(replay_files)),
        *islice(bigram_model.generate_texts(seed), _GENERATED_TEXT_COUNT),
    ]
    return [Note(id=str(index), text=text) for index, text in enumerate(texts)]


def _build_rehearsal_dataset(
    model: Model, notes: list[Note], word_count: float, corrected_phrases: set[str]
) -> TrainingDataset:
    """Label `notes` with the model's current scores, except on the phrases that the site corrected.

    Rehearsing those would teach the model to apply a correction only in the notes that hold it.
    """
    targets = predict_soft_targets(model, notes)
    matcher = PhraseMatcher.from_phrases(sorted(corrected_phrases))
    for note in notes:
        matches = matcher.find_matches(tokenize(note.text))
        for start, end in zip(matches.starts, matches.ends, strict=True):
            targets.scores[note.id][start:end] = np.nan
    repeat = word_count / sum(map(count_words, notes))
    return TrainingDataset(
        notes, SERVED_HEAD, repeat, Augment(capitals=0, swaps=0), targets, is_rehearsal=True
    )
