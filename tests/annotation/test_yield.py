import json

import pytest

from chartstream.records.concept_counts import ConceptCount, YieldStatistics, count_concepts
from chartstream.records.results import Entity
from chartstream_cli.main import main
from tests.annotation.notes import parse_marked_note, save_notes


def run_yield(capsys, *arguments):
    assert main(["yield", *map(str, arguments), "--json"]) == 0
    rows = json.loads(capsys.readouterr().out)["rows"]
    return {(row.get("label"), row["by"], row["value"]): row["per_note"] for row in rows}


@pytest.fixture
def annotations(tmp_path):
    clinic = "[Tired]\n\nREVIEW OF SYSTEMS:\nNo [fever|symptom negation=negated].\n\nPLAN:\n[CT|procedure]"
    notes = [
        parse_marked_note(clinic, doc_type="Clinic $^$"),
        parse_marked_note("Called.", id="n2", doc_type="Phone"),
    ]
    return save_notes(tmp_path / "notes.jsonl", notes)


def test_annotations_are_counted_by_type_class_section_and_attribute(annotations, capsys):
    assert (
        run_yield(capsys, annotations).items()
        >= {
            (None, "doc_type", "Clinic $^$"): 3,
            (None, "doc_type", "Phone"): 0,
            (None, "class", "symptom"): 1,
            (None, "section", "review_of_systems"): 0.5,
            (None, "section", "(none)"): 0.5,
            (None, "negation", "negated"): 0.5,
            ("procedure", "section", "plan"): 0.5,
        }.items()
    )


@pytest.mark.parametrize("option", [("--labels", "symptom,diagnosys"), ("--map", "diagnosys=disease")])
@pytest.mark.parametrize("command", ["yield", "agree", "consensus"])
def test_unknown_label_is_rejected(annotations, capsys, command, option):
    assert main([command, str(annotations), str(annotations), *option]) == 2
    assert "no annotation has the label diagnosys" in capsys.readouterr().err


@pytest.mark.slow
def test_yield_prints_tables_and_saves_plot(annotations, tmp_path, capsys):
    assert main(["yield", str(annotations), "--plot", str(tmp_path / "yield.svg")]) == 0
    assert "3 concepts in 2 notes" in capsys.readouterr().out
    assert "Clinic $^$" in (tmp_path / "yield.svg").read_text()


def test_only_newest_result_revision_is_counted(tmp_path, capsys):
    fever = {
        "start": 0,
        "end": 5,
        "text": "fever",
        "label": "symptom",
        "confidence": 0.9,
        "cue": "no",
        "section": "plan",
    }
    revisions = [
        ("a", 2, "active", 2),
        ("a", 1, "active", 5),
        ("b", 1, "active", 9),
        ("b", 2, "retracted", 0),
    ]
    results = [
        {"id": id, "revision": revision, "status": status, "model": "en-0", "entities": [fever] * entities}
        for id, revision, status, entities in revisions
    ]
    (tmp_path / "results.json").write_text(json.dumps(results))
    rows = run_yield(capsys, tmp_path / "results.json")
    assert set(rows.values()) == {2}
    assert {by for _, by, _ in rows} == {"doc_type", "class", "section"}


def test_document_type_count_is_bounded():
    statistics = YieldStatistics(max_doc_types=2)
    concepts = count_concepts([Entity(0, 1, "a", "symptom", negation="found")] * 2)
    assert concepts == (ConceptCount("symptom", {"negation": "found"}, 2),)
    for number in range(10):
        statistics.add(f"type {number}", concepts)
    assert (len(statistics.doc_types), statistics.notes, statistics.concepts) == (3, 10, 20)


def test_plot_without_notes_is_rejected(tmp_path, capsys):
    skipped = {"id": "n1", "model": "en-0", "revision": 0, "status": "skipped", "entities": []}
    (tmp_path / "results.jsonl").write_text(json.dumps(skipped))
    assert main(["yield", str(tmp_path / "results.jsonl"), "--plot", str(tmp_path / "yield.svg")]) == 2
    assert "nothing to plot" in capsys.readouterr().err
