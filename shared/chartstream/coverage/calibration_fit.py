"""Fit a calibration to a tagger's predictions for annotated notes that it was not trained on."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace
from scipy.optimize import brentq, minimize
from scipy.special import expit

from chartstream.core.errors import ChartstreamError
from chartstream.coverage.accuracy import Float64Array, NoteOutcome, OutcomeCounts, measure_accuracy
from chartstream.coverage.calibration import (
    Calibration,
    Origin,
    compute_log_odds,
    compute_note_features,
    compute_target,
)

# L2 penalties towards the prior's coefficients. Errors cluster within a note, so the likelihoods overstate
# the evidence about fourfold; a penalty of 64 amounts to a prior standard deviation of 0.25. The weight of
# similarity stays close to its prior, since notes from the training clusters cannot determine it.
_F1_PENALTIES = (1.0, 64.0, 1000.0)
_CONFIDENCE_PENALTIES = (1.0, 16.0, 32.0)
_PRIOR_MENTION_COUNT = 6  # Keeps the intercept finite when the measured F1 is 0 or 1.
_MAX_INTERCEPT = 12.0


def fit_calibration(outcomes: Sequence[NoteOutcome], prior: Calibration, origin: Origin) -> Calibration:
    """Fit a calibration under which the estimated F1 of `outcomes` as a group equals their measured F1.

    Args:
        outcomes: One per annotated note.
        prior: Supplies the coefficients that the fit shrinks towards, so that a few notes suffice.
        origin: With `site` the target of `prior` is kept, since a low F1 at a site must not lower its target.

    Raises:
        ChartstreamError: If `outcomes` has no annotated entity.
    """
    if not any(each.gold_count for each in outcomes):
        raise ChartstreamError("calibration requires at least one annotated entity")
    calibration = replace(
        prior,
        origin=origin,
        f1_coefficients=_round_coefficients(_fit_f1_coefficients(outcomes, prior)),
        confidence_coefficients=_round_coefficients(_fit_confidence_coefficients(outcomes, prior)),
    )
    measurement = measure_accuracy(outcomes, calibration)
    target_f1 = prior.target_f1 if origin == "site" else compute_target(measurement.f1.value)
    return replace(calibration, target_f1=target_f1, measurement=measurement)


def _fit_f1_coefficients(outcomes: Sequence[NoteOutcome], prior: Calibration) -> list[float]:
    """Fit the weights by penalized likelihood, then the intercept to the way that groups are averaged."""
    counts = OutcomeCounts.from_outcomes(outcomes)
    features = np.array([(1, *compute_note_features(each.expected_f1, each.score)) for each in outcomes])
    _, *weights = _fit_logistic_regression(
        features, 2 * counts.matched, counts.mentions, prior.f1_coefficients, _F1_PENALTIES
    )

    language_scores = np.array([each.language_score for each in outcomes])

    def estimate_group_f1(*coefficients: float) -> float:
        return float(np.average(expit(features @ coefficients) * language_scores, weights=counts.weights))

    prior_matches = _PRIOR_MENTION_COUNT * estimate_group_f1(*prior.f1_coefficients)
    f1 = (2 * counts.matched.sum() + prior_matches) / (counts.mentions.sum() + _PRIOR_MENTION_COUNT)
    # Foreign-language notes limit the estimate, so the measured F1 may be out of its range.
    f1 = np.clip(
        f1, estimate_group_f1(-_MAX_INTERCEPT, *weights), estimate_group_f1(_MAX_INTERCEPT, *weights)
    )
    intercept = brentq(lambda each: estimate_group_f1(each, *weights) - f1, -_MAX_INTERCEPT, _MAX_INTERCEPT)
    return [intercept, *weights]


def _fit_confidence_coefficients(outcomes: Sequence[NoteOutcome], prior: Calibration) -> list[float]:
    rows = [
        (1, compute_log_odds(confidence), compute_log_odds(outcome.expected_f1))
        for outcome in outcomes
        for confidence in outcome.confidences
    ]
    matches = np.array([match for outcome in outcomes for match in outcome.matches], np.float64)
    return _fit_logistic_regression(
        np.array(rows, np.float64).reshape(-1, 3),
        matches,
        np.ones_like(matches),
        prior.confidence_coefficients,
        _CONFIDENCE_PENALTIES,
    )


def _fit_logistic_regression(
    features: Float64Array,
    successes: Float64Array,
    trials: Float64Array,
    prior: Sequence[float],
    penalties: Sequence[float],
) -> list[float]:
    """Return the maximum a posteriori coefficients. All but the first, the intercept, are non-negative."""

    def compute_loss(coefficients: Float64Array) -> tuple[float, Float64Array]:
        log_odds, offsets = features @ coefficients, coefficients - prior
        loss = trials @ np.logaddexp(0, log_odds) - successes @ log_odds + offsets**2 @ penalties / 2
        return float(loss), (trials * expit(log_odds) - successes) @ features + offsets * penalties

    bounds = [(None, None), *[(0, None)] * (len(prior) - 1)]
    coefficients: list[float] = minimize(compute_loss, prior, jac=True, bounds=bounds).x.tolist()
    return coefficients


def _round_coefficients(coefficients: Sequence[float]) -> tuple[float, ...]:
    return tuple(round(each, 4) for each in coefficients)
