"""The shipped bundle's accuracy, with heads and rules merged. docs/context.md gives the measured figures."""

import pytest

from benchmarks.context import classify_spans, run_chartstream, score_labels, score_negex
from chartstream import load
from labels.join import write_splits
from tests.assertion.case_format import CASES_DIRECTORY, find_expectation_mismatches, read_cases
from tests.support import read_jsonl, require_public_data

pytestmark = pytest.mark.public_data


@pytest.fixture(scope="module")
def calibration_notes(tmp_path_factory):
    directory = tmp_path_factory.mktemp("labels")
    write_splits(require_public_data("data"), directory)
    return read_jsonl(directory / "blind-calibration.jsonl")


@pytest.mark.parametrize(
    ("use_heads", "max_false_affirmed", "min_true_affirmed", "min_status_recall"),
    [pytest.param(True, 0.07, 0.98, 0.83, id="merged"), pytest.param(False, 0.14, 0.975, 0.79, id="rules")],
)
def test_affirmed_and_status_on_model_labelled_notes(
    calibration_notes, use_heads, max_false_affirmed, min_true_affirmed, min_status_recall
):
    scores = score_labels(calibration_notes, use_heads=use_heads)
    assert scores["false_affirmed"] <= max_false_affirmed
    assert scores["true_affirmed"] >= min_true_affirmed
    assert scores["status_recall"] >= min_status_recall


@pytest.mark.parametrize(("name", "min_fraction"), [("context.jsonl", 1.0), ("ehr_text.jsonl", 0.93)])
def test_cases_pass_with_predicted_entities(name, min_fraction):
    cases = read_jsonl(require_public_data(f"cases/{name}"))
    results = load()([case["text"] for case in cases])
    failed = [
        case["id"]
        for case, result in zip(cases, results, strict=True)
        if find_expectation_mismatches(case, result.entities)
    ]
    assert len(failed) <= (1 - min_fraction) * len(cases), failed


def test_heads_seldom_override_a_regression_case():
    cases = [case for path in CASES_DIRECTORY.iterdir() for case in read_cases(path.name)]
    results = classify_spans([(case.text, case.entities) for case in cases])
    failed = [case.name for case, result in zip(cases, results, strict=True) if case.compare(result.entities)]
    assert len(failed) <= 0.01 * len(cases), failed


def test_negation_f1_on_the_negex_kit():
    require_public_data("data/context")
    assert dict(score_negex(run_chartstream))["NegEx kit, whole: negation F1"] >= 0.98
