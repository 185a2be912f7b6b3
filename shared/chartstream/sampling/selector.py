"""Select diverse notes with many expected errors within a budget, excluding near-duplicates."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from chartstream.clustering.batch import DEFAULT_CLUSTER_COUNT
from chartstream.coverage.model import unpack_word_bag
from chartstream.features.extractor import DEFAULT_WEIGHTS, Bags, FeatureExtractor
from chartstream.features.minhash import SketchSet
from chartstream.features.space_fit import fit_space
from chartstream.features.vocabulary import Vocabulary
from chartstream.records.features import NoteFeatures
from chartstream.records.notes import Note
from chartstream.sampling.facility_location import FacilityLocationSelector
from chartstream.sampling.novelty import WordNovelty
from chartstream.sampling.priority import compute_annotation_value

# The pool's space has more dimensions than the served one, to separate small specialties.
_DIMENSIONS = 256
_STRATA_PER_SELECTION = 1.1
_NOTES_PER_STRATUM = 4
_WORDS_PER_NOTE = 200
_MIN_CHARGED_WORDS = 300
_ENTITIES_PER_CLINICAL_WORD = 3


@dataclass(frozen=True)
class Budget:
    """An annotation budget. Words are delimited by whitespace."""

    amount: int
    unit: Literal["notes", "words"] = "notes"

    @property
    def note_count(self) -> int:
        """The number of notes, estimated if the unit is words."""
        return self.amount if self.unit == "notes" else self.amount // _WORDS_PER_NOTE


class Candidate(NamedTuple):
    """A tagged note. `score` is its similarity to the annotated notes."""

    note: Note
    features: NoteFeatures
    score: float
    estimated_f1: float
    entity_count: int
    cluster: int = 0

    @property
    def word_count(self) -> int:
        return len(self.note.text.split())


def select_candidates(
    candidates: Sequence[Candidate], vocabulary: Vocabulary, budget: Budget, seed: int
) -> Iterator[int]:
    """Yield the indexes of the candidates to annotate, best first, without exceeding `budget`."""
    if not candidates:
        return
    bags: list[Bags] = [{"words": unpack_word_bag(candidate.features)} for candidate in candidates]
    extractor = FeatureExtractor(tuple(DEFAULT_WEIGHTS), vocabulary)
    stratum_count = min(
        max(round(_STRATA_PER_SELECTION * budget.note_count), DEFAULT_CLUSTER_COUNT),
        len(bags) // _NOTES_PER_STRATUM + 1,
    )
    cluster_count = min(stratum_count, DEFAULT_CLUSTER_COUNT)
    vectors = fit_space(bags, extractor, DEFAULT_WEIGHTS, cluster_count, seed, _DIMENSIONS).project_all(bags)
    novelty = WordNovelty([each["words"] for each in bags], vocabulary)
    values = [_compute_value(each, novelty.count_novel_words(row)) for row, each in enumerate(candidates)]
    costs = [1 if budget.unit == "notes" else each.word_count for each in candidates]
    selector = FacilityLocationSelector(vectors, np.array(values) > 0, stratum_count, seed)

    def compute_utility(row: int) -> float:
        # Without a charge for length, a budget of notes would go to the longest ones.
        length = max(candidates[row].word_count, _MIN_CHARGED_WORDS if budget.unit == "notes" else 1)
        return values[row] / length * math.sqrt(novelty.count_novel_words(row) / length)

    remaining, selected_sketches = budget.amount, SketchSet()
    for row in selector.iter_by_gain(compute_utility):
        sketch = candidates[row].features.sketch
        if costs[row] <= remaining and sketch not in selected_sketches:
            yield row
            selector.mark_selected(row)
            novelty.mark_selected(row)
            selected_sketches.add(sketch)
            if (remaining := remaining - costs[row]) == 0:
                return


def _compute_value(candidate: Candidate, clinical_word_count: float) -> float:
    """Return the note's annotation value, which is 0 if it has no clinical word.

    The entity count is averaged with an estimate from the note's clinical words, since a tagger finds few
    entities in the kinds of note that it most needs.
    """
    lexical_count = clinical_word_count * _ENTITIES_PER_CLINICAL_WORD
    if lexical_count < 1:
        return 0
    entity_count = (candidate.entity_count + lexical_count) / 2
    return compute_annotation_value(candidate.estimated_f1, entity_count, candidate.word_count)
