"""The shipped bundles with the default pipeline. docs/modifiers.md gives the measured figures."""

import pytest

from benchmarks.modifiers import score_links
from chartstream import load
from labels.join import write_splits
from recipes.modifiers_data import read_labelled_notes
from tests.support import require_public_data


@pytest.fixture(scope="module")
def calibration_examples(tmp_path_factory):
    directory = tmp_path_factory.mktemp("labels")
    write_splits(require_public_data("data"), directory)
    return list(read_labelled_notes(directory / "blind-calibration.jsonl"))


@pytest.mark.public_data
@pytest.mark.parametrize(
    ("given_entities", "min_scores"), [(False, (0.91, 0.86, 0.76)), (True, (0.92, 0.92, 0.83))]
)
def test_link_f1_on_model_labelled_notes(calibration_examples, given_entities, min_scores):
    scores = score_links(calibration_examples, given_entities=given_entities)
    for group, min_score in zip(
        ("drug details", "values", "site, side, severity, size"), min_scores, strict=True
    ):
        assert scores[group] >= min_score, scores


@pytest.mark.parametrize(
    ("model", "text"),
    [
        ("en", "<p>Continue <b>lisinopril</b> 2.5 mg.</p>"),
        ("es", "Se inicia tratamiento con enalapril 2,5 mg."),
    ],
)
def test_default_pipeline_gives_a_dose_with_source_offsets(model, text):
    [result] = load(model)([text])
    [dose] = (each for entity in result.entities for each in entity.modifiers)
    assert (dose.type, dose.text, dose.number, dose.unit) == ("dose", text[dose.start : dose.end], 2.5, "mg")


def test_disabled_component_leaves_the_field_out():
    [result] = load(disable=["modifiers"])(["Continue lisinopril 10 mg."])
    assert [entity.modifiers for entity in result.entities] == [None]
