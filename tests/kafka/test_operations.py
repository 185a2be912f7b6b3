"""Operations on a running stream: dead letters, backfills, promotions and `up`."""

import asyncio
import json
import os
import shutil
import socket
from contextlib import suppress
from pathlib import Path

import msgspec
import pytest

from chartstream.bundles.bundle import load_bundle
from chartstream.kafka.clients import open_producer
from chartstream.kafka.topics import NOTE_TOPICS, Topic
from chartstream.records.notes import Note
from chartstream_cli.local.kafka import find_free_port
from tests.stack import create_bundle_copy, generate_unique_name, wait_until
from tests.support import run_chartstream


def list_dead_letters(stack, reason):
    process = stack.run_command("dead-letters", "--reason", reason, "--json")
    assert process.returncode == 0, process.stderr
    return [json.loads(line) for line in process.stdout.splitlines()]


def test_replay_after_missing_bundle_preserves_revision(stack):
    source = generate_unique_name()
    note = msgspec.to_builtins(Note(id="SECRET", source=source, text="Fever.", revision=7))
    stack.publish_values([json.dumps({"note": note, "bundle": "0" * 64}).encode()], Topic.FEATURES)
    dead_letters = wait_until(lambda: list_dead_letters(stack, "bundle_unavailable"), "the dead letter")
    assert "value" not in dead_letters[0]
    summary = stack.run_command("dead-letters").stdout
    assert "bundle_unavailable" in summary
    assert "SECRET" not in summary

    replayed = stack.run_command("dead-letters", "--reason", "bundle_unavailable", "--replay")

    assert replayed.stdout.startswith("Replayed 1.")
    assert [result["revision"] for result in stack.read_results(source, 1)] == [7]
    assert list_dead_letters(stack, "bundle_unavailable") == []


def test_backfill_limits_lag_to_backlog(stack):
    source, backlog = generate_unique_name(), 20
    notes = [{"id": str(index), "source": source, "text": "Fever and cough."} for index in range(100)]

    stack.send_notes(notes, "--backfill", "--backlog", backlog)

    assert len(stack.read_results(source, 0)) >= len(notes) - backlog
    observations = stack.read_records(
        Topic.OBSERVATIONS,
        keep=lambda record: record["source"] == source,
        until=lambda observations: len(observations) == len(notes),
    )
    assert all(observation["backfill"] for observation in observations)


def test_promote_rejects_corrupt_bundle_and_missing_gold(stack, tmp_path):
    bundle = create_bundle_copy(tmp_path / "new")
    assert "--gold" in stack.run_command("promote", bundle.directory).stderr
    (bundle.directory / "tagger" / "remark.txt").write_text("changed")

    process = stack.run_command("promote", bundle.directory, "--force")

    assert process.returncode == 2
    assert "damaged" in process.stderr
    assert not any(deployment["promoted"] for deployment in stack.read_records(Topic.CONTROL))


def test_workers_ignore_deployment_of_corrupt_bundle(stack, tmp_path):
    bundle, source = create_bundle_copy(tmp_path / "new"), generate_unique_name()
    (serving, *_) = stack.read_records(Topic.CONTROL)
    stored = shutil.copytree(bundle.directory, Path(serving["store"], bundle.manifest.hash))
    (stored / "tagger" / "remark.txt").write_text("changed")
    deployments = [serving | {"bundle": bundle.manifest.hash, "promoted": True}, serving]

    stack.publish_values([json.dumps(record).encode() for record in deployments], Topic.CONTROL)

    wait_until(lambda: "featurizer ERROR ignoring a deployment" in stack.log, "the error log")
    stack.send_notes([{"id": "1", "source": source, "text": "Fever."}])
    assert stack.read_results(source, 1)[0]["model"] == load_bundle("en").manifest.model


def test_data_directory_is_owner_only(stack):
    directory = stack.directory / "data"
    modes = []
    # Other tests write into `bundles`, and the broker deletes files concurrently.
    for path in (directory, *directory.iterdir(), *directory.glob("kafka/**/*")):
        with suppress(FileNotFoundError):
            modes.append(path.stat().st_mode & 0o077)
    assert set(modes) == {0}


def test_single_broker_flushes_before_acknowledging(stack):
    assert {stack.fetch_topic_config(topic)["flush.messages"] for topic in NOTE_TOPICS} == {"1"}


def test_feed_timestamps_do_not_order_revisions(stack):
    source = generate_unique_name()

    async def publish_backdated_edit():
        async with open_producer(stack.settings) as producer:
            for text, timestamp_ms in (("Fever.", 1_700_000_000_000), ("Cough.", 1_600_000_000_000)):
                value = json.dumps({"id": "1", "source": source, "text": text}).encode()
                topic_name = Topic.RAW.get_full_name(stack.settings)
                await producer.send_and_wait(topic_name, value, b"1", timestamp_ms=timestamp_ms)
                await asyncio.sleep(0.002)

    asyncio.run(publish_backdated_edit())

    latest = max(stack.read_results(source, 2), key=lambda result: result["revision"])
    assert latest["entities"][0]["text"] == "Cough"


@pytest.mark.slow
def test_up_without_java_names_requirements(tmp_path):
    ports = [f"--{name}={find_free_port()}" for name in ("port", "kafka-port", "http-port", "mllp-port")]

    process = run_chartstream(
        "up", *ports, env=os.environ | {"PATH": str(tmp_path), "XDG_DATA_HOME": str(tmp_path)}
    )

    assert process.returncode == 2
    assert "Java 25 or later and Maven" in process.stderr


@pytest.mark.slow
def test_up_names_option_of_port_in_use(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        process = run_chartstream("up", "--data-dir", tmp_path, "--kafka-port", server.getsockname()[1])

    assert process.returncode == 2
    assert "--kafka-port" in process.stderr


@pytest.mark.slow
def test_command_fails_fast_if_broker_is_unreachable():
    process = run_chartstream("tail", "--broker", f"127.0.0.1:{find_free_port()}", timeout=60)

    assert process.returncode == 2
    assert "is unreachable" in process.stderr
