"""The estimate as the pipeline publishes it."""

from pathlib import Path

import msgspec
import pytest

from chartstream import load
from chartstream.core.errors import ChartstreamError
from chartstream.pipeline.factory import Stage
from chartstream.pipeline.wire import build_assignment, restore_document
from chartstream.records.notes import Note
from chartstream.records.topics import Assignment

ROUTINE_TEXT = (
    "She has hypertension, asthma and diabetes. She denies fever, cough and chest pain. "
    "Medications: aspirin 81 mg daily, metformin 500 mg twice daily and lisinopril 10 mg daily."
)
MISSPELLED_TEXT = (
    "The patient has pain with a tumor bed nodular fibrotic chnge, "
    "focal ductal stromal atypia like reaction, "
    "skin brkdown tenderness area and a tight band feeling. She takes her water pil and the zorvex patch."
)
SPANISH_TEXT = (
    "Paciente de 54 años con dolor abdominal, fiebre y diarrea desde hace tres días. Niega vómitos."
)


@pytest.fixture(scope="module")
def pipeline():
    return load("en")


def test_covered_follows_the_estimate(pipeline):
    routine, misspelled = (result.coverage for result in pipeline([ROUTINE_TEXT, MISSPELLED_TEXT]))
    assert misspelled.estimated_f1 < pipeline.bundle.calibration.target_f1 < routine.estimated_f1
    assert (routine.covered, misspelled.covered) == (True, False)


def test_estimated_f1_is_the_harmonic_mean_of_precision_and_recall(pipeline):
    for coverage in (result.coverage for result in pipeline([ROUTINE_TEXT, MISSPELLED_TEXT])):
        precision, recall = coverage.estimated_precision, coverage.estimated_recall
        assert coverage.estimated_f1 == pytest.approx(2 * precision * recall / (precision + recall), abs=1e-3)


def test_tagger_stage_keeps_the_similarity_score(pipeline):
    note = Note(id="1", text=MISSPELLED_TEXT)
    [assigned] = pipeline.process_notes([note], [Stage.FEATURIZER, Stage.CLUSTERER])
    assert assigned.coverage.estimated_f1 is None
    assert pipeline([note])[0].coverage.score == assigned.coverage.score


def test_similarity_decides_for_given_entities():
    [result] = load("en", given_entities=True, target_f1=1)([{"text": ROUTINE_TEXT, "entities": []}])
    assert (result.coverage.covered, result.coverage.estimated_f1) == (True, None)


def test_site_target_replaces_the_default():
    assert not load("en", target_f1=1)([ROUTINE_TEXT])[0].coverage.covered
    assert load("en", target_f1=0.1)([MISSPELLED_TEXT])[0].coverage.covered


@pytest.mark.parametrize("target_f1", [-0.1, 80, float("nan")])
def test_invalid_target_is_rejected(target_f1):
    with pytest.raises(ChartstreamError, match="from 0 to 1"):
        load("en", target_f1=target_f1)


def test_foreign_text_has_a_low_estimate_and_is_not_covered_at_any_target():
    [result] = load("en", target_f1=0)([SPANISH_TEXT])
    assert result.coverage.estimated_f1 < 0.3
    assert not result.coverage.covered


@pytest.mark.parametrize("text", [ROUTINE_TEXT, SPANISH_TEXT], ids=["English", "Spanish"])
def test_estimate_is_the_same_after_the_assignments_topic(pipeline, text):
    note, manifest = Note(id="1", text=text), pipeline.bundle.manifest
    [assigned] = pipeline.process_notes([note], [Stage.FEATURIZER, Stage.CLUSTERER])
    record = msgspec.json.decode(msgspec.json.encode(build_assignment(assigned, manifest)), type=Assignment)
    document = restore_document(record, manifest)
    pipeline.process_batch([document], [Stage.TAGGER])
    assert document.coverage == pipeline([note])[0].coverage


@pytest.mark.parametrize("file_name", ["not_clinical.txt", "medical_metaphors.txt"])
def test_non_clinical_text_is_not_covered_at_any_target(file_name):
    texts = Path(__file__).with_name(file_name).read_text().splitlines()
    results = load("en", target_f1=0)(texts)
    assert [text for text, result in zip(texts, results, strict=True) if result.coverage.covered] == []


@pytest.mark.parametrize(
    "text",
    [
        "Patient fell playing football and has ankle pain and swelling.",
        "He is a farmer who presents with cough and fever after a storm.",
        "Hit by a car in traffic. CT shows a femur fracture.",
    ],
)
def test_clinical_text_may_mention_an_everyday_topic(text):
    assert load("en", target_f1=0)([text])[0].coverage.covered


def test_short_note_with_a_certain_entity_is_covered(pipeline):
    assert all(
        result.coverage.covered for result in pipeline(["She denies fever.", "Takes aspirin 81 mg daily."])
    )
