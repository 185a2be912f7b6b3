"""The pipeline components that score coverage, before and after tagging."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from msgspec.structs import replace

from chartstream.coverage.calibration import Calibration, list_confidences
from chartstream.coverage.model import CoverageModel
from chartstream.records.features import Domain
from chartstream.records.results import Coverage
from chartstream.text.document import Document


@dataclass(frozen=True)
class CoverageScorer:
    """Scores a note's similarity to the bundle's annotated notes."""

    requires: ClassVar = frozenset({"features"})
    assigns: ClassVar = frozenset({"coverage", "domain"})

    model: CoverageModel

    def process_batch(self, documents: Sequence[Document]) -> None:
        for document in documents:
            if document.features is not None:
                document.coverage, document.domain = self.model.assess_features(document.features)


@dataclass(frozen=True)
class AccuracyEstimator:
    """Adds calibrated estimates to a note's coverage, and calibrates its entities' confidences."""

    requires: ClassVar = frozenset({"coverage", "domain", "entities", "expected_f1"})
    assigns: ClassVar = frozenset({"coverage", "entities"})

    calibration: Calibration

    def process_batch(self, documents: Sequence[Document]) -> None:
        for document in documents:
            entities, coverage = document.entities, document.coverage
            if entities is None or coverage is None or document.expected_f1 is None:
                continue
            # An assignment written by release 0.1.0 has no domain, but its `covered` implies clinical text.
            domain = document.domain or Domain(is_clinical=coverage.covered, language_score=1)
            estimate = self.calibration.estimate_accuracy(
                document.expected_f1, coverage.score, list_confidences(entities), domain.language_score
            )
            document.entities = [
                entity if entity.confidence is None else replace(entity, confidence=round(confidence, 3))
                for entity, confidence in zip(entities, estimate.confidences, strict=True)
            ]
            f1, precision, recall = (round(value, 4) for value in estimate[:3])
            covered = domain.is_clinical and f1 >= self.calibration.target_f1
            document.coverage = Coverage(coverage.score, covered, f1, precision, recall)
