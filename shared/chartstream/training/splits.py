"""Read a recipe's training and development notes, and keep the two disjoint."""

import logging
from collections.abc import Sequence
from math import ceil
from random import Random
from typing import NamedTuple

from chartstream.core.errors import ChartstreamError
from chartstream.evaluation.label_map import collect_labels
from chartstream.records.notes import Note
from chartstream.training.config import Recipe
from chartstream.training.datasets import count_words, read_corpus

logger = logging.getLogger(__name__)

_DEV_FRACTION, _MAX_SPLIT_NOTES = 0.1, 200
_MIN_DISTINCTIVE_WORDS = 12  # Shorter texts, such as "No acute findings.", recur by chance.
_MAX_SKIPPED_FRACTION = 0.01


class Splits(NamedTuple):
    """`corpora` has the notes of each corpus in `recipe.train`, and `annotated` the annotated ones'."""

    corpora: list[list[Note]]
    annotated: list[Note]
    dev: list[Note]


def read_splits(recipe: Recipe) -> Splits:
    """Read the corpora. If `recipe.dev` is empty, hold out some of the annotated training notes.

    Raises:
        ChartstreamError: If there are too few notes to split, the development notes have no entities, or
            they overlap the training notes.
    """
    corpora = [read_corpus(corpus) for corpus in recipe.train]

    def select_annotated_notes() -> list[Note]:
        pairs = zip(recipe.train, corpora, strict=True)
        return [note for corpus, notes in pairs if corpus.annotated for note in notes]

    if recipe.dev:
        dev = [note for corpus in recipe.dev for note in read_corpus(corpus)]
        dev = _remove_overlap(dev, [note for notes in corpora for note in notes])
    else:
        dev = _sample_dev_notes(select_annotated_notes(), recipe.schedule.seed)
        held_out = set(map(_normalize_text, dev))
        corpora = [[note for note in notes if _normalize_text(note) not in held_out] for notes in corpora]
    if not collect_labels(dev):
        raise ChartstreamError("the development notes have no entities. Pass annotated notes to --dev.")
    return Splits(corpora, select_annotated_notes(), dev)


def _sample_dev_notes(notes: Sequence[Note], seed: int) -> list[Note]:
    """Sample a tenth of `notes`, taking a patient's notes together and leaving every label in training."""
    groups: dict[str, list[Note]] = {}
    for note in notes:
        groups.setdefault(note.patient_id or _normalize_text(note), []).append(note)
    candidates = list(groups.values())
    if len(candidates) * _DEV_FRACTION < 1:  # Too few patients, so split by text.
        candidates = [[note] for note in {_normalize_text(note): note for note in notes}.values()]
    Random(seed).shuffle(candidates)
    target_count = min(ceil(_DEV_FRACTION * len(notes)), _MAX_SPLIT_NOTES)
    dev: list[Note] = []
    training_labels: set[str] = set()
    for group in candidates:
        labels = collect_labels(group)
        # A first group with no entities could not be scored.
        if len(dev) < target_count and labels <= training_labels and (labels or dev):
            dev += group
        else:
            training_labels |= labels
    if not dev:
        raise ChartstreamError(
            f"cannot hold out development notes: there are {len(notes)} annotated notes, and no two distinct "
            "ones have the same labels. Add notes, or pass --dev."
        )
    return dev


def _remove_overlap(dev: list[Note], training: Sequence[Note]) -> list[Note]:
    """Skip the rare duplicates that any large corpus has, and refuse more than that."""
    texts = [_normalize_text(note) for note in training]
    copies = {(note.id, text) for note, text in zip(training, texts, strict=True)}
    long_texts = {
        text
        for note, text in zip(training, texts, strict=True)
        if count_words(note) >= _MIN_DISTINCTIVE_WORDS
    }
    kept = [
        note
        for note in dev
        if (text := _normalize_text(note)) not in long_texts and (note.id, text) not in copies
    ]
    overlap_count = len(dev) - len(kept)
    if overlap_count > _MAX_SKIPPED_FRACTION * len(dev):
        raise ChartstreamError(
            f"{overlap_count} of the {len(dev)} development notes overlap the training notes: they have the "
            "same text, which would inflate the scores. Remove them, or omit --dev to hold some notes out."
        )
    if overlap_count:
        logger.warning("development notes skipped because they are also training notes: %d", overlap_count)
    return kept


def _normalize_text(note: Note) -> str:
    return " ".join(note.text.casefold().split())
