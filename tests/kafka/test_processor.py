"""`StreamProcessor.process_batch` returns only after the broker has acknowledged every output."""

import asyncio
from unittest.mock import Mock

import pytest

from chartstream.core.errors import ChartstreamError
from chartstream.kafka.messages import Message, Outgoing
from chartstream.kafka.processor import StreamProcessor, create_batch_handler, open_processor
from chartstream.kafka.provisioning import ensure_topics
from chartstream.kafka.topics import Topic
from chartstream.records.notes import MAX_MESSAGE_BYTES, Note, ParseFailure, PartitionOffset
from chartstream.records.revisions import IngestMetadata
from chartstream.runtime.settings import Settings
from tests.stack import Stack, generate_unique_name


@pytest.fixture
def idle_stack(kafka, tmp_path):
    """A separate set of topics, with no service consuming them."""
    stack = Stack(tmp_path, broker=kafka, topic_prefix=f"{generate_unique_name()}.", partitions=1)
    asyncio.run(ensure_topics(stack.settings))
    return stack


def process_values(idle_stack, handle_message, *values):
    async def process_messages():
        messages = [
            Message(PartitionOffset(0, offset), None, value, IngestMetadata(1))
            for offset, value in enumerate(values)
        ]
        handler = create_batch_handler(handle_message)
        async with open_processor("tagger", handler, idle_stack.settings) as processor:
            await processor.process_batch(messages)

    asyncio.run(process_messages())


def build_note_of_length(message):
    return [Outgoing(Topic.NOTES, None, Note(id="1", text="a" * int(message.value)))]


def test_oversized_output_becomes_dead_letter_and_batch_continues(idle_stack):
    process_values(idle_stack, build_note_of_length, b"%d" % MAX_MESSAGE_BYTES, b"2")

    assert [dead_letter["reason"] for dead_letter in idle_stack.read_records(Topic.DEAD_LETTERS)] == [
        "too_large"
    ]
    assert [note["text"] for note in idle_stack.read_records(Topic.NOTES)] == ["aa"]


def test_message_gets_one_dead_letter_per_reason(idle_stack):
    process_values(
        idle_stack, lambda _: [ParseFailure(reason, "why") for reason in ("malformed", "no_text") * 500], b"x"
    )

    assert [dead_letter["reason"] for dead_letter in idle_stack.read_records(Topic.DEAD_LETTERS)] == [
        "malformed",
        "no_text",
    ]


def test_unexpected_exception_propagates_without_dead_letter(idle_stack):
    with pytest.raises(ValueError, match="invalid literal"):
        process_values(idle_stack, build_note_of_length, b"2", b"not a number")

    assert idle_stack.read_records(Topic.DEAD_LETTERS) == []


def test_limit_lowered_after_start_stops_the_processor(idle_stack):
    def lower_limit(message):
        idle_stack.set_size_limit(Topic.NOTES, 1000)
        return build_note_of_length(message)

    with pytest.raises(ChartstreamError, match="Kafka rejected a record as too large"):
        process_values(idle_stack, lower_limit, b"2000")


def test_large_outputs_are_computed_in_bounded_batches():
    handled = []

    def handle_message(message):
        handled.append(message)
        yield Outgoing(Topic.NOTES, None, Note(id="1", text="a" * (MAX_MESSAGE_BYTES // 3)))

    async def collect_batches():
        limits = Mock(get_max_value_bytes=lambda topic, key: MAX_MESSAGE_BYTES)
        processor = StreamProcessor("intake", create_batch_handler(handle_message), None, limits, Settings())
        messages = [Message(PartitionOffset(0, offset), None, b"", IngestMetadata(0)) for offset in range(7)]
        return [(len(batch.messages), len(handled)) async for batch in processor.compute_batches(messages)]

    assert asyncio.run(collect_batches()) == [(3, 3), (3, 6), (1, 7)]
