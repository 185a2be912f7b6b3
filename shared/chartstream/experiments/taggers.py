"""Small taggers with the paper's single generic label, trained in memory from scratch."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from chartstream.embeddings.files import write_lines
from chartstream.evaluation.label_map import LabelMap
from chartstream.evaluation.metrics import score_entities
from chartstream.records.notes import Note
from chartstream.records.results import Entity
from chartstream.training.datasets import count_words, take_word_budget
from chartstream.training.small_tagger import tag_with_small_tagger


class TaggedNote(NamedTuple):
    """A held-out note and the entities predicted for it."""

    note: Note
    predictions: list[Entity]
    expected_f1: float


@dataclass(frozen=True)
class Trainer:
    """Trains each tagger on at most `word_budget` words for `epochs` epochs.

    Predictions are cached in `cache_directory`, without text, under a hash of their inputs, so an
    interrupted study resumes.
    """

    cache_directory: Path
    word_budget: int
    epochs: int
    seed: int

    def sample_within_budget(self, notes: Sequence[Note]) -> list[Note]:
        """Sample notes within `word_budget`, balanced across sources as far as their sizes allow."""
        word_counts: Counter[str] = Counter()
        ranked_notes = []
        for note in Random(self.seed).sample(notes, len(notes)):
            ranked_notes.append((word_counts[note.source], note))
            word_counts[note.source] += count_words(note)
        return take_word_budget(
            [note for _, note in sorted(ranked_notes, key=lambda entry: entry[0])], self.word_budget
        )

    def train_and_tag(self, train: Sequence[Note], test: Sequence[Note]) -> list[TaggedNote]:
        """Train on `train` and predict `test`, or load the cached predictions."""
        training_examples = [
            (note.text, [(span.start, span.end) for span in note.entities or ()]) for note in train
        ]
        inputs = training_examples, [note.text for note in test]
        digest = hashlib.sha256(msgspec.msgpack.encode((inputs, self.epochs, self.seed))).hexdigest()
        path = self.cache_directory / f"{digest[:16]}.json"
        if not path.exists():
            predictions = [
                ([replace(entity, text="") for entity in each.entities], each.expected_f1)
                for each in tag_with_small_tagger(train, test, self.epochs, self.seed)
            ]
            self.cache_directory.mkdir(parents=True, exist_ok=True)
            write_lines(path, [msgspec.json.encode(predictions).decode()])
        stored = msgspec.json.decode(path.read_bytes(), type=list[tuple[list[Entity], float]])
        return [TaggedNote(note, *prediction) for note, prediction in zip(test, stored, strict=True)]


def compute_f1(tagged: Sequence[TaggedNote]) -> float:
    return score_entities(
        (each.note.entities or () for each in tagged), (each.predictions for each in tagged)
    ).exact.f1


def compute_f1_by_source(tagged: Sequence[TaggedNote]) -> dict[str, float]:
    sources = sorted({each.note.source for each in tagged})
    return {source: compute_f1([each for each in tagged if each.note.source == source]) for source in sources}


def apply_generic_label(notes: Iterable[Note]) -> list[Note]:
    return LabelMap({"*": "G"}).map_notes(notes)


def split_by_source(notes: Sequence[Note], fraction: float, seed: int) -> tuple[list[Note], list[Note]]:
    """Return the remaining notes, and a held-out `fraction` of each source."""
    remaining, held_out = [], []
    for source in sorted({note.source for note in notes}):
        source_notes = [note for note in notes if note.source == source]
        Random(seed).shuffle(source_notes)
        split_index = round(len(source_notes) * fraction)
        held_out += source_notes[:split_index]
        remaining += source_notes[split_index:]
    return remaining, held_out
