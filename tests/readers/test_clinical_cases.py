"""Model-written HL7, FHIR, CDA and Kafka Connect files, each with the notes that must stand."""

import argparse
import json
from pathlib import Path

import pytest

from chartstream.writers.latest_revision import iter_standing_notes
from chartstream_cli.inputs import Inputs, add_input_options
from chartstream_cli.main import main

CASES = Path(__file__).with_name("clinical_cases")
CDA_ROOT = "2.16.840.1.113883.19.4"
ASTHMA_SECTION = "Assessment\nHas asthma."

# File names, to the (id, patient id, text) of each standing note.
STANDING_NOTES = {
    "hl7_concatenated.hl7": [("d1", "patientA", "Has asthma."), ("d2", "patientB", "Has lymphoma.")],
    "same_id_two_patients.jsonl": [("0", "P501", "Has asthma."), ("0", "P777", "Has gout.")],
    "hl7_ei_namespace.hl7": [
        ("5501^RIS", "7001", "Right lower lobe pneumonia."),
        ("5501^PATHLIS", "7002", "Invasive adenocarcinoma."),
    ],
    "hl7_order_numbers_cross.hl7": [("8801", "7001", "Right lower lobe pneumonia.")],
    "hl7_pid3.hl7": [
        ("D2", "7001", "Has asthma."),
        ("D3", "7003", "Has gout."),
        ("D4", "7003", "Has epilepsy."),
    ],
    "hl7_msh11_training.hl7": [("D5", "7001", "Has asthma."), ("D5", "7001", "Has rabies.")],
    "hl7_panel_first_cancelled.hl7": [("6601^LIS", "7001", "Invasive adenocarcinoma.")],
    "hl7_cwe_diagnosis.hl7": [
        ("6602^LIS", "7001", "Gross\nReceived in formalin.\n\nFinal diagnosis\nAdenocarcinoma")
    ],
    "hl7_cda_mime.hl7": [("D8", "7001", ASTHMA_SECTION)],
    "hl7_ed_no_encoding.hl7": [("R1", "P501", "Has asthma. No fever.")],
    "rtf_cut_inside_control_word.hl7": [("D1", "P501", "No fever\nPneumonia on the film.")],
    "fhir_superseded.ndjson": [("new", "p1", "Has sarcoidosis.")],
    "fhir_replaces_identifier.ndjson": [("42", "p2", "Has asthma."), ("18", "p1", "Has sarcoidosis.")],
    "fhir_composition_replaces.ndjson": [("Composition/c2", "p1", "Assessment\nHas sarcoidosis.")],
    "fhir_history.json": [("h1", "p1", "Has asthma.")],
    "fhir_subjects.ndjson": [
        ("s1", "7001", "Has asthma."),
        ("s2", "7002", "Has gout."),
        ("s3", None, "Has epilepsy."),
        ("s4", "7004", "Has anemia."),
    ],
    "fhir_binary_in_same_file.ndjson": [("u1", "P501", "Has asthma.")],
    "fhir_pdf_conclusion.json": [("DiagnosticReport/r1", None, "Acute appendicitis.")],
    "fhir_versioned_binary.json": [("v1", "p1", "Has asthma.")],
    "cda_masked_ssn.xml": [(f"{CDA_ROOT}^k1", "7001", ASTHMA_SECTION)],
    "cda_nullflavor_a.xml cda_nullflavor_b.xml": [
        (f"{CDA_ROOT}^na", "7001", ASTHMA_SECTION),
        (f"{CDA_ROOT}^nb", "7002", ASTHMA_SECTION),
    ],
    "cda_set_v1.xml cda_set_v2.xml": [(f"{CDA_ROOT}^a2", "7001", "Assessment\nHas sarcoidosis.")],
    "cda_set_v2.xml cda_set_v1.xml": [(f"{CDA_ROOT}^a2", "7001", "Assessment\nHas sarcoidosis.")],
    "cda_deflate.xml": [(f"{CDA_ROOT}^z1", "7001", "Has asthma.")],
    "cda_words_glued.xml": [("2.25.4409^G1", "P501", "Encounters\nSeen for cellulitis\nNorthgate Clinic")],
    "connect_logical_types.jsonl": [("123456", None, "Has asthma.")],
}

# File name, to the exit code and a phrase on standard error.
REPORTS = {
    "same_id_two_patients.jsonl": (0, "one note id has two patients"),
    "fhir_page1.json": (0, "one page of 500 results"),
    "fhir_pdf_conclusion.json": (0, "the note is its `conclusion`"),
    "hl7_continuation.hl7": (1, "continuation (DSC"),
    "cda_no_narrative.xml": (1, "has no text"),
}


def open_cases(names):
    parser = argparse.ArgumentParser()
    add_input_options(parser)
    return Inputs(parser.parse_args([str(CASES / name) for name in names.split()]))


@pytest.mark.parametrize("names", STANDING_NOTES)
def test_standing_notes(names):
    inputs = open_cases(names)
    notes = [(note.id, note.patient_id, note.text) for note in iter_standing_notes(inputs)]
    assert (notes, inputs.exit_code) == (STANDING_NOTES[names], 0)


@pytest.mark.parametrize("name", REPORTS)
def test_problem_is_reported(name, capsys):
    inputs = open_cases(name)
    exit_code, phrase = REPORTS[name]
    assert bool(list(inputs)) == (exit_code == 0)
    assert inputs.exit_code == exit_code
    assert phrase in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "date"), [("fhir_date.json", "2009-06-01"), ("connect_logical_types.jsonl", "2024-03-05")]
)
def test_clinical_time(name, date):
    (note,) = open_cases(name)
    assert note.time.date().isoformat() == date


def test_obx3_opens_sections():
    (note,) = open_cases("hl7_obx3_sections.hl7")
    assert [(item.loinc, note.text[item.start : item.end]) for item in note.sections] == [
        ("10164-2", "History of present illness\nCough for three days."),
        ("10157-6", "Family history\nColon cancer. Diabetes."),
        ("48765-2", "Allergies\nPenicillin."),
    ]


def test_pdf_beside_a_signature_is_read():
    (note,) = open_cases("pdf_dropped_silently.hl7")
    assert {"cellulitis", "cefazolin"} <= set(note.text.lower().replace(".", " ").split())


def test_cda_table_has_a_row_per_line():
    (note,) = open_cases("table_status_after_date.xml")
    assert "\nProblem\tNoted\tStatus\nPulmonary embolism\t03/02/2023\tRuled out\n" in note.text


def run_cases(capfd, names, *options):
    assert main(["run", *(str(CASES / name) for name in names.split()), *options]) == 0
    return capfd.readouterr().out


@pytest.mark.slow
def test_results_have_document_status_and_section_context_but_no_identifiers(capfd):
    output = run_cases(capfd, "hl7_txa17_draft.hl7 hl7_obx3_sections.hl7 obx3_label_dropped.hl7")
    draft, *sectioned = map(json.loads, output.splitlines())
    assert (draft["document_status"], draft["patient_authority"]) == ("draft", "ELM")
    affirmed = [[item["text"] for item in result["entities"] if item["affirmed"]] for result in sectioned]
    assert affirmed == [["Cough"], ["Asthma"]]
    assert "Quill" not in output


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("table_status_after_date.xml", {"Pulmonary embolism": False, "Bronchitis": False, "Asthma": True}),
        ("table_unrelated_cell_as_answer.xml", {"Hypertension": True, "Asthma": True}),
        ("table_scope_crosses_rows.xml", {"cephalexin": True}),
        ("escaped_line_breaks.hl7", {"fracture": False, "Osteoarthritis": True, "Gout": True}),
    ],
)
def test_entities_follow_the_layout(name, expected, capfd):
    entities = json.loads(run_cases(capfd, name))["entities"]
    assert {
        word: item["affirmed"] for word in expected for item in entities if word in item["text"]
    } == expected


@pytest.mark.slow
def test_vaccine_is_not_a_diagnosis(capfd):
    result = json.loads(run_cases(capfd, "vaccine_as_diagnosis.xml"))
    assert [section["loinc"] for section in result["sections"]] == ["11369-6"]
    assert not any(item["label"] == "diagnosis" and item["affirmed"] for item in result["entities"])


@pytest.mark.slow
def test_fhir_export_keeps_each_patients_namespace(capfd, tmp_path):
    reference = "https://a.example/r4/Patient/p1"
    absolute = tmp_path / "absolute.json"
    absolute.write_text((CASES / "fhir_date.json").read_text().replace("Patient/p1", reference))
    output = run_cases(capfd, "hl7_pid3.hl7", str(absolute), "--format", "fhir")
    *hl7_subjects, fhir_subject = (json.loads(line)["subject"] for line in output.splitlines())
    assert [subject["identifier"]["value"] for subject in hl7_subjects] == ["7001", "7003", "7003"]
    assert hl7_subjects[1] != hl7_subjects[2]
    assert fhir_subject == {"reference": reference}


@pytest.mark.slow
def test_export_keeps_both_patients_and_only_the_highest_version(capfd):
    output = run_cases(capfd, "same_id_two_patients.jsonl cda_set_v2.xml cda_set_v1.xml", "--format", "csv")
    assert [word in output for word in ("asthma", "gout", "sarcoidosis", "lymphoma")] == [True] * 3 + [False]
