"""Publish notes to `notes.raw`."""

import argparse
import asyncio
import math
import sys
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress

from aiokafka.errors import KafkaError
from msgspec.structs import replace

from chartstream.core.progress import track_progress
from chartstream.kafka.health import HealthCheck, open_health_check
from chartstream.kafka.producer import Publisher, RecordRejectedError, open_publisher
from chartstream.kafka.provisioning import ensure_raw_topic
from chartstream.kafka.topics import Topic
from chartstream.readers.envelope import encode_note_envelope
from chartstream.records.notes import Note
from chartstream.records.revisions import MonotonicClock
from chartstream.runtime.settings import Settings
from chartstream_cli.broker import add_broker_option, build_stream_settings, run_with_kafka
from chartstream_cli.inputs import Inputs, add_input_options
from chartstream_cli.options import parse_positive_integer

_LAG_WARNING_SECONDS = 30
_PIPELINE_SERVICES = ("intake", "featurizer", "clusterer", "tagger")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input_options(parser)
    parser.add_argument(
        "--backfill", action="store_true", help="throttle sending, and exclude the notes from drift"
    )
    parser.add_argument(
        "--backlog",
        type=parse_positive_integer,
        default=500,
        metavar="N",
        help="a backfill pauses while the services' total lag is at least N (default: 500)",
    )
    add_broker_option(parser)


def run(arguments: argparse.Namespace) -> int:
    inputs = Inputs(arguments)
    note_count, rejected_count = run_with_kafka(
        _send_notes(track_progress(inputs, "Sending"), build_stream_settings(arguments), arguments)
    )
    print(f"Kafka has {note_count:,} {'note' if note_count == 1 else 'notes'}", file=sys.stderr)
    return inputs.exit_code or int(rejected_count > 0)


async def _send_notes(
    notes: Iterator[Note], settings: Settings, arguments: argparse.Namespace
) -> tuple[int, int]:
    """Return the numbers of notes that Kafka stored and rejected."""
    await ensure_raw_topic(settings)
    clock, note_count, rejected_count = MonotonicClock(), 0, 0
    async with open_publisher(settings) as publisher:
        note_stream = _iter_in_thread(notes)
        if arguments.backfill:
            note_stream = _throttle_backfill(note_stream, publisher, settings, arguments.backlog)
        async for note in note_stream:
            note_count += 1
            try:
                await publisher.enqueue(
                    Topic.RAW, note.key, encode_note_envelope(note), clock.create_metadata()
                )
            except RecordRejectedError as error:
                rejected_count += 1
                print(f"note {note_count:,} of the input was not sent: {error}", file=sys.stderr)
    return note_count - rejected_count, rejected_count


async def _iter_in_thread(notes: Iterator[Note]) -> AsyncIterator[Note]:
    # Read in a thread, so that buffered records are sent while the input blocks.
    while note := await asyncio.to_thread(next, notes, None):
        yield note


async def _throttle_backfill(
    notes: AsyncIterator[Note], publisher: Publisher, settings: Settings, backlog: int
) -> AsyncIterator[Note]:
    """Mark `notes` as backfill, and yield them only while the total lag is below `backlog`."""
    capacity = 0
    async with open_health_check(settings) as health:
        async for note in notes:
            if capacity == 0:
                await publisher.flush()
                capacity = await _wait_for_capacity(health, backlog)
            capacity -= 1
            yield replace(note, backfill=True)


async def _wait_for_capacity(health: HealthCheck, backlog: int) -> int:
    """Return `backlog` minus the total lag once positive. Retries indefinitely through outages."""
    warn_at, lags = time.monotonic() + _LAG_WARNING_SECONDS, {}
    while True:
        await asyncio.sleep(0.1)
        with suppress(KafkaError):
            lags = {service: await health.fetch_lag(service) for service in _PIPELINE_SERVICES}
            if (capacity := backlog - sum(lags.values())) > 0:
                return capacity
        if time.monotonic() > warn_at:
            print(
                f"Waiting for {max(lags, key=lags.__getitem__, default='Kafka')} to catch up", file=sys.stderr
            )
            warn_at = math.inf
