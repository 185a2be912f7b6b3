"""Seeded traffic with its expected results. Every text and id contains a marker that must not be logged."""

import asyncio
import json
import random
import threading
from contextlib import contextmanager, suppress

from aiokafka.errors import KafkaError

from chartstream.core.errors import ChartstreamError
from chartstream.kafka.producer import open_publisher
from chartstream.kafka.topics import Topic
from chartstream.records.revisions import MonotonicClock
from tests.support import ROOT, read_jsonl

MARKER = "Zqxjmarker"
_SENTENCES = [
    sentence
    for note in read_jsonl(ROOT / "examples" / "notes.jsonl")
    for sentence in note["text"].split(". ")
]
_BATCH_INTERVAL_SECONDS = 0.1


class Traffic:
    def __init__(self, settings, seed):
        self._settings = settings
        self._random = random.Random(seed)
        self.expected_texts = {}
        """The text of each note's newest revision by id, or None if it is retracted."""
        self.poison = set()
        self.record_count = 0
        self.possible_duplicate_count = 0

    @contextmanager
    def publish_continuously(self, rate, min_note_count, poison_fraction=0.01):
        """Publish about `rate` notes per second during the context, and at least `min_note_count`."""
        stop_event, target_count = threading.Event(), len(self.expected_texts) + min_note_count

        def generate_batch():
            if stop_event.is_set() and len(self.expected_texts) >= target_count:
                return None
            return [
                record
                for _ in range(round(rate * _BATCH_INTERVAL_SECONDS))
                for record in self._generate_revisions(poison_fraction)
            ]

        thread = threading.Thread(
            target=lambda: asyncio.run(self._publish_batches(generate_batch)), daemon=True
        )
        thread.start()
        try:
            yield
        finally:
            stop_event.set()
        thread.join()

    def _generate_revisions(self, poison_fraction):
        """Generate one note, optionally followed by an edit, a stale revision or a retraction."""
        note_id = f"{MARKER}-{len(self.expected_texts)}"

        def build_revision(day, **fields):
            text = f"{MARKER} {day}. " + ". ".join(self._random.sample(_SENTENCES, 4))
            return {"id": note_id, "patient_id": MARKER, "time": f"2026-01-0{day}", "text": text} | fields

        follow_ups = [
            [],
            [build_revision(3)],
            [build_revision(1)],
            [build_revision(2, status="retracted", text=None)],
        ]
        revisions = [build_revision(2), *self._random.choices(follow_ups, weights=(85, 5, 5, 5))[0]]
        self.expected_texts[note_id] = max(reversed(revisions), key=lambda fields: fields["time"])["text"]
        self.record_count += len(revisions)
        values = [json.dumps(fields).encode() for fields in revisions]
        if self._random.random() < poison_fraction:
            values.append(self._generate_poison_record(note_id))
            self.poison.add(values[-1])
        return [(note_id.encode(), value) for value in values]

    def _generate_poison_record(self, note_id):
        templates = (
            b'{"id": "%s", "text": "cut',
            b'{"id": "%s"}',
            b'{"text": ["%s"]}',
            b"\xff\x00%s",
            b"[" * 9999 + b"%s",
        )
        return self._random.choice(templates) % note_id.encode()

    async def _publish_batches(self, generate_batch):
        """Publish each batch, retrying until Kafka acknowledges it."""
        clock, batch = MonotonicClock(), generate_batch()
        while batch is not None:
            with suppress(ChartstreamError, KafkaError):
                async with open_publisher(self._settings) as publisher:
                    while batch is not None:
                        for key, value in batch:
                            await publisher.enqueue(Topic.RAW, key, value, clock.create_metadata())
                        await asyncio.gather(publisher.flush(), asyncio.sleep(_BATCH_INTERVAL_SECONDS))
                        batch = generate_batch()
            self.possible_duplicate_count += len(batch or ())
            await asyncio.sleep(_BATCH_INTERVAL_SECONDS if batch is None else 1)
