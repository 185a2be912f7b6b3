"""List and replay dead letters."""

import copy
from collections.abc import AsyncIterator

import msgspec

from chartstream.kafka.messages import Message
from chartstream.kafka.producer import open_publisher
from chartstream.kafka.topic_reader import open_reader
from chartstream.kafka.topics import Topic
from chartstream.readers.envelope import encode_note_envelope
from chartstream.records.notes import Note, PartitionOffset
from chartstream.records.revisions import IngestMetadata, MonotonicClock
from chartstream.records.topics import EXPIRED, LOG_TRUNCATED, Assignment, DeadLetter, Features, Replay
from chartstream.runtime.settings import Settings


async def iter_pending_dead_letters(
    settings: Settings, reason: str | None = None
) -> AsyncIterator[tuple[PartitionOffset, DeadLetter]]:
    """Yield the dead letters that have not been replayed, oldest first, optionally of one `reason`.

    Dead letters that are published after iteration starts, such as by a replay, are excluded.
    """
    replay_offsets = await _fetch_replay_offsets(settings)
    async with open_reader(settings, Topic.DEAD_LETTERS) as reader:
        (end,) = (await reader.consumer.end_offsets(reader.partitions)).values()
        async for batch in reader.iter_batches_to_end():
            for message in batch:
                dead_letter = message.decode_or_none(DeadLetter)
                if dead_letter is None or reason not in (None, dead_letter.reason):
                    continue
                if replay_offsets.get(dead_letter.reason, 0) <= message.partition_offset.offset < end:
                    yield message.partition_offset, dead_letter


async def replay_dead_letters(settings: Settings, reason: str | None = None) -> tuple[int, int]:
    """Republish pending dead letters to `notes.raw`, optionally of one `reason`.

    Returns:
        The number of records republished, and the number of dead letters with no usable payload.
    """
    replay_offsets, skipped_count = await _fetch_replay_offsets(settings), 0
    # A record has one dead letter per reason, but is republished only once.
    replayed: set[tuple[str, PartitionOffset]] = set()
    async with open_publisher(settings) as publisher:
        async for partition_offset, dead_letter in iter_pending_dead_letters(settings, reason):
            replay_offsets[dead_letter.reason] = partition_offset.offset + 1
            if dead_letter.value is None and dead_letter.reason not in (EXPIRED, LOG_TRUNCATED):
                dead_letter = await _fetch_omitted_record(dead_letter, settings)
            if (payload := _build_replay_payload(dead_letter)) is None:
                skipped_count += 1
            elif (dead_letter.topic, dead_letter.partition_offset) not in replayed:
                # Keep the original ingest time, so that the revision stays below that of a later edit.
                await publisher.enqueue(
                    Topic.RAW,
                    dead_letter.key,
                    payload,
                    IngestMetadata(dead_letter.received, dead_letter.source),
                )
                replayed.add((dead_letter.topic, dead_letter.partition_offset))
        await publisher.flush()
        await publisher.publish(
            Topic.REPLAYS,
            None,
            msgspec.json.encode(Replay(replay_offsets)),
            MonotonicClock().create_metadata(),
        )
    return len(replayed), skipped_count


async def _fetch_replay_offsets(settings: Settings) -> dict[str, int]:
    async with open_reader(settings, Topic.REPLAYS) as replays:
        last = await replays.read_newest(Replay)
    return dict(last.until) if last else {}


async def _fetch_omitted_record(dead_letter: DeadLetter, settings: Settings) -> DeadLetter:
    """Complete a dead letter that was too large to hold its record, if the record has not expired."""
    async with open_reader(settings, Topic(dead_letter.topic)) as reader:
        message = await reader.read_at(dead_letter.partition_offset)
    if message is None:
        return dead_letter
    return copy.replace(dead_letter, source=message.metadata.source, key=message.key, value=message.value)


def _build_replay_payload(dead_letter: DeadLetter) -> bytes | None:
    """Build the value for `notes.raw`, or return None if the dead letter has no note.

    A note that failed in a later service also restarts from intake, because the monitor's high-water
    marks have passed its original offset.
    """
    if dead_letter.topic == Topic.RAW or dead_letter.value is None:
        return dead_letter.value
    message = Message(
        dead_letter.partition_offset, dead_letter.key, dead_letter.value, IngestMetadata(dead_letter.received)
    )
    note = None
    if dead_letter.topic == Topic.NOTES:
        note = message.decode_or_none(Note)
    elif dead_letter.topic == Topic.FEATURES and (features := message.decode_or_none(Features)):
        note = features.note
    elif dead_letter.topic == Topic.ASSIGNMENTS and (assignment := message.decode_or_none(Assignment)):
        note = assignment.features.note
    return encode_note_envelope(note) if note else None
