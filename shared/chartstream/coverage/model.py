"""The coverage model of a bundle."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from chartstream.coverage.annotated import AnnotatedNotes
from chartstream.coverage.neighbors import ReferenceCorpus
from chartstream.coverage.thresholds import Thresholds
from chartstream.features.bags import Bag
from chartstream.features.vocabulary import Vocabulary
from chartstream.records.features import Domain, NoteFeatures
from chartstream.records.results import Coverage


@dataclass(frozen=True, eq=False)
class CoverageModel:
    annotated: AnnotatedNotes
    reference: ReferenceCorpus
    thresholds: Thresholds

    def score_features(self, features: NoteFeatures) -> Coverage:
        """Score a note from its words alone, so that similarity decides `covered`."""
        return self.assess_features(features)[0]

    def assess_features(self, features: NoteFeatures) -> tuple[Coverage, Domain]:
        similarity = self.reference.compute_similarity(unpack_word_bag(features))
        domain = self.thresholds.domain_filter.classify_note(similarity)
        return self.thresholds.score_similarity(similarity), domain

    def save(self, directory: Path) -> None:
        for component in (self.annotated, self.reference, self.thresholds):
            component.save(directory)

    @classmethod
    def load(cls, directory: Path, vocabulary: Vocabulary) -> Self:
        return cls(
            AnnotatedNotes.load(directory),
            ReferenceCorpus.load(directory, vocabulary),
            Thresholds.load(directory),
        )


def unpack_word_bag(features: NoteFeatures) -> Bag:
    # Numba would compile its loops a second time for a read-only array.
    return Bag(np.frombuffer(features.stems, np.int64).copy(), np.frombuffer(features.counts, np.uint8))
