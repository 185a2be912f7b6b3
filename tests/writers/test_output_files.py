"""`--out` is replaced only by a complete result, and a command leaves nothing behind."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from chartstream_cli.main import main
from tests.stack import wait_until
from tests.support import CHARTSTREAM, ROOT

EXAMPLES = ROOT / "examples" / "notes.jsonl"


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl.gz"])
def test_run_without_a_readable_note_keeps_the_existing_output(tmp_path, name):
    (tmp_path / "notes.jsonl").write_text('{"id": "a"}')
    (tmp_path / name).write_text("good")
    assert main(["run", str(tmp_path / "notes.jsonl"), "--out", str(tmp_path / name)]) == 1
    assert (tmp_path / name).read_text() == "good"
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.slow
def test_outputs_are_readable_by_their_owner_alone(tmp_path):
    (tmp_path / "out.csv").touch(0o644)
    assert (
        main(["run", str(EXAMPLES), "--out", f"{tmp_path}/out.csv", "--report", f"{tmp_path}/page.html"]) == 0
    )
    assert {path.name: path.stat().st_mode & 0o777 for path in tmp_path.iterdir()} == {
        "out.csv": 0o600,
        "page.html": 0o600,
    }


@pytest.mark.parametrize("name", ["jsonl", "csv", "parquet"])
def test_full_disk_is_named_and_exits_2(capsys, name):
    assert main(["run", str(EXAMPLES), "--format", name, "--out", "/dev/full"]) == 2
    assert "the disk is full" in capsys.readouterr().err


def list_group_processes(group_id):
    """Return the process group's members that have not exited."""
    listing = subprocess.check_output(["ps", "-eo", "pgid=,stat=,pid="], text=True)
    return [
        row for row in map(str.split, listing.splitlines()) if row[0] == str(group_id) and row[1][0] != "Z"
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("number", "exit_code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)]
)
def test_signal_keeps_the_existing_output_and_stops_the_workers(tmp_path, number, exit_code):
    output_path = tmp_path / "out.jsonl"
    output_path.write_text("good")
    command = [*CHARTSTREAM, "run", "-", "--workers", "2", "--out", output_path]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, process_group=0
    ) as process:
        process.stdin.write(EXAMPLES.read_bytes())
        process.stdin.flush()
        wait_until(
            lambda: any(path.stat().st_size for path in Path(tmp_path).glob(".partial-*")), "results", 120
        )
        os.kill(process.pid, number)
        assert process.wait(60) == exit_code
    wait_until(lambda: not list_group_processes(process.pid), "the workers to exit", 30)
    assert output_path.read_text() == "good"
    assert number == signal.SIGKILL or list(tmp_path.iterdir()) == [output_path]
