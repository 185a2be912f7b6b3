"""Measure throughput and latency through Kafka on one machine, compared with `run` on one core."""

import asyncio
import http.client
import json
import os
import statistics
import tempfile
import time
from pathlib import Path

from aiokafka import TopicPartition
from hl7.client import MLLPClient

from benchmarks.harness import generate_notes, get_resident_megabytes, print_table, time_command, write_jsonl
from chartstream.kafka.clients import open_consumer
from chartstream.kafka.producer import open_publisher
from chartstream.kafka.topic_reader import open_reader
from chartstream.kafka.topics import SERVICE_INPUTS, Topic
from chartstream.records.revisions import MonotonicClock
from tests.stack import Stack

PROCESSES = ("kafka", *SERVICE_INPUTS)
LATENCY_RUN_SECONDS = 15


def measure_tagging_seconds(stack, count, send):
    """Return the seconds from calling `send` until `entities` has `count` more records."""

    async def measure_seconds():
        name = Topic.ENTITIES.get_full_name(stack.settings)
        partitions = [TopicPartition(name, number) for number in range(stack.settings.partitions)]
        async with open_consumer(stack.settings) as consumer:

            async def count_results():
                return sum((await consumer.end_offsets(partitions)).values())

            target_count, started_at = await count_results() + count, time.perf_counter()
            await asyncio.to_thread(send)
            while await count_results() < target_count:
                await asyncio.sleep(0.005 if count == 1 else 0.1)
            return time.perf_counter() - started_at

    return asyncio.run(measure_seconds())


def create_cli_sender(stack, notes):
    path = write_jsonl(stack.directory / "notes.jsonl", notes)
    return lambda: time_command("send", path, environment=stack.environment)


def create_http_sender(stack, notes):
    def post_notes():
        connection = http.client.HTTPConnection("127.0.0.1", stack.settings.http_port)
        for note in notes:
            connection.request("POST", "/notes", json.dumps(note), {"Content-Type": "application/json"})
            assert json.load(connection.getresponse())["notes"] == 1

    return post_notes


def create_mllp_sender(stack, notes):
    def build_message(note):
        lines = note["text"].replace("|", " ").replace("\\", " ").splitlines()
        header_segments = [
            "MSH|^~\\&|EMR|WARD|||20260101||MDM^T02|1|P|2.5",
            f"TXA|1|PN|TX{'|' * 9}{note['id']}",
        ]
        return "\r".join(
            [*header_segments, *(f"OBX|{number}|TX|||{line}" for number, line in enumerate(lines, 1))]
        )

    def send_notes():
        with MLLPClient("127.0.0.1", stack.settings.mllp_port) as client:
            for note in notes:
                assert b"MSA|AA" in client.send_message(build_message(note))

    return send_notes


async def measure_latencies(stack, rate):
    """Return the seconds from each note's scheduled publish time until its result is read."""
    notes = list(generate_notes(round(rate * LATENCY_RUN_SECONDS), words=500, seed=99))
    scheduled_at, latencies, clock = {}, [], MonotonicClock()
    async with (
        open_publisher(stack.settings) as publisher,
        open_reader(stack.settings, Topic.ENTITIES) as reader,
    ):

        async def publish_notes():
            started_at = time.perf_counter()
            for number, note in enumerate(notes):
                scheduled_at[note["id"]] = started_at + number / rate
                await asyncio.sleep(scheduled_at[note["id"]] - time.perf_counter())
                await publisher.enqueue(
                    Topic.RAW, note["id"].encode(), json.dumps(note).encode(), clock.create_metadata()
                )

        await reader.seek_to_end()
        publishing = asyncio.create_task(publish_notes())
        while len(latencies) < len(notes):
            latencies += [
                time.perf_counter() - scheduled_at[json.loads(message.key)[1]]
                for message in await reader.read_batch()
            ]
        await publishing
    return latencies


def get_cpu_seconds(pid):
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def benchmark_interfaces(stack):
    sizes = ((1, 500), (2_000, 50), (2_000, 500))
    rows = []
    for row, (name, create_sender) in enumerate(
        (("`send`", create_cli_sender), ("HTTP", create_http_sender), ("MLLP", create_mllp_sender))
    ):
        batches = [
            list(generate_notes(*size, seed=10 * row + column + 1)) for column, size in enumerate(sizes)
        ]
        seconds = [
            measure_tagging_seconds(stack, len(notes), create_sender(stack, notes)) for notes in batches
        ]
        rows.append((name, *(f"{duration:.2f}" for duration in seconds)))
    print_table(
        ("Seconds until all are tagged", *(f"{count:,} × {words} words" for count, words in sizes)), rows
    )


def benchmark_full_load(stack, count=20_000):
    send = create_cli_sender(stack, generate_notes(count, words=500))
    embedded_rate = count / time_command("run", stack.directory / "notes.jsonl").seconds
    before = {name: get_cpu_seconds(stack.get_pid(name)) for name in PROCESSES}
    rate = count / measure_tagging_seconds(stack, count, send)
    rows = [
        (
            name,
            f"{1000 * (get_cpu_seconds(stack.get_pid(name)) - before[name]) / count:.2f}",
            f"{get_resident_megabytes(stack.get_pid(name)):.0f}",
        )
        for name in PROCESSES
    ]
    print_table(("At full load", "CPU ms a note", "MB"), rows)
    percentiles = statistics.quantiles(asyncio.run(measure_latencies(stack, embedded_rate / 2)), n=100)
    print_table(
        ("20,000 notes of 500 words", ""),
        [
            ("`run`, one core", f"{embedded_rate:.0f} notes a second"),
            ("Through Kafka", f"{rate:.0f} notes a second, {rate / embedded_rate:.2f} × `run`"),
            (
                f"Publish to result at {embedded_rate / 2:.0f} a second",
                f"median {1000 * percentiles[49]:.0f} ms, p99 {1000 * percentiles[98]:.0f} ms",
            ),
        ],
    )


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as temporary_directory,
        Stack(Path(temporary_directory)).run_services() as running_stack,
    ):
        benchmark_interfaces(running_stack)
        benchmark_full_load(running_stack)
