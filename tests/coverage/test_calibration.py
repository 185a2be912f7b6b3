"""The calibration's fit, on simulated taggers whose true accuracy is known."""

from random import Random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from chartstream.core.errors import ChartstreamError
from chartstream.coverage.accuracy import NoteOutcome, estimate_group_accuracy, measure_accuracy
from chartstream.coverage.calibration import DEFAULT_CALIBRATION, build_default_calibration
from chartstream.coverage.calibration_fit import fit_calibration
from chartstream.experiments.estimate import simulate_site_calibration


def simulate_outcomes(note_count, seed=0, difficulties=(0.02, 0.2), error_ratio=3):
    """Simulate a tagger that makes `error_ratio` times the errors that it expects."""
    random, outcomes = Random(seed), []
    for _ in range(note_count):
        difficulty, entity_count = random.uniform(*difficulties), random.randint(1, 40)
        confidences = [1 - random.uniform(0, 1.6 * difficulty) for _ in range(entity_count)]
        matches = [random.random() > error_ratio * (1 - each) for each in confidences]
        missed_count = sum(random.random() < error_ratio * difficulty for _ in range(entity_count))
        outcomes.append(
            NoteOutcome(1 - difficulty, 0.6, entity_count, sum(matches) + missed_count, confidences, matches)
        )
    return outcomes


@pytest.fixture(scope="module")
def calibration():
    return fit_calibration(simulate_outcomes(300), DEFAULT_CALIBRATION, "training")


@pytest.mark.parametrize("difficulties", [(0.02, 0.06), (0.14, 0.2)], ids=["easy", "hard"])
def test_estimates_match_the_accuracy_of_an_unseen_group(calibration, difficulties):
    group = simulate_outcomes(300, seed=1, difficulties=difficulties)
    measured = measure_accuracy(group, calibration)
    expected = (measured.f1.value, measured.precision.value, measured.recall.value)
    assert estimate_group_accuracy(group, calibration) == pytest.approx(expected, abs=0.03)


def test_confidence_matches_the_fraction_of_correct_entities(calibration):
    pairs = sorted(
        pair
        for each in simulate_outcomes(300, seed=1)
        for pair in zip(
            calibration.estimate_accuracy(each.expected_f1, each.score, each.confidences).confidences,
            each.matches,
            strict=True,
        )
    )
    for quartile in np.array_split(np.array(pairs), 4):
        assert quartile[:, 0].mean() == pytest.approx(quartile[:, 1].mean(), abs=0.05)


def test_training_sets_the_target_and_a_site_keeps_it(calibration):
    assert calibration.target_f1 == pytest.approx(calibration.measurement.f1.value - 0.05, abs=1e-3)
    site = fit_calibration(simulate_outcomes(30, error_ratio=4.5), calibration, "site")
    assert (site.target_f1, site.is_from_site, calibration.is_from_site) == (
        calibration.target_f1,
        True,
        False,
    )


def test_intervals_hold_about_90_percent_of_the_time():
    result = simulate_site_calibration(simulate_outcomes(400), DEFAULT_CALIBRATION, 30, 60, seed=0)
    assert result.f1_error < 0.03 < result.error_before
    assert 0.8 <= result.margin_coverage < 1
    assert 0.8 <= result.interval_coverage < 1


@pytest.mark.parametrize(
    "outcome",
    [
        pytest.param(NoteOutcome(0.99, 0.9, 2, 2, [1, 1], [True, True]), id="all correct"),
        pytest.param(NoteOutcome(0.99, 0.9, 2, 2, [1, 1], [False, False]), id="all wrong"),
        pytest.param(NoteOutcome(0.9, 0, 2, 2, [1, 1], [True, True], 0), id="foreign"),
        pytest.param(NoteOutcome(0, 0, 0, 3, [], []), id="no predictions"),
    ],
)
@pytest.mark.parametrize("note_count", [1, 20])
def test_degenerate_notes_give_a_finite_calibration_and_a_nonempty_interval(outcome, note_count):
    calibration = fit_calibration([outcome] * note_count, DEFAULT_CALIBRATION, "training")
    assert 0 < calibration.estimate_accuracy(0.9, 0.5, [0.5]).f1 < 1
    assert calibration.measurement.f1.low < calibration.measurement.f1.high


def test_notes_without_annotations_are_rejected():
    with pytest.raises(ChartstreamError, match="at least one annotated entity"):
        fit_calibration([NoteOutcome(0.9, 0.5, 1, 0, [0.9], [False])], DEFAULT_CALIBRATION, "site")


@given(st.floats(0, 1), st.floats(0, 1), st.lists(st.floats(0, 1), max_size=20))
def test_estimates_are_probabilities(expected_f1, score, confidences):
    f1, precision, recall, calibrated = DEFAULT_CALIBRATION.estimate_accuracy(expected_f1, score, confidences)
    assert all(0 <= round(value, 4) <= 1 for value in (f1, precision, recall, *calibrated))


@pytest.mark.parametrize(("dev_f1", "target_f1"), [(0.6, 0.55), (1.0, 0.75)])
def test_default_target_is_lowered_only_by_a_low_development_f1(dev_f1, target_f1):
    scores = {"a": {"f1": dev_f1, "matched": 50}, "b": {"f1": 0.0, "matched": 0}}
    assert build_default_calibration(scores).target_f1 == target_f1
