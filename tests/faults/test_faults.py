"""Fault injection under load on real Kafka. CI runs a subset; `make chaos` runs all, on three brokers."""

import asyncio
import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request

import pytest
from aiokafka import TopicPartition

from chartstream.bundles.bundle import load_bundle
from chartstream.kafka.clients import SESSION_TIMEOUT_SECONDS, open_consumer, open_producer
from chartstream.kafka.health import open_health_check
from chartstream.kafka.provisioning import ensure_topics
from chartstream.kafka.topics import NOTE_TOPICS, SERVICE_INPUTS, Topic, get_consumer_group
from chartstream.runtime.settings import MAX_KAFKA_BYTES
from tests.faults.checker import Checker
from tests.faults.cluster import IS_FULL_SUITE, Cluster, full_only, truncate_topic
from tests.faults.system import BROKER_COUNT, NOTES_PER_SECOND, System
from tests.faults.traffic import MARKER, Traffic
from tests.stack import Stack, create_bundle_copy, generate_unique_name, wait_until
from tests.support import CHARTSTREAM, require_executable, run_chartstream

WORKERS = [service for service in SERVICE_INPUTS if service != "monitor"]

pytestmark = [pytest.mark.kafka, pytest.mark.slow, pytest.mark.timeout(1500)]


@pytest.fixture(scope="module")
def system(tmp_path_factory):
    """The services start before there is any broker."""
    require_executable("java")
    directory = tmp_path_factory.mktemp("faults")
    cluster = Cluster(directory, BROKER_COUNT)
    stack = Stack(
        directory,
        broker=cluster.address,
        replicas=BROKER_COUNT,
        with_text=True,
        log_level="debug",
        snapshot_seconds=1,
    )
    with cluster.kill_on_exit(), stack.run_services(wait=False):
        wait_until(lambda: "waiting: Kafka at" in stack.log, "`up` to wait for the broker")
        cluster.start()
        stack.wait_until_ready()
        traffic = Traffic(stack.settings, seed=0)
        yield System(cluster, stack, traffic, Checker(stack, traffic))
        note_count, poison_count = len(traffic.expected_texts), len(traffic.poison)
        print(f"\n{note_count:,} notes in {traffic.record_count:,} records, {poison_count:,} poison")


@pytest.fixture
def idle_stack(system, tmp_path):
    """A separate set of topics on the same cluster, with no service running."""
    stack = Stack(
        tmp_path, broker=system.cluster.address, topic_prefix=f"{generate_unique_name()}.", partitions=2
    )
    asyncio.run(ensure_topics(stack.settings))
    return stack


def fetch_offsets(stack, service):
    async def query_broker():
        async with open_health_check(stack.settings) as health_check:
            return await health_check.fetch_offsets(service)

    return asyncio.run(query_broker()).values()


def test_high_poison_rate(system):
    with system.run_under_load(poison_fraction=1):
        time.sleep(2)


@full_only
def test_logs_truncated_below_committed_offsets(system):
    stack = system.stack
    with system.run_under_load():
        pass
    system.cluster.kill()
    for node in system.cluster.nodes:
        for topic in (*NOTE_TOPICS[:-1], Topic.OBSERVATIONS):
            truncate_topic(node.directory, topic.get_full_name(stack.settings))
    system.cluster.start()

    def wait_for_reports(services):
        lines = [f"{name} ERROR {SERVICE_INPUTS[name]} partition 0 was truncated" for name in services]
        wait_until(lambda: all(line in stack.log for line in lines), f"reports from {services}")

    wait_for_reports(["intake", "clusterer", "tagger", "monitor"])
    # Every new record has an offset that the services have already committed.
    with system.traffic.publish_continuously(NOTES_PER_SECOND, min_note_count=60):
        pass
    wait_for_reports(["featurizer"])
    system.checker.check_invariants()


def test_records_that_expire_unread_are_counted(system):
    stack, worker_pids = system.stack, [system.stack.get_pid(service) for service in WORKERS]

    def is_gap_counted():
        health = json.loads(stack.fetch_path("/api/overview"))["health"]
        return [row.get("expired_records") for row in health] == [50, 50, 50, 50, 0]

    for pid in worker_pids:
        os.kill(pid, signal.SIGSTOP)
    try:
        time.sleep(2)  # Longer than the broker holds a fetch request, which would return the records.
        for service in WORKERS:
            stack.publish_values([b"unread"] * 50, SERVICE_INPUTS[service])
            stack.expire_records(SERVICE_INPUTS[service])
        wait_until(is_gap_counted, "the count while the workers are stopped", seconds=60)
    finally:
        for pid in worker_pids:
            os.kill(pid, signal.SIGCONT)
    with system.traffic.publish_continuously(NOTES_PER_SECOND, min_note_count=60):
        pass
    system.checker.check_invariants()

    assert is_gap_counted()
    for service in WORKERS:
        assert stack.get_metric(f'chartstream_service_expired_records{{service="{service}"}}') == 50
        assert re.search(rf"{service} ERROR \d+ records of \S+ partition \d expired", stack.log)


def test_listeners_reject_only_the_oversized_message(system):
    settings = system.stack.settings

    def build_admission(size):
        """An admission has no note, so it does not affect the invariants."""
        return b"MSH|^~\\&|A|B|C|D|20260102||ADT^A01|1|P|2.5\rPID|1||7\rZZZ|" + b"a" * size + b"\r"

    def post_message(size):
        try:
            url = f"http://127.0.0.1:{settings.http_port}/notes"
            with urllib.request.urlopen(url, build_admission(size), timeout=60) as response:
                return response.status
        except urllib.error.HTTPError as error:
            return error.code

    def send_frame(size):
        with socket.create_connection(("127.0.0.1", settings.mllp_port), timeout=60) as connection:
            connection.sendall(b"\x0b" + build_admission(size) + b"\x1c\r")
            return re.search(rb"MSA\|(\w+)", connection.recv(4096))[1]

    system.stack.set_size_limit(Topic.RAW, 100_000)
    try:
        assert [post_message(size) for size in (1, 200_000, 1)] == [202, 413, 202]
        assert [send_frame(size) for size in (1, 200_000, 1)] == [b"AA", b"AE", b"AA"]
    finally:
        system.stack.set_size_limit(Topic.RAW, MAX_KAFKA_BYTES)
    assert post_message(200_000) == 202


@pytest.mark.parametrize(
    "service",
    ["clusterer", *(pytest.param(name, marks=full_only) for name in ("featurizer", "tagger", "monitor"))],
)
def test_flood_of_bad_records_stops_service_without_commit(idle_stack, service):
    idle_stack.publish_values([b'{"version": 99}'] * 200, SERVICE_INPUTS[service])

    process = run_chartstream("serve", service, env=idle_stack.environment, timeout=240)

    assert process.returncode == 1
    assert "failed with bad_record" in process.stderr
    assert sum(offsets.committed for offsets in fetch_offsets(idle_stack, service)) == 0


@pytest.mark.parametrize("service", ["featurizer", pytest.param("intake", marks=full_only)])
def test_committed_offset_past_the_end_of_the_log(idle_stack, service):
    settings, input_topic = idle_stack.settings, SERVICE_INPUTS[service]
    notes = [{"id": str(index), "text": "Fever."} for index in range(40)]

    async def commit_past_end():
        partitions = [TopicPartition(input_topic.get_full_name(settings), index) for index in range(2)]
        async with open_consumer(settings, get_consumer_group(service, settings)) as consumer:
            consumer.assign(partitions)
            await consumer.commit(dict.fromkeys(partitions, 1000))

    def is_committed():
        assert process.poll() is None
        return all(offsets.committed == offsets.end for offsets in fetch_offsets(idle_stack, service))

    asyncio.run(commit_past_end())
    idle_stack.publish_values([json.dumps(note).encode() for note in notes], input_topic)
    with subprocess.Popen([*CHARTSTREAM, "serve", service], env=idle_stack.environment) as process:
        try:
            wait_until(is_committed, "the commit of every note", seconds=120)
        finally:
            process.kill()

    assert len(idle_stack.read_records(Topic.NOTES if service == "intake" else Topic.FEATURES)) == 40
    assert [each["reason"] for each in idle_stack.read_records(Topic.DEAD_LETTERS)] == ["log_truncated"] * 2


@pytest.mark.parametrize("service", SERVICE_INPUTS)
def test_sigkill(system, service):
    with system.run_under_load():
        killed_pid = system.stack.get_pid(service)
        os.kill(killed_pid, signal.SIGKILL)
        wait_until(lambda: system.stack.get_pid(service) != killed_pid, "a restart")


@full_only
@pytest.mark.parametrize("service", SERVICE_INPUTS)
def test_sigstop_with_failover(system, service):
    with system.run_under_load(), system.run_extra_worker(service):
        stopped_pid = system.stack.get_pid(service)
        os.kill(stopped_pid, signal.SIGSTOP)
        time.sleep(2.5 * SESSION_TIMEOUT_SECONDS)
        os.kill(stopped_pid, signal.SIGCONT)
        time.sleep(3)


@pytest.mark.parametrize(
    "services", [["featurizer"], pytest.param(WORKERS, marks=full_only)], ids=["Faust", "all"]
)
def test_scaling_from_one_worker_to_three_and_back(system, services):
    with system.run_under_load():
        for service in services:
            with system.run_extra_worker(service), system.run_extra_worker(service):
                wait_until(lambda service=service: system.get_worker_count(service) == 3, "three workers")
                time.sleep(2)


def test_broker_sigkill(system):
    with system.run_under_load():
        for index in range(BROKER_COUNT):
            system.cluster.kill(index)
            time.sleep(15 if IS_FULL_SUITE else 0)
            system.cluster.start()
            time.sleep(25 if IS_FULL_SUITE else 0)


@full_only
def test_cluster_outage_longer_than_all_timeouts(system):
    with system.run_under_load():
        system.cluster.kill()
        time.sleep(100)  # The longest is Faust's request timeout, at 90 seconds.
        system.cluster.start()


def test_second_monitor_fences_first(system):
    with system.run_under_load(), system.run_extra_worker("monitor") as second:
        # The second fences the first; `up` restarts the first, which then fences the second.
        assert second.wait(240) == 1
    assert "fenced by a newer monitor" in system.stack.log


def test_aborted_upstream_transaction_is_not_tagged(system):
    async def abort_transaction():
        settings = system.stack.settings
        async with open_producer(settings, transactional_id="upstream") as producer:
            await producer.begin_transaction()
            for index in range(60):
                note = json.dumps({"id": f"aborted-{index}", "text": MARKER}).encode()
                await producer.send_and_wait(Topic.RAW.get_full_name(settings), note)
            await asyncio.sleep(1)
            await producer.abort_transaction()

    with system.run_under_load():
        asyncio.run(abort_transaction())
    # Lag must also reach zero when the topic ends in an aborted transaction.
    asyncio.run(abort_transaction())
    system.checker.check_invariants()


def test_corrupt_snapshots(system):
    with system.run_under_load():
        monitor = system.stack.get_pid("monitor")
        snapshot = system.stack.read_newest_snapshot()
        os.kill(monitor, signal.SIGSTOP)
        corrupt_snapshot = snapshot | {
            "state": snapshot["state"][8:],
            "centroids": snapshot["centroids"] | {"vectors": "AAAA"},
        }
        system.stack.publish_values(
            [b"\x00 not JSON", json.dumps(corrupt_snapshot).encode()], Topic.CLUSTERS, key=b"snapshot"
        )
        os.kill(monitor, signal.SIGKILL)
    assert "monitor ERROR ignoring the corrupt snapshot" in system.stack.log
    assert "clusterer ERROR ignoring the corrupt snapshot" in system.stack.log


def test_promotion_and_rollback_under_load(system, tmp_path):
    old, new = load_bundle("en"), create_bundle_copy(tmp_path / "new")
    worker_pids = [system.stack.get_pid(service) for service in SERVICE_INPUTS]
    with system.run_under_load():
        for arguments in ([new.directory, "--force"], ["--rollback"]):
            promoted = system.stack.run_command("promote", *arguments)
            assert promoted.returncode == 0, promoted.stderr
            time.sleep(2)
    assert system.checker.models == {old.manifest.model, new.manifest.model}
    assert worker_pids == [system.stack.get_pid(service) for service in SERVICE_INPUTS]


@full_only
def test_steady_traffic_to_100_000_notes(system):
    with system.traffic.publish_continuously(
        4 * NOTES_PER_SECOND, min_note_count=100_000 - len(system.traffic.expected_texts)
    ):
        pass
    system.checker.check_invariants()


# A faulty tagger that commits each batch and exits without publishing. It counts only notes ingested after
# its partition assignment, since earlier ones may be redeliveries that the other tagger has published.
_EARLY_COMMIT_SCRIPT = """
import os, time
from chartstream.kafka import gaps
from chartstream_cli.main import main

async def commit_and_exit(consumer, size):
    while not await fetch_batch(consumer, size):
        pass
    joined, dropped = time.time_ns() // 1000, 0
    while dropped < 30:
        messages = await fetch_batch(consumer, size)
        dropped += sum(message.metadata.microseconds > joined for message in messages)
        await consumer.commit()
    os._exit(3)

fetch_batch, gaps.fetch_batch = gaps.fetch_batch, commit_and_exit
main()
"""


def test_checker_detects_commit_before_send(system):
    """Must run last, because it loses notes."""
    faulty_command = [sys.executable, "-c", _EARLY_COMMIT_SCRIPT]
    with (
        system.traffic.publish_continuously(NOTES_PER_SECOND, 1),
        system.run_extra_worker("tagger", faulty_command) as worker,
    ):
        assert worker.wait(240) == 3
    with pytest.raises(AssertionError, match=r"notes (are lost|do not end at)"):
        system.checker.check_invariants()
