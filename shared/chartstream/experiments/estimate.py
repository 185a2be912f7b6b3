"""Measure estimated F1 against true F1, on notes that neither training nor calibration saw."""

from collections.abc import Iterator, Sequence
from random import Random
from statistics import fmean
from typing import NamedTuple

import numpy as np
from sklearn.metrics import silhouette_samples

from chartstream.core.arrays import Float32Array
from chartstream.core.errors import ChartstreamError
from chartstream.coverage.accuracy import (
    NoteOutcome,
    compute_estimate_standard_error,
    estimate_group_accuracy,
    measure_accuracy,
)
from chartstream.coverage.calibration import DEFAULT_CALIBRATION, Calibration
from chartstream.coverage.calibration_fit import fit_calibration


class GroupResult(NamedTuple):
    """One held-out group of notes.

    Attributes:
        standard_error: The sampling error of `f1` - `estimated_f1`, which no estimator can remove.
        target_fraction: The fraction of notes whose estimate reaches the target.
        score: The mean similarity to the annotated notes.
    """

    name: str
    note_count: int
    f1: float
    estimated_f1: float
    standard_error: float
    target_fraction: float
    score: float
    silhouette: float


class SiteCalibrationResult(NamedTuple):
    """Means over trials, each measured on the notes outside its calibration sample.

    Attributes:
        within_tolerance: The fraction of trials whose F1 error is at most `SITE_TOLERANCE`.
        margin_coverage: The fraction in which the true F1 is within `estimate_margin` of the estimate.
        interval_coverage: The fraction in which the true F1 is in the interval of the sample's F1.
    """

    f1: float
    error_before: float
    f1_error: float
    precision_error: float
    recall_error: float
    within_tolerance: float
    margin: float
    margin_coverage: float
    interval_coverage: float


SITE_TOLERANCE = 0.04


def evaluate_group(
    name: str, outcomes: Sequence[NoteOutcome], calibration: Calibration, silhouette: float
) -> GroupResult:
    estimates = [each.estimate_accuracy(calibration).f1 for each in outcomes]
    return GroupResult(
        name,
        len(outcomes),
        measure_accuracy(outcomes, calibration).f1.value,
        estimate_group_accuracy(outcomes, calibration).f1,
        compute_estimate_standard_error(outcomes, calibration),
        fmean(estimate >= calibration.target_f1 for estimate in estimates),
        fmean(each.score for each in outcomes),
        silhouette,
    )


def hold_out_each_kind(
    calibration_notes: Sequence[tuple[str, NoteOutcome]],
    report_notes: Sequence[tuple[str, NoteOutcome]],
    report_vectors: Float32Array,
) -> Iterator[GroupResult]:
    """Evaluate each kind of `report_notes` under a calibration fitted to the other kinds.

    Args:
        calibration_notes: The kind and outcome of each note to fit to.
        report_notes: The kind and outcome of each note to evaluate.
        report_vectors: The vector of each of `report_notes`, for the silhouette.

    Raises:
        ChartstreamError: If `report_notes` has fewer than 3 kinds, or no kind has 2 notes.
    """
    kinds = np.array([kind for kind, _ in report_notes])
    names = sorted(set(kinds.tolist()))
    if not 2 < len(names) < len(kinds):
        raise ChartstreamError(
            f"found {len(names)} document types in {len(kinds)} notes; at least 3 types and more notes than "
            "types are required"
        )
    silhouettes = silhouette_samples(report_vectors, kinds)
    for name in names:
        others = [outcome for kind, outcome in calibration_notes if kind != name]
        yield evaluate_group(
            name,
            [outcome for kind, outcome in report_notes if kind == name],
            fit_calibration(others, DEFAULT_CALIBRATION, "reference"),
            float(silhouettes[kinds == name].mean()),
        )


def simulate_site_calibration(
    outcomes: Sequence[NoteOutcome], prior: Calibration, note_count: int, trial_count: int, seed: int
) -> SiteCalibrationResult:
    """Calibrate on `note_count` random notes, `trial_count` times.

    Raises:
        ChartstreamError: If `outcomes` has fewer than twice `note_count` notes.
    """
    if len(outcomes) < 2 * note_count:
        raise ChartstreamError(f"found {len(outcomes)} notes; at least {2 * note_count} are required")
    random, trials = Random(seed), []
    for _ in range(trial_count):
        shuffled = random.sample(outcomes, len(outcomes))
        sample, remaining = shuffled[:note_count], shuffled[note_count:]
        calibration = fit_calibration(sample, prior, "site")
        measured, actual = measure_accuracy(sample, calibration), measure_accuracy(remaining, calibration)
        estimate, f1 = estimate_group_accuracy(remaining, calibration), actual.f1.value
        error = abs(estimate.f1 - f1)
        trials.append(
            SiteCalibrationResult(
                f1=f1,
                error_before=abs(estimate_group_accuracy(remaining, prior).f1 - f1),
                f1_error=error,
                precision_error=abs(estimate.precision - actual.precision.value),
                recall_error=abs(estimate.recall - actual.recall.value),
                within_tolerance=error <= SITE_TOLERANCE,
                margin=measured.estimate_margin,
                margin_coverage=error <= measured.estimate_margin,
                interval_coverage=measured.f1.low <= f1 <= measured.f1.high,
            )
        )
    return SiteCalibrationResult(*np.mean(trials, axis=0).tolist())
