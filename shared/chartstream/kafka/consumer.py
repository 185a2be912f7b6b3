"""The consumer loop of intake, the clusterer and the tagger: fetch, process, publish, then commit."""

import asyncio
import logging
import time
from collections.abc import Sequence

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import CommitFailedError, IllegalStateError

from chartstream.kafka.clients import COMMIT_INTERVAL_SECONDS, open_consumer
from chartstream.kafka.gaps import fetch_input_batch
from chartstream.kafka.messages import Message
from chartstream.kafka.processor import BatchHandler, StreamProcessor, open_processor
from chartstream.kafka.service import Service
from chartstream.kafka.topics import SERVICE_INPUTS, get_consumer_group

logger = logging.getLogger(__name__)

# Reached only under a backlog, where it amortizes the broker round trip.
_MAX_BATCH_SIZE = 256


async def run_consumer(service: Service, handler: BatchHandler) -> None:
    """Process this worker's partitions of the service's input topic until `service.stopping` is set."""
    settings = service.settings
    topic_name = SERVICE_INPUTS[service.name].get_full_name(settings)
    group = get_consumer_group(service.name, settings)
    async with (
        open_processor(service.name, handler, settings) as processor,
        open_consumer(settings, group, offset_reset="none") as consumer,
    ):
        consumer.subscribe([topic_name])
        loop = _ConsumerLoop(consumer, processor, topic_name)
        while not service.stopping.is_set():
            await loop.process_next_batch()
            service.ready = bool(consumer.assignment())
        await loop.wait_for_acknowledgements()
        await loop.commit_offsets()


class _ConsumerLoop:
    """Computes each batch while the previous one is published. One batch is published at a time."""

    def __init__(self, consumer: AIOKafkaConsumer, processor: StreamProcessor, topic_name: str) -> None:
        self._consumer = consumer
        self._processor = processor
        self._topic_name = topic_name
        self._publishing: tuple[asyncio.Task[None], Sequence[Message]] | None = None
        self._acknowledged_offsets: dict[TopicPartition, int] = {}
        self._committed_at = time.monotonic()

    async def process_next_batch(self) -> None:
        messages = await fetch_input_batch(self._consumer, self._processor, _MAX_BATCH_SIZE)
        if messages:
            async for batch in self._processor.compute_batches(messages):
                await self.wait_for_acknowledgements()
                self._publishing = asyncio.create_task(self._processor.publish_batch(batch)), batch.messages
        else:
            await self.wait_for_acknowledgements()
        if self._processor.can_commit and time.monotonic() - self._committed_at >= COMMIT_INTERVAL_SECONDS:
            await self.commit_offsets()

    async def wait_for_acknowledgements(self) -> None:
        if self._publishing is None:
            return
        task, messages = self._publishing
        await task
        self._publishing = None
        for message in messages:
            partition = TopicPartition(self._topic_name, message.partition_offset.partition)
            self._acknowledged_offsets[partition] = message.partition_offset.offset + 1

    async def commit_offsets(self) -> None:
        """Commit the records whose outputs are acknowledged."""
        assignment = self._consumer.assignment()
        offsets = {each: offset for each, offset in self._acknowledged_offsets.items() if each in assignment}
        self._acknowledged_offsets.clear()
        try:
            if self._publishing is None:
                # The consumer's own positions are also past gaps, aborted records and transaction markers.
                await self._consumer.commit()
            elif offsets:
                await self._consumer.commit(offsets)
        except CommitFailedError, IllegalStateError:
            logger.debug("commit failed during a rebalance; the new assignee reprocesses uncommitted records")
        self._committed_at = time.monotonic()
