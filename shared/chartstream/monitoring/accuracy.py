"""The estimated accuracy of a group of notes."""

from typing import TypedDict

from msgspec import Struct

from chartstream.records.monitoring import Observation


class Estimates(TypedDict, total=False):
    """The estimate fields of `Traffic`."""

    estimated_f1: float
    estimated_precision: float
    estimated_recall: float


class AccuracySums(Struct, frozen=True, array_like=True, gc=False):
    """Weighted sums of notes' estimates. Snapshots store the fields by position."""

    weight: float = 0
    f1: float = 0
    precision: float = 0
    recall: float = 0

    @classmethod
    def from_observation(cls, observation: Observation) -> AccuracySums:
        """Weight a note by its entity count plus 1, which approximates micro-averaging over entities."""
        coverage, weight = observation.coverage, observation.entity_count + 1
        if coverage is None or coverage.estimated_f1 is None:
            return cls()
        return cls(
            1, coverage.estimated_f1, coverage.estimated_precision or 0, coverage.estimated_recall or 0
        ).scale_by(weight)

    def __add__(self, other: AccuracySums) -> AccuracySums:
        return AccuracySums(
            self.weight + other.weight,
            self.f1 + other.f1,
            self.precision + other.precision,
            self.recall + other.recall,
        )

    def scale_by(self, factor: float) -> AccuracySums:
        return AccuracySums(
            self.weight * factor, self.f1 * factor, self.precision * factor, self.recall * factor
        )

    def compute_estimates(self) -> Estimates:
        """Return the weighted means, or no field if no note had an estimate."""
        if not self.weight:
            return {}
        return {
            "estimated_f1": round(self.f1 / self.weight, 4),
            "estimated_precision": round(self.precision / self.weight, 4),
            "estimated_recall": round(self.recall / self.weight, 4),
        }
