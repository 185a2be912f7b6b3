"""The command in a report exports the notes that the report lists."""

import json
import shlex

import pytest

from chartstream_cli.main import main
from tests.support import ROOT, read_jsonl

NOTES = ROOT / "examples/notes.jsonl"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    file = tmp_path_factory.mktemp("export") / "the site's report.html"
    assert main(["run", str(NOTES), "--report", str(file), "--out", str(file.with_name("out.jsonl"))]) == 0
    return file


def test_export_command_selects_the_listed_notes(page, report, tmp_path, monkeypatch, capsys):
    page.goto(report.as_uri())
    page.locator("#queue").get_by_role("button", name="Show all").click()
    positions = [int(text.split()[-1]) for text in page.locator("#queue tbody th").all_text_contents()]
    _, *arguments = shlex.split(page.locator("#export-command").text_content())
    monkeypatch.chdir(tmp_path)
    assert main([str(NOTES) if argument == "INPUT" else argument for argument in arguments]) == 0
    notes = read_jsonl(NOTES)
    exported_ids = [json.loads(line)["id"] for line in capsys.readouterr().out.splitlines()]
    assert exported_ids == [notes[position - 1]["id"] for position in positions[:20]]
    assert any((tmp_path / "batch-1").iterdir())


def test_different_input_is_rejected(report, tmp_path, capsys):
    other = tmp_path / "other.jsonl"
    other.write_text('{"id": "n1", "text": "Fever."}\n')
    assert main(["sample", str(other), "--from-report", str(report), "--budget", "5"]) != 0
    assert "is not the one that the report lists" in capsys.readouterr().err


def test_file_that_is_not_a_report_is_rejected(capsys):
    assert main(["sample", str(NOTES), "--from-report", str(NOTES), "--budget", "5"]) != 0
    assert "is not a report" in capsys.readouterr().err
