"""The invariants that must hold after every fault."""

import asyncio
import base64
import json
import re
from contextlib import suppress

from aiokafka.errors import KafkaError

from chartstream.core.errors import ChartstreamError
from chartstream.kafka.health import open_health_check
from chartstream.kafka.topic_reader import open_reader
from chartstream.kafka.topics import SERVICE_INPUTS, Topic
from chartstream.records.topics import EXPIRED, LOG_TRUNCATED
from tests.faults.traffic import MARKER
from tests.stack import wait_until


class Checker:
    """Consumes the output topics incrementally, and upserts results by revision as the docs specify."""

    def __init__(self, stack, traffic):
        self._stack, self._traffic = stack, traffic
        self._offsets = {}
        self._latest = {}
        self._dead_letter_values = set()
        self._dead_letter_count = 0
        self._clusters = None
        self.models = set()

    def check_invariants(self):
        self._stack.wait_until_ready()
        wait_until(self._is_drained, "lag to return to zero", seconds=600)
        self._check_results()
        self._check_monitor()
        logs = [
            path.read_text(errors="replace")
            for path in self._stack.directory.rglob("*.log")
            if "data" not in path.parts
        ]
        for output in (*logs, self._stack.fetch_path("/metrics"), self._stack.fetch_path("/api/overview")):
            assert MARKER.lower() not in output.lower(), "a note's text or id has leaked"
        assert "Traceback" not in self._stack.log, "a service raised an unexpected exception"

    def _is_drained(self):
        async def fetch_lags():
            async with open_health_check(self._stack.settings) as health, asyncio.timeout(20):
                # Query upstream first, so that a record cannot move between two queries undetected.
                return [await health.fetch_lag(service) for service in SERVICE_INPUTS]

        with suppress(ChartstreamError, KafkaError, TimeoutError):
            return not any(asyncio.run(fetch_lags()))

    def _check_results(self):
        for result in asyncio.run(self._read_new_records(Topic.ENTITIES)):
            self.models.add(result["model"])
            if result["revision"] >= self._latest.get(result["id"], (0, None))[0]:
                self._latest[result["id"]] = result["revision"], result.get("text")
        dead_letters = asyncio.run(self._read_new_records(Topic.DEAD_LETTERS))
        self._dead_letter_values.update(
            base64.b64decode(dead_letter["value"])
            for dead_letter in dead_letters
            if dead_letter["reason"] not in (EXPIRED, LOG_TRUNCATED)
        )
        self._dead_letter_count += len(dead_letters)

        lost_count = len(self._traffic.expected_texts.keys() - self._latest.keys())
        assert lost_count == 0, f"{lost_count} notes are lost"
        stale_count = sum(
            text != self._traffic.expected_texts.get(note_id, "never sent")
            for note_id, (_, text) in self._latest.items()
        )
        assert stale_count == 0, f"{stale_count} notes do not end at their newest revision"
        assert len(self._dead_letter_values ^ self._traffic.poison) == 0, (
            "the dead letters are not the poison records"
        )

    def _check_monitor(self):
        traffic = self._traffic

        def fetch_counts():
            with suppress(OSError):
                exposition = self._stack.fetch_path("/metrics")
                notes = sum(map(float, re.findall(r"^chartstream_notes_total (\S+)", exposition, re.M)))
                uncounted = re.findall(
                    r'^chartstream_uncounted\w+\{reason="(?!redelivered)\w+"} (\S+)', exposition, re.M
                )
                records = notes + sum(map(float, uncounted))
                return records >= traffic.record_count and (notes, records, exposition)

        notes, records, exposition = wait_until(fetch_counts, "the monitor to count every note", seconds=60)
        assert notes == len(traffic.expected_texts)
        assert records <= traffic.record_count + traffic.possible_duplicate_count
        clusters = set(re.findall(r'^chartstream_cluster_notes_total\{cluster="(\d+)"', exposition, re.M))
        self._clusters = self._clusters or clusters
        assert self._clusters <= clusters, "a cluster has lost its id"

        def count_dead_letters():
            return sum(json.loads(self._stack.fetch_path("/api/overview"))["dead_letters"].values())

        wait_until(
            lambda: count_dead_letters() == self._dead_letter_count, "the dead-letter count", seconds=60
        )

    async def _read_new_records(self, topic):
        async with open_reader(self._stack.settings, topic) as reader:
            for partition in reader.partitions:
                reader.consumer.seek(partition, self._offsets.get(partition, 0))
            records = [
                json.loads(message.value) async for batch in reader.iter_batches_to_end() for message in batch
            ]
            self._offsets |= {
                partition: await reader.consumer.position(partition) for partition in reader.partitions
            }
            return records
