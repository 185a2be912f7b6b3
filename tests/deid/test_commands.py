import json

import pyarrow.parquet as pq
import pytest

from chartstream.annotation.reading import read_annotated
from chartstream.deid.deidentifier import Deidentifier
from chartstream_cli.main import main
from chartstream_cli.outputs import WRITERS
from tests.annotation.annotators import REVIEWERS
from tests.deid.inputs import MARKER, TEXT, write_marked_inputs

SECRET = "0123456789abcdef"


@pytest.fixture(scope="module")
def marked_inputs(tmp_path_factory):
    directory = tmp_path_factory.mktemp("inputs")
    write_marked_inputs(directory)
    return directory


@pytest.fixture(autouse=True)
def fixed_key(monkeypatch):
    """With a random key, a pseudonym could contain a numeric marker by chance."""
    monkeypatch.setenv("CHARTSTREAM_DEID_KEY", SECRET)


@pytest.fixture
def run_command(capsys):
    def run(*arguments, expected_code=0):
        exit_code = main(list(map(str, arguments)))
        captured = capsys.readouterr()
        assert exit_code == expected_code, captured.err
        return captured.out if expected_code == 0 else captured

    return run


def parse_lines(output):
    return [json.loads(line) for line in output.splitlines()]


@pytest.mark.parametrize("style", ["mask", "tag", "surrogate"])
def test_deidentify_leaves_no_marker_from_any_format(marked_inputs, run_command, style):
    output = run_command("deidentify", marked_inputs, "--replace", style)

    assert MARKER.findall(output) == []
    assert output.count("He denies fever. Takes aspirin 81 mg") == len(list(marked_inputs.iterdir()))


@pytest.mark.parametrize("output_format", WRITERS)
def test_run_leaves_no_marker_in_any_output_format(marked_inputs, run_command, tmp_path, output_format):
    def read_output(*options):
        path = tmp_path / "results"
        run_command("run", marked_inputs, "--with-text", "--format", output_format, "--out", path, *options)
        return str(pq.read_table(path).to_pylist()) if output_format == "parquet" else path.read_text()

    assert MARKER.search(read_output())
    output = read_output("--deidentify")
    assert MARKER.findall(output) == []
    assert "aspirin" in output


@pytest.mark.slow
def test_report_and_preview_hold_no_marker(marked_inputs, run_command, tmp_path):
    output = run_command(
        "run", marked_inputs, "--deidentify", "--pretty", "--report", tmp_path / "report.html"
    )

    assert MARKER.findall(output + (tmp_path / "report.html").read_text()) == []


@pytest.mark.parametrize("tool", REVIEWERS)
def test_sampled_batch_holds_no_marker_and_can_be_read_back(marked_inputs, run_command, tmp_path, tool):
    batch = tmp_path / "batch"
    options = ("--budget", 3, "--with-text", "--format", tool, "--out", batch)

    output = run_command("sample", marked_inputs, "--deidentify", *options)

    files = "".join(f"{path.name} {path.read_text()}" for path in batch.rglob("*") if path.is_file())
    assert MARKER.findall(output + files) == []
    REVIEWERS[tool](batch)
    notes = read_annotated([batch])
    assert {note.id for note in notes} == {line["id"] for line in parse_lines(output)}
    assert "aspirin" in {note.text[span.start : span.end] for note in notes for span in note.entities}


def test_default_mask_keeps_length_and_order(run_command, tmp_path):
    path = tmp_path / "notes.jsonl"
    path.write_text('{"text": "Seen by Dr. Smith on 3/14/2024."}\n{"text": "No fever."}\n')

    notes = parse_lines(run_command("deidentify", path))

    assert [note["text"] for note in notes] == ["Seen by Dr. ***** on */**/****.", "No fever."]


def test_key_comes_from_a_file_or_the_environment_or_is_random(
    marked_inputs, run_command, tmp_path, monkeypatch
):
    def get_id(*options):
        return parse_lines(run_command("deidentify", marked_inputs / "zqxfile.txt", *options))[0]["id"]

    (tmp_path / "key").write_text(f"{SECRET}\n")
    from_variable = get_id()
    monkeypatch.delenv("CHARTSTREAM_DEID_KEY")

    assert get_id("--key-file", tmp_path / "key") == from_variable
    assert len({from_variable, get_id(), get_id()}) == 3
    monkeypatch.setenv("CHARTSTREAM_DEID_KEY_FILE", str(tmp_path / "key"))
    assert get_id() == from_variable


def test_option_without_deidentify_is_refused(marked_inputs, run_command):
    captured = run_command("run", marked_inputs, "--replace", "tag", expected_code=2)

    assert (captured.out, "--deidentify" in captured.err) == ("", True)


def test_note_that_fails_is_omitted_and_the_rest_are_written(run_command, tmp_path, monkeypatch):
    deidentify_note = Deidentifier.deidentify_note

    def fail_on_marker(self, note):
        if MARKER.search(note.text):
            raise ValueError(note.text)
        return deidentify_note(self, note)

    monkeypatch.setattr(Deidentifier, "deidentify_note", fail_on_marker)
    path = tmp_path / "notes.jsonl"
    path.write_text(f'{json.dumps({"text": TEXT})}\n{{"text": "No fever."}}\n')

    captured = run_command("deidentify", path, expected_code=1)

    assert [note["text"] for note in parse_lines(captured.out)] == ["No fever."]
    assert captured.err == "note 1 was omitted: ValueError in de-identification\n"
