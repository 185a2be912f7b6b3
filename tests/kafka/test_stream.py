"""End-to-end tests on real Kafka, through the CLI."""

import base64
import json
import subprocess

import pytest

from chartstream.kafka.topics import SERVICE_INPUTS, Topic
from chartstream.records.notes import MAX_MESSAGE_BYTES, MAX_TEXT_CHARACTERS
from tests.stack import generate_unique_name, wait_until
from tests.support import read_jsonl, require_executable, require_public_data, run_chartstream


def parse_json_lines(process):
    assert process.returncode == 0, process.stderr
    return [json.loads(line) for line in process.stdout.splitlines()]


@pytest.mark.public_data
def test_stream_matches_run_on_mtsamples(stack):
    path, source = require_public_data("data/notes/mtsamples.jsonl.gz"), generate_unique_name()
    notes = read_jsonl(path)
    assert stack.run_command("send", path, "--source", source).returncode == 0

    embedded = parse_json_lines(run_chartstream("run", path))
    stack.read_results(source, len(notes))
    streamed = [
        record
        for record in parse_json_lines(stack.run_command("tail", "--from-start", "--idle", 0))
        if record["source"] == source
    ]

    assert len(embedded) == 1936
    assert [result["id"] for result in embedded] == [note["id"] for note in notes]
    for note, result in zip(notes, embedded, strict=True):
        assert all(
            note["text"][record["start"] : record["end"]] == record["text"] for record in result["entities"]
        )
    assert {record["id"]: (record["entities"], record["coverage"]) for record in streamed} == {
        record["id"]: (record["entities"], record["coverage"]) for record in embedded
    }


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        pytest.param(b'{"id": "1", "text": "cut sho', "malformed", id="not JSON"),
        pytest.param(b'{"id": "1"}', "no_text", id="no text"),
        pytest.param(b'{"text": "%s"}' % (b"a" * (MAX_TEXT_CHARACTERS + 1)), "too_large", id="text too long"),
        pytest.param(
            b'{"text": "a", "x": "%s"}' % (b"a" * MAX_MESSAGE_BYTES), "too_large", id="message too large"
        ),
    ],
)
def test_bad_record_becomes_dead_letter_and_stream_continues(stack, value, reason):
    source = generate_unique_name()
    stack.publish_values(
        [value, json.dumps({"source": source, "id": "1", "text": "Fever."}).encode()], key=source.encode()
    )

    stack.read_results(source, 1)
    key = base64.b64encode(source.encode()).decode()
    [dead_letter] = stack.read_records(
        Topic.DEAD_LETTERS, until=bool, keep=lambda dead_letter: dead_letter.get("key") == key
    )
    assert dead_letter["reason"] == reason
    assert base64.b64decode(dead_letter["value"]) == value


@pytest.mark.parametrize("service", list(SERVICE_INPUTS)[1:])
def test_undecodable_internal_record_becomes_dead_letter(stack, service):
    stack.publish_values([b"\xff not ours"], SERVICE_INPUTS[service])

    stack.read_records(
        Topic.DEAD_LETTERS,
        until=bool,
        keep=lambda record: (record["service"], record["reason"]) == (service, "bad_record"),
    )
    assert wait_until(
        lambda: stack.get_metric(
            f'chartstream_dead_letters_total{{reason="bad_record",service="{service}"}}'
        ),
        "the metric",
    )


def test_tail_latest_keeps_highest_revision(stack):
    note = {"id": "1", "source": generate_unique_name()}
    stack.send_notes(
        [note | {"text": "Cough.", "time": "2026-01-02"}, note | {"text": "Fever.", "time": "2026-01-01"}]
    )
    stack.read_results(note["source"], 2)

    [result] = [
        record
        for record in parse_json_lines(stack.run_command("tail", "--latest"))
        if record["source"] == note["source"]
    ]
    assert [entity["text"] for entity in result["entities"]] == ["Cough"]


def test_clusterer_uses_monitor_snapshots(stack):
    source = generate_unique_name()
    stack.read_newest_snapshot()
    stack.send_notes([{"id": "1", "source": source, "text": "Chest pain and palpitations."}])

    assert stack.read_results(source, 1)[0]["cluster"]["snapshot"] > 0


def test_listeners_bind_only_loopback_and_faust_binds_no_port(stack):
    sockets = subprocess.run(
        [require_executable("ss"), "-ltnpH"], capture_output=True, text=True, check=True
    ).stdout

    def get_listening_addresses(name):
        return [line.split()[3] for line in sockets.splitlines() if f"pid={stack.get_pid(name)}," in line]

    assert get_listening_addresses("featurizer") == []
    for name in ("kafka", "intake", "monitor"):
        assert get_listening_addresses(name)
        assert all("127.0.0.1" in address for address in get_listening_addresses(name))
