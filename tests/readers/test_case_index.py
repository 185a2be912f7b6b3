"""Runs `chartstream run` on every row of file_cases/index.tsv, and checks the row's expected result."""

import csv
import json
from dataclasses import dataclass
from pathlib import Path

import pytest

from chartstream_cli.main import main

pytestmark = pytest.mark.slow

DIRECTORIES = [Path(__file__).with_name(name) for name in ("file_cases", "clinical_cases")]
ROWS = list(csv.DictReader((DIRECTORIES[0] / "index.tsv").read_text().splitlines(), delimiter="\t"))


@dataclass
class Run:
    exit_code: int
    output: str
    errors: str
    report: str

    def get_results(self):
        return [json.loads(line) for line in self.output.splitlines()]

    def get_values(self, field):
        return [result.get(field) for result in self.get_results()]

    def get_statuses(self):
        return {result["id"]: result["status"] for result in self.get_results()}

    def find_entities(self, word):
        entities = (entity for result in self.get_results() for entity in result.get("entities", ()))
        return [entity for entity in entities if word in entity["text"].lower()]

    def has_entities(self, affirmed="", negated="", unaffirmed=""):
        """Each argument is space-separated words. An `unaffirmed` word may also be untagged."""
        return (
            all(any(item["affirmed"] for item in self.find_entities(word)) for word in affirmed.split())
            and all(
                any(item["negation"] == "negated" for item in self.find_entities(word))
                for word in negated.split()
            )
            and not any(
                item["affirmed"]
                for word in f"{negated} {unaffirmed}".split()
                for item in self.find_entities(word)
            )
        )

    def has_words(self, present="", absent=""):
        text = self.output.lower()
        return all(word in text for word in present.split()) and not any(
            word in text for word in absent.split()
        )

    def get_patient_references(self):
        subjects = (resource.get("subject") for resource in map(json.loads, self.output.splitlines()))
        return {json.dumps(subject) for subject in subjects if subject}


def expect_entities(*arguments, **keywords):
    return lambda run: run.has_entities(*arguments, **keywords)


def expect_words(*arguments):
    return lambda run: run.has_words(*arguments)


CHECKS = {
    "hl7_concatenated.hl7": lambda run: run.get_values("patient_id") == ["patientA", "patientB"],
    "csv_stray_quote_leak.csv": lambda run: (
        run.get_values("id") == ["2"]
        and not any(word in run.output + run.errors + run.report for word in ("Jane", "4455667", "with wife"))
    ),
    "csv_stray_quote.csv": lambda run: (run.get_values("id"), run.exit_code) == (["2"], 1),
    "same_id_two_patients.jsonl": lambda run: run.has_words("asthma gout") and "two patients" in run.errors,
    "hl7_ei_namespace.hl7": expect_words("pneumonia adenocarcinoma"),
    "hl7_order_numbers_cross.hl7": lambda run: run.get_statuses()["8801"] == "active",
    "hl7_pid3.hl7": lambda run: run.has_words("7001 7003") and len(run.get_patient_references()) == 3,
    "hl7_msh11_training.hl7": lambda run: (
        len(set(run.get_values("source"))) == 2 and run.has_entities("asthma")
    ),
    "hl7_panel_first_cancelled.hl7": lambda run: (
        run.has_entities("adenocarcinoma") and run.get_statuses()["6601^LIS"] == "active"
    ),
    "hl7_continuation.hl7": lambda run: run.exit_code == 1 and "DSC" in run.errors,
    "hl7_txa17_draft.hl7": lambda run: run.get_values("document_status") == ["draft"],
    "fhir_superseded.ndjson": expect_words("sarcoidosis", "lymphoma"),
    "fhir_replaces_identifier.ndjson": lambda run: (
        run.get_statuses()["42"] == "active" and (run.get_statuses()["17"] == "retracted" or run.errors)
    ),
    "fhir_composition_replaces.ndjson": lambda run: run.get_statuses()["Composition/c1"] == "retracted",
    "fhir_history.json": expect_words("h1 asthma"),
    "fhir_subjects.ndjson": expect_words("7001 7002 7004", "7003"),
    "fhir_date.json": lambda run: run.get_values("time")[0].startswith("2009-06-01"),
    "fhir_page1.json": lambda run: "one page of 500" in run.errors,
    "cda_masked_ssn.xml": lambda run: run.get_values("patient_id") == ["7001"],
    "cda_nullflavor_a.xml cda_nullflavor_b.xml": lambda run: run.get_values("patient_id") == ["7001", "7002"],
    "cda_set_v1.xml cda_set_v2.xml": expect_words("sarcoidosis", "lymphoma"),
    "connect_logical_types.jsonl": lambda run: (
        run.get_values("id") == ["123456"] and run.get_values("time")[0].startswith("2024-03-05")
    ),
    "omop_input.jsonl": lambda run: (
        all(abs(int(row["note_id"])) < 2**31 for row in csv.DictReader(run.output.splitlines()))
        and (run.exit_code == 0 or "integer" in run.errors)
    ),
    "omop_snippet.txt": lambda run: (
        run.has_words("", "quill 4471902 555-0142") and (run.has_words("asthma") or "integer" in run.errors)
    ),
    "note_split_over_rows.csv": lambda run: (
        run.get_values("id") == ["7001"] and run.has_entities("asthma albuterol", "chest palpitations")
    ),
    "data_row_taken_as_header.csv": lambda run: run.get_values("patient_id") == ["501", "502", "503"],
    "table_status_after_date.xml": expect_entities("asthma", "embolism bronchitis"),
    "table_unrelated_cell_as_answer.xml": expect_entities("hypertension asthma"),
    "table_scope_crosses_rows.xml": expect_entities("cephalexin"),
    "vaccine_as_diagnosis.xml": lambda run: (
        not any(item["affirmed"] and item["label"] == "diagnosis" for item in run.find_entities("influenza"))
    ),
    "html_in_text_field.csv": expect_entities("cough", "fever chest"),
    "escaped_line_breaks.hl7": expect_entities("osteoarthritis gout", "fracture"),
    "spaces_for_line_breaks.csv": expect_entities("cough asthma prednisone", "fever"),
    "deid_underscores.csv": expect_entities("pneumonia ceftriaxone"),
    "obx3_label_dropped.hl7": expect_entities("asthma", unaffirmed="cancer diabetes"),
    "rtf_checkboxes.rtf": expect_entities("cough", unaffirmed="fever rash"),
    "pdf_dropped_silently.hl7": expect_entities("cellulitis cefazolin"),
    "pdf_not_read.pdf": expect_entities("asthma", "fever"),
    "cda_no_narrative.xml": lambda run: run.exit_code == 1 and "no text" in run.errors,
    "cda_words_glued.xml": lambda run: (
        [(item["text"], item["affirmed"]) for item in run.find_entities("cellulitis")]
        == [("cellulitis", True)]
    ),
    "rtf_cut_inside_control_word.hl7": expect_entities("pneumonia", "fever"),
    "hl7_ed_no_encoding.hl7": expect_entities("asthma", "fever"),
    "fhir_binary_in_same_file.ndjson": lambda run: (
        run.get_values("id") == ["u1"] and run.has_entities("asthma")
    ),
    "hl7_obx3_sections.hl7": lambda run: (
        run.has_entities("cough", unaffirmed="cancer diabetes penicillin")
        and run.has_words("10164-2 10157-6 48765-2")
    ),
    "hl7_cwe_diagnosis.hl7": expect_entities("adenocarcinoma"),
    "hl7_cda_mime.hl7": expect_entities("asthma"),
    "cda_deflate.xml": expect_entities("asthma"),
    "fhir_pdf_conclusion.json": expect_entities("appendicitis"),
    "fhir_versioned_binary.json": expect_entities("asthma"),
}


def find_case(name):
    return next(directory / name for directory in DIRECTORIES if (directory / name).exists())


@pytest.mark.parametrize("row", ROWS, ids=[row["files"] for row in ROWS])
def test_row_gives_expected_result(row, tmp_path, capfd):
    report = tmp_path / "report.html"
    options = [str(report) if option == "FILE" else option for option in row["options"].split()]
    exit_code = main(["run", *(str(find_case(name)) for name in row["files"].split()), *options])
    run = Run(exit_code, *capfd.readouterr(), report.read_text() if report.exists() else "")
    assert CHECKS[row["files"]](run), row["expected"]
