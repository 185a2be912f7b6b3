"""Convert similarity features to a coverage score and a `covered` flag."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from chartstream.core.arrays import Float32Array, Int32Array
from chartstream.core.storage import load_arrays, save_arrays
from chartstream.coverage.neighbors import SimilarityFeatures
from chartstream.records.features import Domain
from chartstream.records.results import Coverage

LOG_LENGTHS = np.log(2 ** np.arange(2, 10))
"""The logarithms of the lengths, in distinct words, at which thresholds are calibrated."""

_HALF_SCORE_SIMILARITY = 0.05
_MIN_IN_DOMAIN_SCORE = 0.4
_CLOSE_MATCH_SIMILARITY, _CLOSE_MATCH_FAMILIAR_FRACTION = 0.1, 0.85
_FILE_NAME = "thresholds.npz"


class DomainFilter(NamedTuple):
    """Rejects foreign-language and non-clinical text.

    Features below `min_familiar` or `min_clinical` lower the in-domain score. The fields are stored by
    position: do not reorder them.
    """

    min_familiar: float
    min_clinical: float
    min_similarity: float

    def classify_note(self, features: SimilarityFeatures) -> Domain:
        language_score = min(1, (features.familiar / self.min_familiar) ** 3 / _MIN_IN_DOMAIN_SCORE)
        return Domain(self.accepts_note(features), round(language_score, 4))

    def accepts_note(self, features: SimilarityFeatures) -> bool:
        return (
            self.compute_in_domain_score(features) >= _MIN_IN_DOMAIN_SCORE
            and self.compute_adjusted_similarity(features) >= self.min_similarity
            and not features.register.is_everyday(features.distinct_word_count)
        )

    def compute_adjusted_similarity(self, features: SimilarityFeatures) -> float:
        return features.similarity * self.compute_in_domain_score(features) ** 2

    def compute_in_domain_score(self, features: SimilarityFeatures) -> float:
        """Return 1 for clinical text in the annotated notes' language, and towards 0 for other text.

        Text with no clinical words is in domain only if it closely matches annotated notes.
        """
        if (
            features.similarity >= _CLOSE_MATCH_SIMILARITY
            and features.familiar >= _CLOSE_MATCH_FAMILIAR_FRACTION
        ):
            return 1
        familiar, clinical = features.familiar + 1e-6, features.clinical + 1e-6
        return min(1, (familiar / self.min_familiar) ** 3, clinical / self.min_clinical)


@dataclass(frozen=True, eq=False)
class Thresholds:
    """The minimum adjusted similarity of a covered note, by source and length.

    Templated notes are far more similar to each other than free text is, so a note uses the thresholds of its
    nearest source.

    Attributes:
        sources: Each annotated note's row in `curves`.
        curves: One row per source and one column per entry of `LOG_LENGTHS`.
    """

    sources: Int32Array
    curves: Float32Array
    domain_filter: DomainFilter

    def score_similarity(self, features: SimilarityFeatures) -> Coverage:
        """Score on one scale for all notes. Only `covered` depends on source and length."""
        curve = self.curves[find_nearest_source(features, self.sources)]
        threshold = float(np.interp(compute_log_length(features), LOG_LENGTHS, curve))
        covered = self.domain_filter.compute_adjusted_similarity(
            features
        ) >= threshold and self.domain_filter.accepts_note(features)
        # Few clinical words do not reduce tagging accuracy, so the score gets a smaller penalty.
        similarity = (
            features.similarity
            * min(1, self.domain_filter.compute_in_domain_score(features) / _MIN_IN_DOMAIN_SCORE) ** 2
        )
        return Coverage(round(similarity / (similarity + _HALF_SCORE_SIMILARITY), 4), covered)

    def save(self, directory: Path) -> None:
        save_arrays(
            directory / _FILE_NAME,
            {"sources": self.sources, "curves": self.curves, "gate": np.array(self.domain_filter)},
        )

    @classmethod
    def load(cls, directory: Path) -> Self:
        arrays = load_arrays(directory / _FILE_NAME)
        return cls(arrays["sources"], arrays["curves"], DomainFilter(*arrays["gate"].tolist()))


def find_nearest_source(features: SimilarityFeatures, sources: Int32Array) -> int:
    return int(np.bincount(sources[features.neighbor_indexes], features.similarities).argmax())


def compute_log_length(features: SimilarityFeatures) -> float:
    return math.log(max(features.distinct_word_count, 1))
