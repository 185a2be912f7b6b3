"""Topics whose `max.message.bytes` is below Chartstream's own limit, as on managed Kafka."""

import asyncio
import json

import pytest

from chartstream.kafka.dead_letters import replay_dead_letters
from chartstream.kafka.messages import Outgoing
from chartstream.kafka.processor import create_batch_handler, open_processor
from chartstream.kafka.producer import RecordRejectedError, open_publisher
from chartstream.kafka.provisioning import ensure_topics
from chartstream.kafka.topic_reader import open_reader
from chartstream.kafka.topics import Topic
from chartstream.records.notes import Note
from chartstream.records.revisions import IngestMetadata
from chartstream_cli.main import main
from tests.stack import Stack, generate_unique_name

LIMIT = 10_000


@pytest.fixture(scope="module")
def small_stack(kafka, tmp_path_factory):
    stack = Stack(
        tmp_path_factory.mktemp("small"),
        broker=kafka,
        topic_prefix=f"{generate_unique_name()}.",
        partitions=1,
    )
    asyncio.run(ensure_topics(stack.settings))
    for topic in (Topic.RAW, Topic.NOTES, Topic.DEAD_LETTERS):
        stack.set_size_limit(topic, LIMIT)
    return stack


def test_small_topics_are_accepted(small_stack):
    assert asyncio.run(ensure_topics(small_stack.settings)) is None


def test_oversized_output_is_dead_lettered_and_replayed_from_its_topic(small_stack):
    # The first record fits `notes.raw`, but neither its output nor its base64 fits a topic.
    values = [json.dumps("b" * 9000).encode(), *[json.dumps("a" * 2000).encode()] * 8]
    for value in values:
        small_stack.publish_values([value])

    def double_text(message):
        return [Outgoing(Topic.NOTES, None, Note(id="1", text=2 * json.loads(message.value)))]

    async def process_and_replay():
        settings = small_stack.settings
        async with (
            open_reader(settings, Topic.RAW) as reader,
            open_processor("intake", create_batch_handler(double_text), settings) as processor,
        ):
            messages = [message async for batch in reader.iter_batches_to_end() for message in batch]
            await processor.process_batch(messages[-len(values) :])
        return await replay_dead_letters(settings)

    assert asyncio.run(process_and_replay()) == (1, 0)
    [dead_letter] = small_stack.read_records(Topic.DEAD_LETTERS)
    assert (dead_letter["reason"], dead_letter.get("value")) == ("too_large", None)
    assert len(small_stack.read_records(Topic.NOTES)) == 8
    assert small_stack.read_records(Topic.RAW)[-1] == "b" * 9000


def test_concurrent_publishes_survive_a_rejection(small_stack):
    values = [json.dumps(f"{index}" + "c" * (2 * LIMIT if index == 3 else 1)).encode() for index in range(8)]

    async def publish_twice():
        async with open_publisher(small_stack.settings) as publisher:
            await publisher.publish(Topic.RAW, None, b"0", IngestMetadata(1))
            publishes = [publisher.publish(Topic.RAW, None, value, IngestMetadata(1)) for value in values]
            outcomes = await asyncio.gather(*publishes, return_exceptions=True)
            await publisher.publish(Topic.RAW, None, b'"last"', IngestMetadata(1))
        return [type(outcome) for outcome in outcomes]

    assert asyncio.run(publish_twice()) == [type(None)] * 3 + [RecordRejectedError] + [type(None)] * 4
    assert set(small_stack.read_records(Topic.RAW)[-8:]) == {"last", *(f"{i}c" for i in range(8) if i != 3)}


def test_send_reports_oversized_note_and_sends_the_rest(small_stack, tmp_path, monkeypatch, capsys):
    path = tmp_path / "notes.jsonl"
    path.write_text("".join(json.dumps({"text": text}) + "\n" for text in ("a", "b" * LIMIT, "c")))
    monkeypatch.setenv("CHARTSTREAM_TOPIC_PREFIX", small_stack.settings.topic_prefix)

    assert main(["send", str(path), "--broker", small_stack.settings.broker]) == 1

    stderr = capsys.readouterr().err
    assert "note 2 of the input was not sent" in stderr
    assert "Kafka has 2 notes" in stderr
