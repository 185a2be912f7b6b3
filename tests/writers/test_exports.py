import argparse
import csv
import gzip
import json
from datetime import UTC, datetime

import pyarrow.parquet
import pytest
from fhir.resources.R4B import get_fhir_model_class

from chartstream.core.errors import ChartstreamError, ChartstreamWarning
from chartstream.records.results import Cluster, Concept, Coverage, Entity, Modifier, Result
from chartstream_cli.main import main
from chartstream_cli.outputs import add_output_options, open_output

TEXT = "Crohn's disease, cough, colonoscopy, mesalamine. No fever. Mother had asthma."


def build_entity(text, label, **fields):
    context = {"negation": "found", "temporality": "recent", "experiencer": "patient", "affirmed": True}
    start = TEXT.index(text)
    return Entity(start, start + len(text), text, label, 0.9, **context | fields)


ENTITIES = (
    build_entity("Crohn's disease", "diagnosis", concepts=(Concept("K50.90", "Crohn's disease"),)),
    build_entity("cough", "symptom"),
    build_entity("colonoscopy", "procedure"),
    build_entity("mesalamine", "medication"),
    build_entity("fever", "symptom", negation="negated", affirmed=False, cue="No"),
    build_entity(
        "asthma", "diagnosis", experiencer="first_degree_relative", temporality="historic", affirmed=False
    ),
)


def build_result(**fields):
    defaults = {
        "id": "1",
        "source": "epic",
        "patient_id": "p-1",
        "time": datetime(2024, 3, 5, 14, 30, tzinfo=UTC),
        "revision": 5,
        "status": "active",
        "model": "en-1",
        "cluster": Cluster(4, 12),
        "coverage": Coverage(0.83, True),
        "entities": ENTITIES,
        "text": TEXT,
    }
    return Result(**defaults | fields)


def export_results(path, results, *options, latest=False, inputs=()):
    parser = argparse.ArgumentParser()
    add_output_options(parser)
    parser.set_defaults(inputs=inputs)
    with open_output(parser.parse_args(["--out", str(path), *options]), latest=latest) as write:
        for item in results:
            write([item])
    return path


def read_csv_rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def read_json_lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def test_csv_and_parquet_rows_match(tmp_path):
    rows = read_csv_rows(export_results(tmp_path / "out.csv", [build_result()]))
    parquet_rows = pyarrow.parquet.read_table(
        export_results(tmp_path / "out.parquet", [build_result()])
    ).to_pylist()
    assert (
        [row["text"] for row in rows]
        == [row["text"] for row in parquet_rows]
        == [item.text for item in ENTITIES]
    )
    assert list(rows[0]) == list(parquet_rows[0])
    assert (rows[4]["affirmed"], rows[4]["cue"], rows[4]["time"]) == (
        "false",
        "No",
        "2024-03-05T14:30:00+00:00",
    )
    assert (parquet_rows[0]["concepts"], parquet_rows[0]["cluster"], parquet_rows[4]["affirmed"]) == (
        "K50.90",
        4,
        False,
    )
    assert [row["note_text"] for row in parquet_rows[:2]] == [TEXT, None]


def test_empty_results_write_schema(tmp_path):
    assert pyarrow.parquet.read_table(export_results(tmp_path / "out.parquet", [])).num_rows == 0
    assert export_results(tmp_path / "out.csv", []).read_text().startswith("id,source,")


@pytest.mark.parametrize("name", ["csv", "omop"])
@pytest.mark.parametrize("cell", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1"], ids=repr)
def test_formulas_are_escaped(tmp_path, name, cell):
    hostile = build_result(
        id=cell if name == "csv" else "1", entities=(Entity(0, 1, cell, "symptom"),), text=cell
    )
    (row,) = read_csv_rows(export_results(tmp_path / "out", [hostile], "--format", name))
    assert f"'{cell}" in row.values()
    assert not any(value.lstrip().startswith(("=", "+", "-", "@")) for value in row.values())


def test_tables_omit_superseded_and_retracted_results(tmp_path):
    results = [
        build_result(id="edited"),
        build_result(id="retracted"),
        build_result(id="retracted", source="cerner", entities=ENTITIES[2:3]),
        build_result(id="edited", entities=ENTITIES[1:2]),
        build_result(id="retracted", revision=6, status="retracted", entities=()),
        build_result(id="retracted"),
        build_result(id="edited", revision=4),
    ]
    rows = read_csv_rows(export_results(tmp_path / "out.csv", results))
    assert [(row["source"], row["text"]) for row in rows] == [("epic", "cough"), ("cerner", "colonoscopy")]
    assert len(read_json_lines(export_results(tmp_path / "all.jsonl", results))) == len(results)
    latest = read_json_lines(export_results(tmp_path / "latest.jsonl", results, latest=True))
    assert [item["status"] for item in latest] == ["active", "retracted", "active"]


def test_omop_term_exists_and_modifiers(tmp_path):
    rows = read_csv_rows(export_results(tmp_path / "out.csv", [build_result()], "--format", "omop"))
    assert [row["term_exists"] for row in rows] == ["Y", "Y", "Y", "Y", "N", "N"]
    assert [row["note_nlp_id"] for row in rows] == ["1", "2", "3", "4", "5", "6"]
    asthma = rows[-1]
    assert (asthma["offset"], asthma["term_temporal"]) == (str(TEXT.index("asthma")), "past")
    assert "Mother had asthma" in asthma["snippet"]
    assert "experiencer=first_degree_relative" in asthma["term_modifiers"].split(";")


@pytest.mark.parametrize(
    "fields",
    [{}, {"patient_id": None, "time": None}, {"patient_id": "MRN 12/3", "id": "a b/c"}],
    ids=["usual", "no patient or time", "ids that are invalid in FHIR"],
)
@pytest.mark.slow
def test_fhir_is_valid_and_contains_only_affirmed_entities(tmp_path, fields):
    path = export_results(tmp_path / "out.ndjson", [build_result(**fields)], "--format", "fhir")
    resources = read_json_lines(path)
    resource_types = [resource["resourceType"] for resource in resources]
    assert resource_types == ["Condition", "Observation", "Procedure", "MedicationStatement"]
    for resource_type, resource in zip(resource_types, resources, strict=True):
        get_fhir_model_class(resource_type).model_validate(resource)
    assert len({resource["id"] for resource in resources}) == 4
    assert not any(word in path.read_text() for word in ("fever", "asthma", "null"))


def test_gz_suffix_enables_compression(tmp_path):
    assert gzip.decompress(export_results(tmp_path / "out.csv.gz", [build_result()]).read_bytes()).startswith(
        b"id,"
    )


def test_input_is_never_overwritten(tmp_path):
    notes = tmp_path / "notes.jsonl"
    notes.write_text("{}")
    with pytest.raises(ChartstreamError, match="one of the inputs"):
        export_results(notes, [], inputs=[notes])
    assert notes.read_text() == "{}"


def test_superseded_count_is_reported(tmp_path, capsys):
    export_results(tmp_path / "out.csv", [build_result(), build_result(id="n2")])
    assert not capsys.readouterr().err
    export_results(tmp_path / "out.csv", [build_result(), build_result(revision=6), build_result(revision=4)])
    assert "Omitted 2 " in capsys.readouterr().err


def build_detailed_result():
    dose, route = Modifier("dose", 0, 0, "2,5 mg", 2.5, "mg"), Modifier("route", 0, 0, "PO")
    return build_result(
        id="41",
        entities=(
            build_entity(
                "mesalamine",
                "medication",
                status="held",
                modifiers=(dose, route),
                drug_classes=("aminosalicylate",),
                concepts=(Concept("52582", "mesalamine", "RXNORM", concept_id=11, standard_concept_id=12),),
            ),
            build_entity("colonoscopy", "procedure", modifiers=(Modifier("value", 0, 0, "0%", 0, "%"),)),
            build_entity(
                "Crohn's disease",
                "diagnosis",
                concepts=(Concept("DOID:8778", "Crohn's disease", "DOID"),),
                modifiers=(Modifier("body_site", 0, 0, "colon"), Modifier("laterality", 0, 0, "left")),
            ),
        ),
    )


def test_table_has_code_status_and_modifier_columns(tmp_path):
    path = export_results(tmp_path / "out.parquet", [build_detailed_result()])
    drug, test, _ = pyarrow.parquet.read_table(path).to_pylist()
    expected = {
        "rxnorm": "52582",
        "icd10cm": None,
        "drug_class": "aminosalicylate",
        "status": "held",
        "covered": True,
    }
    assert (
        drug.items()
        >= (expected | {"dose": "2,5 mg", "dose_number": 2.5, "dose_unit": "mg", "route": "PO"}).items()
    )
    assert (test["value_number"], test["value_unit"]) == (0, "%")
    assert list(drug).index("note_text") == 22


def test_omop_has_concept_ids_and_modifiers(tmp_path):
    drug, *_ = read_csv_rows(export_results(tmp_path / "out", [build_detailed_result()], "--format", "omop"))
    assert (drug["note_id"], drug["note_nlp_source_concept_id"], drug["note_nlp_concept_id"]) == (
        "41",
        "11",
        "12",
    )
    assert {"status=held", "dose=2,5 mg", "dose_number=2.5", "dose_unit=mg"} <= set(
        drug["term_modifiers"].split(";")
    )


@pytest.mark.parametrize(
    ("name", "expected"), [("omop", ["-1", "-2", "7"]), ("omop-bigint", ["-1", "2200000001", "7"])]
)
def test_omop_note_id_fits_its_column(tmp_path, name, expected):
    results = [build_result(id=note_id, entities=ENTITIES[:1]) for note_id in ("ELM-1", "2200000001", "7")]
    with pytest.warns(ChartstreamWarning, match="note_id is a"):
        rows = read_csv_rows(export_results(tmp_path / "out", results, "--format", name))
    assert [row["note_id"] for row in rows] == expected
    assert "note_source_value=ELM-1" in rows[0]["term_modifiers"]


@pytest.mark.parametrize("options", [[], ["--with-text"]])
def test_omop_snippet_needs_with_text(capfd, tmp_path, options):
    (tmp_path / "note.txt").write_text("Mara Quill (MRN 4471902) has asthma.")
    assert main(["run", str(tmp_path / "note.txt"), "--format", "omop", *options]) == 0
    assert ("4471902" in capfd.readouterr().out) is bool(options)


@pytest.mark.slow
def test_fhir_has_dosage_values_sites_and_system_uris(tmp_path):
    resources = read_json_lines(
        export_results(tmp_path / "out", [build_detailed_result()], "--format", "fhir")
    )
    for resource in resources:
        get_fhir_model_class(resource["resourceType"]).model_validate(resource)
    drug, test, condition = resources
    assert drug["status"] == "on-hold"
    assert drug["dosage"][0]["doseAndRate"][0]["doseQuantity"].items() >= {"value": 2.5, "code": "mg"}.items()
    assert (
        drug["medicationCodeableConcept"]["coding"][0]["system"]
        == "http://www.nlm.nih.gov/research/umls/rxnorm"
    )
    assert (test["resourceType"], test["valueQuantity"]["value"]) == ("Observation", 0)
    assert condition["bodySite"] == [{"text": "left colon"}]
    assert condition["code"]["coding"][0]["system"] == "http://purl.obolibrary.org/obo/doid.owl"


def test_fhir_keeps_two_authorities_patients_apart(tmp_path):
    results = [
        build_result(id=name, patient_authority=name, entities=ENTITIES[:1]) for name in ("EAST", "1.2.3")
    ]
    resources = read_json_lines(export_results(tmp_path / "out", results, "--format", "fhir"))
    assert [resource["subject"]["identifier"] for resource in resources] == [
        {"system": "urn:chartstream:system:EAST", "value": "p-1"},
        {"system": "urn:oid:1.2.3", "value": "p-1"},
    ]
