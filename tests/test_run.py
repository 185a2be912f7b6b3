import json
import subprocess
import sys

import pytest

import chartstream as library
from chartstream.core.errors import ChartstreamError
from tests.support import ROOT, read_jsonl, run_chartstream

EXAMPLES = ROOT / "examples" / "notes.jsonl"


def extract_annotations(results):
    return [(each["id"], each["cluster"], each["coverage"], each["entities"]) for each in results]


def run_and_parse(*arguments, **options):
    process = run_chartstream("run", *arguments, **options)
    assert process.returncode == 0, process.stderr
    return [json.loads(line) for line in process.stdout.splitlines()]


@pytest.mark.slow
def test_workers_preserve_results_and_order():
    assert (
        extract_annotations(run_and_parse(*[EXAMPLES] * 4, "--workers", 2))
        == extract_annotations(run_and_parse(EXAMPLES)) * 4
    )


@pytest.mark.slow
def test_result_is_independent_of_batch():
    notes = read_jsonl(EXAMPLES)
    batched = library.load()(notes)
    pipeline = library.load()
    individual = [pipeline([note])[0] for note in reversed(notes)][::-1]

    assert any(result.entities for result in batched)
    assert [(each.entities, each.coverage) for each in individual] == [
        (each.entities, each.coverage) for each in batched
    ]


@pytest.mark.slow
def test_invalid_line_is_reported_and_remaining_lines_are_processed(tmp_path):
    path = tmp_path / "notes.jsonl"
    path.write_text(
        '{"id": "a", "text": "Fever."}\n{"id": "SECRET", "text": \n{"id": "c", "text": "Cough."}\n'
    )

    process = run_chartstream("run", path)

    assert process.returncode == 1
    assert [json.loads(line)["id"] for line in process.stdout.splitlines()] == ["a", "c"]
    assert process.stderr.startswith(f"{path}:2: ")
    assert "SECRET" not in process.stderr


@pytest.mark.slow
def test_result_includes_text_only_with_option():
    note = json.dumps({"id": "a", "text": "Fever.\r\n"})
    assert "text" not in run_and_parse("-", input=note)[0]
    assert run_and_parse("-", "--with-text", input=note)[0]["text"] == "Fever.\r\n"


@pytest.mark.slow
def test_pretty_output_marks_entities_and_strips_escape_sequences():
    note = json.dumps({"id": "[red]a", "text": "Takes aspirin for a headache. \x1b[2J"})

    stdout = run_chartstream("run", "-", "--pretty", input=note).stdout

    assert "[aspirin · medication" in stdout
    assert "[red]a" in stdout
    assert "Estimated F1" in stdout
    assert "\x1b" not in stdout


def test_python_api_error_names_note_index():
    with pytest.raises(ChartstreamError, match="index 1"):
        library.load()(["Fever.", {"id": "a"}])


@pytest.mark.slow
def test_run_imports_no_heavy_libraries():
    script = (
        "import sys; from chartstream_cli.main import main; main(['run', sys.argv[1], '--out', '/dev/null']);"
        "print({'torch', 'sklearn', 'river', 'aiokafka', 'pyarrow', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, EXAMPLES], text=True) == "set()\n"


@pytest.mark.parametrize("option", ["--out", "--report"])
@pytest.mark.slow
def test_run_never_overwrites_input(tmp_path, option):
    note = tmp_path / "note.html"
    note.write_text("Fever.")

    assert run_chartstream("run", note, option, note).returncode == 2
    assert note.read_text() == "Fever."
