"""Fit a coverage model to annotated notes."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from chartstream.core.errors import ChartstreamError
from chartstream.coverage.annotated import AnnotatedNotes
from chartstream.coverage.model import CoverageModel
from chartstream.coverage.neighbors import ReferenceCorpus
from chartstream.coverage.threshold_fit import calibrate_thresholds
from chartstream.features.bags import Bag, build_word_bag
from chartstream.features.space import FeatureSpace
from chartstream.records.notes import Note
from chartstream.text.tokenizer import tokenize


class ReferenceNote(NamedTuple):
    """The data that a coverage model stores for one annotated note."""

    bag: Bag
    entity_count: int
    source: str
    doc_type: str


def build_reference_note(note: Note) -> ReferenceNote:
    return ReferenceNote(
        build_word_bag(tokenize(note.text)), len(note.entities or ()), note.source, note.doc_type or ""
    )


def iter_reference_notes(model: CoverageModel) -> Iterator[ReferenceNote]:
    notes = model.annotated
    columns = (notes.entities.tolist(), notes.sources.tolist(), notes.doc_types.tolist())
    return map(ReferenceNote, model.reference.index.to_bags(), *columns, strict=True)


def fit_coverage(notes: Iterable[ReferenceNote], space: FeatureSpace, seed: int) -> CoverageModel:
    """Fit a coverage model. Of notes with identical bags only the last is kept, so none counts twice.

    Raises:
        ChartstreamError: If `notes` is empty.
    """
    distinct = {_hash_bag(note.bag): note for note in notes}
    if not distinct:
        raise ChartstreamError("coverage needs at least one annotated note")
    bags, entity_counts, sources, doc_types = zip(*distinct.values(), strict=True)
    vectors = space.project_all({"words": bag} for bag in bags)
    annotated = AnnotatedNotes(
        vectors, np.array(entity_counts, np.int32), np.array(sources), np.array(doc_types)
    )
    reference = ReferenceCorpus.build(bags, space.vocabulary)
    return CoverageModel(annotated, reference, calibrate_thresholds(reference, bags, annotated.sources, seed))


def exclude_annotated_notes(notes: Iterable[Note], model: CoverageModel) -> list[Note]:
    """Return the notes whose words differ from those of every annotated note of `model`."""
    annotated = set(map(_hash_bag, model.reference.index.to_bags()))
    return [note for note in notes if _hash_bag(build_reference_note(note).bag) not in annotated]


def _hash_bag(bag: Bag) -> int:
    return hash((bag.keys.tobytes(), bag.counts.tobytes()))
