"""Corrections: the spans on which annotated notes disagree with a model."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from chartstream.evaluation.label_map import collect_labels
from chartstream.records.notes import Note
from chartstream.records.results import Entity


class Correction(NamedTuple):
    """A span that was added to the model's predictions or, if `is_removal`, deleted from them.

    Attributes:
        note_index: The index of the note among those that were compared.
    """

    note_index: int
    start: int
    end: int
    label: str
    is_removal: bool


def find_corrections(notes: Sequence[Note], predictions: Iterable[Sequence[Entity]]) -> Iterator[Correction]:
    """Yield the differences in text order, ignoring predicted labels that `notes` never use."""
    labels = collect_labels(notes)
    for note_index, (note, entities) in enumerate(zip(notes, predictions, strict=True)):
        gold = {(span.start, span.end, span.label) for span in note.entities or ()}
        predicted = {(each.start, each.end, each.label) for each in entities if each.label in labels}
        for span in sorted(gold ^ predicted):
            yield Correction(note_index, *span, is_removal=span in predicted)
