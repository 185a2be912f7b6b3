"""Measure a tagger's exact-span accuracy on annotated notes, and compare it with the estimate."""

from collections.abc import Collection, Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from chartstream.coverage.calibration import Calibration, Estimate, Interval, Measurement, list_confidences
from chartstream.evaluation.metrics import to_mention
from chartstream.records.notes import Note
from chartstream.records.results import Entity

type Float64Array = NDArray[np.float64]

CONFIDENCE_LEVEL = 0.9


class NoteOutcome(NamedTuple):
    """The uncalibrated predictions for one note, and how they compare with its annotations.

    Attributes:
        score: The note's similarity to the annotated notes.
        entity_count: The number of predicted entities, including those of labels that are not scored.
        confidences: The probability of each predicted entity of a scored label.
        matches: Whether each of those entities exactly matches an annotation.
    """

    expected_f1: float
    score: float
    entity_count: int
    gold_count: int
    confidences: list[float]
    matches: list[bool]
    language_score: float = 1

    @classmethod
    def from_prediction(
        cls,
        note: Note,
        entities: Sequence[Entity],
        expected_f1: float,
        score: float,
        labels: Collection[str],
        language_score: float = 1,
    ) -> Self:
        """Compare `entities` with the annotations of `note`, for `labels` only."""
        gold = {to_mention(span) for span in note.entities or () if span.label in labels}
        scored = [entity for entity in entities if entity.label in labels]
        return cls(
            expected_f1,
            score,
            len(entities),
            len(gold),
            list_confidences(scored),
            [to_mention(entity) in gold for entity in scored],
            language_score,
        )

    def estimate_accuracy(self, calibration: Calibration) -> Estimate:
        return calibration.estimate_accuracy(
            self.expected_f1, self.score, self.confidences, self.language_score
        )


class GroupEstimate(NamedTuple):
    f1: float
    precision: float
    recall: float


class OutcomeCounts(NamedTuple):
    """One value per note. `weights` are those by which a group's estimates are averaged."""

    weights: Float64Array
    matched: Float64Array
    predicted: Float64Array
    gold: Float64Array

    @classmethod
    def from_outcomes(cls, outcomes: Sequence[NoteOutcome]) -> Self:
        rows = [
            (each.entity_count + 1, sum(each.matches), len(each.matches), each.gold_count)
            for each in outcomes
        ]
        return cls(*np.array(rows, np.float64).T)

    @property
    def mentions(self) -> Float64Array:
        """The denominator of F1."""
        return self.predicted + self.gold


def estimate_group_accuracy(outcomes: Sequence[NoteOutcome], calibration: Calibration) -> GroupEstimate:
    """Average the notes' estimates, each weighted by its entity count + 1."""
    estimates = [each.estimate_accuracy(calibration)[:3] for each in outcomes]
    weights = [each.entity_count + 1 for each in outcomes]
    return GroupEstimate(*np.average(estimates, axis=0, weights=weights).tolist())


def measure_accuracy(outcomes: Sequence[NoteOutcome], calibration: Calibration) -> Measurement:
    """Measure micro-averaged accuracy, with jackknife intervals. Notes are the independent samples."""
    counts = OutcomeCounts.from_outcomes(outcomes)
    standard_error = compute_estimate_standard_error(outcomes, calibration)
    return Measurement(
        note_count=len(outcomes),
        entity_count=int(counts.gold.sum()),
        precision=_compute_ratio_interval(counts.matched, counts.predicted),
        recall=_compute_ratio_interval(counts.matched, counts.gold),
        f1=_compute_ratio_interval(2 * counts.matched, counts.mentions),
        estimate_margin=round(_compute_margin(standard_error, counts.mentions), 4),
    )


def compute_estimate_standard_error(outcomes: Sequence[NoteOutcome], calibration: Calibration) -> float:
    """Return the standard error of the difference between the group's measured F1 and its estimated F1."""
    counts = OutcomeCounts.from_outcomes(outcomes)
    estimates = [each.estimate_accuracy(calibration).f1 for each in outcomes]
    return _compute_standard_error(
        _compute_jackknife_ratios(2 * counts.matched, counts.mentions)
        - _compute_jackknife_ratios(counts.weights * estimates, counts.weights)
    )


def _compute_ratio_interval(numerators: Float64Array, denominators: Float64Array) -> Interval:
    value = float(numerators.sum() / max(denominators.sum(), 1))
    standard_error = _compute_standard_error(_compute_jackknife_ratios(numerators, denominators))
    margin = _compute_margin(standard_error, denominators)
    return Interval(round(value, 4), round(max(value - margin, 0), 4), round(min(value + margin, 1), 4))


def _compute_jackknife_ratios(numerators: Float64Array, denominators: Float64Array) -> Float64Array:
    """Return the ratio of the sums with each note left out in turn."""
    ratios: Float64Array = (numerators.sum() - numerators) / np.maximum(denominators.sum() - denominators, 1)
    return ratios


def _compute_standard_error(jackknife_values: Float64Array) -> float:
    return float(np.sqrt((len(jackknife_values) - 1) * jackknife_values.var()))


def _compute_margin(standard_error: float, sizes: Float64Array) -> float:
    """Return half the width of a Student's t interval.

    The degrees of freedom follow Kish's effective sample size, since a few long notes can dominate a ratio.
    """
    if np.count_nonzero(sizes) < 2:
        return 1.0
    degrees_of_freedom = max(sizes.sum() ** 2 / (sizes @ sizes) - 1, 1)
    margin = stdtrit(degrees_of_freedom, (1 + CONFIDENCE_LEVEL) / 2) * standard_error
    # A sample with no errors has no variance, but does not prove that there are none.
    return float(np.clip(margin, 1 / sizes.sum(), 1))
