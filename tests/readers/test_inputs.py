import argparse
import csv
import gzip
import json

import pytest

from chartstream.core.errors import ChartstreamError
from chartstream.readers.base import ParseWarning
from chartstream_cli.inputs import Inputs, add_input_options
from tests.support import require_public_data, run_chartstream

EXPECTED_ERRORS = {
    "ms_MDM-T01-01.hl7": "notification",
    "ms_MDM-T02-01.hl7": "a PDF, is empty",
    "cdc_batch_two_messages.hl7": "2 × an HL7 result with no note text",
    "ipf_MDM-T02_empty_rtf.hl7": "is empty",
    "uscore_report_pdf_url.json": "only a URL",
    "uscore_bundle_url_only.json": "only a URL",
    "hl7_docref_url_preliminary.json": "only a URL",
    "hl7_nonxmlbody_reference.xml": "a reference",
}
PDF_PHRASES = {"fhir/uscore_report_pdf_inline.json": "Bone density"}


def open_inputs(*arguments):
    parser = argparse.ArgumentParser()
    add_input_options(parser)
    return Inputs(parser.parse_args(list(map(str, arguments))))


def load_public_feeds():
    sources = require_public_data("feeds/SOURCES.tsv")
    rows = csv.DictReader(sources.read_text(encoding="utf-8").splitlines(), delimiter="\t")
    return {
        sources.parent / row["file"]: PDF_PHRASES.get(row["file"], row["phrase"])
        for row in rows
        if not row["file"].startswith("annotation")
    }


@pytest.mark.public_data
def test_public_feeds_yield_expected_text_or_error(capsys):
    for path, phrase in load_public_feeds().items():
        texts = [note.text for note in open_inputs(path)]
        if phrase:
            assert any(phrase in text for text in texts), path.name
        else:
            assert not texts, path.name
            assert EXPECTED_ERRORS[path.name] in capsys.readouterr().err


@pytest.mark.public_data
@pytest.mark.slow
def test_run_tags_public_feeds():
    feeds = load_public_feeds()
    process = run_chartstream("run", "--with-text", *feeds)
    results = [json.loads(line) for line in process.stdout.splitlines()]
    assert process.returncode == 1
    assert all(any(phrase in result.get("text", "") for result in results) for phrase in feeds.values())
    assert all(name in process.stderr for name in EXPECTED_ERRORS)
    for result in results:
        assert all(result["text"][item["start"] : item["end"]] == item["text"] for item in result["entities"])


def test_directory_files_get_unique_ids_and_exact_text(tmp_path, capsys):
    files = {
        "2023/1.txt": b"\xef\xbb\xbfNo fever.\r\n",
        "2023/1.ann": b"T1\tsymptom 3 8\tfever",
        "2023/.DS_Store": b"\0",
        "2024/1.txt.gz": gzip.compress("[Café]".encode("utf-16")),
        "2024/2.pdf": b"%PDF-1.4",
        "2024/3.txt": "Cough.".encode("utf-16-le"),
        "2024/4.txt": b"",
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    inputs = open_inputs(tmp_path / "2023", tmp_path / "2024", "--source", "archive")
    notes = [(note.source, note.id, note.text) for note in inputs]
    assert notes == [("archive", "2023/1", "No fever.\r\n"), ("archive", "2024/1", "[Café]")]
    assert (inputs.exit_code, inputs.failure_count) == (1, 3)
    pdf, no_bom, empty = capsys.readouterr().err.splitlines()
    assert "2.pdf: cannot extract text from a PDF" in pdf
    assert "--encoding" in no_bom
    assert "no text" in empty


def test_warnings_are_reported_once_per_reason(tmp_path, capsys, monkeypatch):
    outcomes = [(line, ParseWarning(reason, f"cause {reason}")) for line, reason in enumerate("aba", 1)]
    monkeypatch.setattr("chartstream_cli.inputs.read_file", lambda *_: outcomes)
    (path := tmp_path / "notes.csv").touch()
    assert list(inputs := open_inputs(path)) == []
    assert (inputs.exit_code, inputs.warning_counts) == (0, {"a": 2, "b": 1})
    assert capsys.readouterr().err.splitlines() == [
        f"{path}:1: warning: cause a (and 1 more)",
        f"{path}:2: warning: cause b",
    ]


def test_missing_input_fails_before_reading(tmp_path):
    with pytest.raises(ChartstreamError, match="no such file"):
        open_inputs(tmp_path, tmp_path / "missing")
