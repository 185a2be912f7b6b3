"""Measure each service's memory over a long run in which every note has new words and a new type."""

import asyncio
import json
import random
import string
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.harness import generate_notes, get_resident_megabytes, print_table
from chartstream.kafka.producer import open_publisher
from chartstream.kafka.topics import SERVICE_INPUTS, Topic
from chartstream.records.revisions import MonotonicClock
from tests.stack import Stack

NOTES_PER_SECOND = 20
NEW_WORDS_PER_NOTE = 30
SAMPLE_COUNT = 6


async def sample_memory(stack, minutes):
    rng, clock, started_at = random.Random(0), MonotonicClock(), time.monotonic()
    count = minutes * 60 * NOTES_PER_SECOND
    async with open_publisher(stack.settings) as publisher:
        for sent_count, note in enumerate(generate_notes(count, words=100), 1):
            words = ["".join(rng.choices(string.ascii_lowercase, k=8)) for _ in range(NEW_WORDS_PER_NOTE)]
            note |= {"text": f"{note['text']} {' '.join(words)}", "doc_type": words[0]}
            await publisher.enqueue(Topic.RAW, None, json.dumps(note).encode(), clock.create_metadata())
            if sent_count % NOTES_PER_SECOND == 0:
                await asyncio.sleep(started_at + sent_count / NOTES_PER_SECOND - time.monotonic())
            if sent_count % (count // SAMPLE_COUNT) == 0:
                memory = [f"{get_resident_megabytes(stack.get_pid(name)):.0f}" for name in SERVICE_INPUTS]
                monitored_count = stack.get_metric("chartstream_notes_total")
                yield f"{(time.monotonic() - started_at) / 60:.0f}", f"{monitored_count:,.0f}", *memory


async def main(stack, minutes):
    rows = [row async for row in sample_memory(stack, minutes)]
    assert "exited" not in stack.log, "a service was restarted, so its memory measurements are invalid"
    print_table(("Minute", "Notes", *(f"{name}, MB" for name in SERVICE_INPUTS)), rows)


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as temporary_directory,
        Stack(Path(temporary_directory)).run_services() as running_stack,
    ):
        asyncio.run(main(running_stack, int(sys.argv[1]) if sys.argv[1:] else 30))
