"""Read corpora and prepare them as training datasets."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from chartstream.annotation.reading import read_annotated
from chartstream.core.arrays import Float32Array
from chartstream.core.errors import ChartstreamError
from chartstream.evaluation.label_map import LabelMap, collect_labels
from chartstream.readers.dispatch import read_file
from chartstream.records.notes import ModifierSpan, Note, ParseFailure, Span
from chartstream.records.revisions import MonotonicClock
from chartstream.text.layout.layout import Layout, find_layout
from chartstream.training.config import SERVED_HEAD, Augment, Corpus


class SoftTargets(NamedTuple):
    """A teacher's emission scores and auxiliary targets by note id, and its CRF transitions."""

    labels: tuple[str, ...]
    scores: dict[str, Float32Array]
    auxiliary: dict[str, NDArray[np.float16]]
    transitions: Float32Array


@dataclass(frozen=True)
class TrainingDataset:
    """Notes with non-overlapping spans or, if `soft_targets` is given, unlabelled notes to distill on.

    If `is_rehearsal`, the soft targets are the model's own from before training, and NaN masks a token.
    """

    notes: list[Note]
    head: str = SERVED_HEAD
    repeat: float = 1.0
    augment: Augment = field(default_factory=Augment)
    soft_targets: SoftTargets | None = None
    is_rehearsal: bool = False

    @property
    def labels(self) -> set[str]:
        return set(self.soft_targets.labels) if self.soft_targets else collect_labels(self.notes)

    def sample_epoch(self, random: np.random.Generator) -> Iterator[Note]:
        count = max(1, round(self.repeat * len(self.notes)))
        return (self.notes[index] for index in np.resize(random.permutation(len(self.notes)), count))


def read_corpus(corpus: Corpus) -> list[Note]:
    notes = read_annotated(corpus.files)
    if corpus.only_sources:
        if missing_sources := sorted(set(corpus.only_sources) - {note.source for note in notes}):
            raise ChartstreamError(f"only_sources: no note has the source {', '.join(missing_sources)}")
        notes = [note for note in notes if note.source in corpus.only_sources]
    if corpus.labels is not None:
        # Drop unlisted labels, even if another label is renamed to the same name.
        labels = LabelMap({"*": ""} | corpus.labels, frozenset(corpus.labels.values()))
        labels.validate_labels(collect_labels(notes))
        notes = labels.map_notes(notes)
    return [replace(normalize_note(note), source=corpus.source or note.source) for note in notes]


def normalize_note(note: Note) -> Note:
    """Return `note` with the text that the pipeline gives the tagger, and its spans moved to match."""
    layout = find_layout(note.text)
    return note if layout.is_unchanged else map_note(note, layout)


def map_note(note: Note, layout: Layout) -> Note:
    """Move `note` from `layout.source` to `layout.text`, dropping entities whose text was removed."""

    def map_span(span: Span) -> Span:
        modifiers = span.modifiers and tuple(
            ModifierSpan(each.type, *layout.map_span(each.start, each.end)) for each in span.modifiers
        )
        return Span(*layout.map_span(span.start, span.end), span.label, span.attributes, modifiers)

    entities = note.entities and tuple(span for span in map(map_span, note.entities) if span.start < span.end)
    return replace(note, text=layout.text, entities=entities, sections=None)


def read_notes(paths: Iterable[Path]) -> Iterator[Note]:
    for path in paths:
        with path.open("rb") as file:
            for line, outcome in read_file(file, path.name, MonotonicClock().create_metadata):
                if isinstance(outcome, ParseFailure) and outcome.reason != "no_text":
                    raise ChartstreamError(f"{path}:{line or 1}: {outcome.detail}")
                if isinstance(outcome, Note):
                    yield normalize_note(outcome)


def build_dataset(corpus: Corpus, notes: Iterable[Note]) -> TrainingDataset:
    def get_priority(span: Span) -> tuple[int, int]:
        return (*corpus.prefer, span.label).index(span.label), span.start - span.end

    flat_notes = [
        replace(note, entities=remove_overlaps(sorted(note.entities or (), key=get_priority)))
        for note in notes
    ]
    return TrainingDataset(flat_notes, corpus.head, corpus.repeat, corpus.augment)


def remove_overlaps(spans: list[Span]) -> tuple[Span, ...]:
    """Greedily keep each span that overlaps no previously kept span, and sort by start offset."""
    occupied = bytearray(max((span.end for span in spans), default=0))
    kept = []
    for span in spans:
        if not any(occupied[span.start : span.end]):
            occupied[span.start : span.end] = b"\1" * (span.end - span.start)
            kept.append(span)
    return tuple(sorted(kept, key=lambda span: span.start))


def take_word_budget(notes: Iterable[Note], words: int) -> list[Note]:
    """Return the shortest prefix of `notes` with at least `words` words, or all notes if fewer."""
    kept = []
    for note in notes:
        if words <= 0:
            break
        kept.append(note)
        words -= count_words(note)
    return kept


def count_words(note: Note) -> int:
    return len(note.text.split())
