import json

import pytest

from chartstream.annotation.reading import read_annotated
from chartstream_cli.main import main
from tests.annotation.annotators import REVIEWERS
from tests.support import ROOT, read_jsonl

NOTES = ROOT / "examples/notes.jsonl"


def run_sample(capsys, *arguments):
    assert main(["sample", str(NOTES), *map(str, arguments)]) == 0
    return [json.loads(line) for line in capsys.readouterr().out.splitlines()]


@pytest.mark.parametrize("tool", REVIEWERS)
@pytest.mark.slow
def test_selected_notes_round_trip_with_suggestions(tool, tmp_path, capsys):
    selected_notes = run_sample(
        capsys, "--budget", 4, "--with-text", "--format", tool, "--out", tmp_path / "batch"
    )
    assert len(selected_notes) == 4
    assert all(selected["reason"] for selected in selected_notes)
    REVIEWERS[tool](tmp_path / "batch")
    notes = read_annotated([tmp_path / "batch"])
    assert {(n.id, n.source, n.text) for n in notes} == {
        (p["id"], p["source"], p["text"]) for p in selected_notes
    }
    assert any("negation" in span.attributes for note in notes for span in note.entities)


def test_schema_filters_notes_and_suggestions(tmp_path, capsys):
    doc_type = read_jsonl(NOTES)[0]["doc_type"]
    schema = tmp_path / "schema.toml"
    schema.write_text(f'classes = ["symptom", "device"]\nnote_types = ["{doc_type}"]\n[attributes]')
    selected_notes = run_sample(
        capsys, "--budget", 9, "--schema", schema, "--format", "brat", "--out", tmp_path / "batch"
    )
    assert {selected["doc_type"] for selected in selected_notes} == {doc_type}
    assert "device" in (tmp_path / "batch/annotation.conf").read_text()
    REVIEWERS["brat"](tmp_path / "batch")
    spans = [span for note in read_annotated([tmp_path / "batch"]) for span in note.entities]
    assert {(span.label, *span.attributes) for span in spans} == {("symptom",)}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        pytest.param([], "either INPUT or --queue", id="no input"),
        pytest.param([NOTES, "--queue"], "either INPUT or --queue", id="two inputs"),
        pytest.param([NOTES, "--format", "brat"], "go together", id="no output directory"),
    ],
)
def test_invalid_option_combinations_are_rejected(arguments, message, capsys):
    assert main(["sample", "--budget", "1", *map(str, arguments)]) == 2
    assert message in capsys.readouterr().err
