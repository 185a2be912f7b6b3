"""Read a topic without a consumer group: forwards, backwards or continuously."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from aiokafka import AIOKafkaConsumer, TopicPartition

from chartstream.kafka.clients import OffsetReset, open_admin, open_consumer
from chartstream.kafka.messages import Message
from chartstream.kafka.provisioning import fetch_partitions
from chartstream.kafka.service import run_in_background
from chartstream.kafka.topics import Topic
from chartstream.records.notes import PartitionOffset
from chartstream.runtime.settings import Settings

_BATCH_SIZE = 256


class TopicReader:
    """Reads all partitions of one topic, starting at their earliest offsets."""

    def __init__(self, consumer: AIOKafkaConsumer, partitions: list[TopicPartition]) -> None:
        self.consumer = consumer
        self.partitions = partitions

    async def read_batch(self, timeout_seconds: float = 0.5) -> list[Message]:
        return await fetch_batch(self.consumer, _BATCH_SIZE, timeout_seconds)

    async def __aiter__(self) -> AsyncIterator[Message]:
        """Yield records as they arrive, indefinitely."""
        async for record in self.consumer:
            yield Message.from_record(record)

    async def read_newest[T](self, record_type: type[T]) -> T | None:
        """Return the newest record that decodes as `record_type`, or None."""
        async for message in self.iter_newest_first():
            if record := message.decode_or_none(record_type):
                return record
        return None

    async def read_at(self, partition_offset: PartitionOffset) -> Message | None:
        """Return the record at `partition_offset`, or None if it has expired or the log was truncated."""
        partition = self.partitions[partition_offset.partition]
        start_offset = (await self.consumer.beginning_offsets([partition]))[partition]
        end_offset = (await self.consumer.end_offsets([partition]))[partition]
        if not start_offset <= partition_offset.offset < end_offset:
            return None
        self.consumer.seek(partition, partition_offset.offset)
        return Message.from_record(await self.consumer.getone(partition))

    async def seek_to_end(self) -> None:
        for partition, end in (await self.consumer.end_offsets(self.partitions)).items():
            self.consumer.seek(partition, end)

    async def iter_batches_to_end(self) -> AsyncIterator[list[Message]]:
        """Yield batches up to the current end offsets. The last batches may include newer records."""
        end_offsets = await self.consumer.end_offsets(self.partitions)
        while any([await self.consumer.position(partition) < end for partition, end in end_offsets.items()]):
            yield await self.read_batch(timeout_seconds=0.05)

    async def iter_newest_first(self) -> AsyncIterator[Message]:
        """Yield the records of a single-partition topic in reverse. Forward reads then resume at its end."""
        (partition,) = self.partitions
        start_offset = (await self.consumer.beginning_offsets([partition]))[partition]
        window_end = (await self.consumer.end_offsets([partition]))[partition]
        end, window_size = window_end, 4
        while window_end > start_offset:
            start = max(start_offset, window_end - window_size)
            self.consumer.seek(partition, start)
            messages: list[Message] = []
            while await self.consumer.position(partition) < window_end:
                messages += await self.read_batch(timeout_seconds=0.05)
            self.consumer.seek(partition, end)
            for message in reversed(messages):
                if message.partition_offset.offset < window_end:
                    yield message
            window_end, window_size = start, min(2 * window_size, 64)
        self.consumer.seek(partition, end)


@asynccontextmanager
async def open_reader(
    settings: Settings, topic: Topic, *, offset_reset: OffsetReset = "earliest"
) -> AsyncIterator[TopicReader]:
    async with open_admin(settings) as admin:
        partitions = await fetch_partitions(admin, topic, settings)
    async with open_consumer(settings, offset_reset=offset_reset) as consumer:
        consumer.assign(partitions)
        yield TopicReader(consumer, partitions)


async def fetch_batch(
    consumer: AIOKafkaConsumer, max_records: int, timeout_seconds: float = 0.5
) -> list[Message]:
    batches = await consumer.getmany(timeout_ms=timeout_seconds * 1000, max_records=max_records)
    return [Message.from_record(record) for records in batches.values() for record in records]


@asynccontextmanager
async def watch_topic(
    settings: Settings, topic: Topic, on_message: Callable[[Message], bool]
) -> AsyncIterator[None]:
    """Track a topic whose newest valid record is the current state, until the context exits.

    Args:
        settings: Connection settings.
        topic: A single-partition topic.
        on_message: Runs in a thread, and returns whether the record was valid. It is called on existing
            records, newest first, until one is valid, and then on each new record.
    """
    async with open_reader(settings, topic) as reader:
        async for message in reader.iter_newest_first():
            if await asyncio.to_thread(on_message, message):
                break

        async def consume_messages() -> None:
            async for message in reader:
                await asyncio.to_thread(on_message, message)

        async with run_in_background(consume_messages()):
            yield
