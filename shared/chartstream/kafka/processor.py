"""At-least-once stream processing: process a batch, publish its outputs, and await acknowledgements."""

import asyncio
import copy
import logging
import time
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager
from typing import NamedTuple

import msgspec
from aiokafka import AIOKafkaProducer

from chartstream.core.errors import ChartstreamError
from chartstream.kafka.clients import open_producer
from chartstream.kafka.flood_guard import FloodGuard
from chartstream.kafka.messages import BadRecordError, Message, Outgoing, build_headers
from chartstream.kafka.size_limits import SIZE_ERRORS, SizeLimits, fetch_size_limits
from chartstream.kafka.topics import SERVICE_INPUTS, Topic
from chartstream.records.notes import MAX_MESSAGE_BYTES, ParseFailure
from chartstream.records.revisions import IngestMetadata
from chartstream.records.topics import DeadLetter
from chartstream.runtime import metrics
from chartstream.runtime.settings import Settings

logger = logging.getLogger(__name__)

# The outputs of one message: records to publish, and failures that become dead letters.
type Outputs = Iterable[Outgoing | ParseFailure]
# Returns the outputs of each message, in input order. An exception fails the whole batch.
type BatchHandler = Callable[[Sequence[Message]], Iterable[Outputs]]
# Returns the outputs of one message. It may raise `BadRecordError`.
type MessageHandler = Callable[[Message], Outputs]
type _EncodedRecord = tuple[Topic, bytes | None, bytes]


class ComputedBatch(NamedTuple):
    """A batch's encoded outputs, which are not yet published."""

    messages: Sequence[Message]
    records_by_message: list[list[_EncodedRecord]]
    started_at: float


class StreamProcessor:
    """Passes each batch to `handler`, and publishes its outputs and dead letters in input order.

    The caller may commit a batch once `publish_batch` has returned and `can_commit` is true. If any method
    raises, it must exit without a commit.
    """

    def __init__(
        self,
        service_name: str,
        handler: BatchHandler,
        producer: AIOKafkaProducer,
        limits: SizeLimits,
        settings: Settings,
    ) -> None:
        self.service_name = service_name
        self._handler = handler
        self._producer = producer
        self._limits = limits
        self._settings = settings
        input_topic = SERVICE_INPUTS[service_name].get_full_name(settings)
        self._flood_guard = FloodGuard(input_topic, settings.max_bad_records)

    @property
    def can_commit(self) -> bool:
        return self._flood_guard.can_commit

    async def process_batch(self, messages: Sequence[Message]) -> None:
        async for batch in self.compute_batches(messages):
            await self.publish_batch(batch)

    async def compute_batches(self, messages: Sequence[Message]) -> AsyncIterator[ComputedBatch]:
        """Run the handler in a thread, which keeps heartbeats and listeners responsive.

        The outputs are split by size, since small compressed messages can have large outputs.

        Raises:
            ChartstreamError: If too many recent records are unreadable.
        """
        batches = self._run_handler(messages)
        while batch := await asyncio.to_thread(next, batches, None):
            yield batch

    async def publish_batch(self, batch: ComputedBatch) -> None:
        """Publish the outputs of `batch`, and wait for every acknowledgement."""
        acknowledgements = []
        for message, records in zip(batch.messages, batch.records_by_message, strict=True):
            # The ingest time is propagated for end-to-end latency. It is a header, not the record's
            # timestamp, which would make Kafka expire a replayed note immediately.
            headers = build_headers(IngestMetadata(message.metadata.microseconds))
            for topic, key, value in records:
                # `send` enqueues the record in order, and returns a future for its acknowledgement.
                topic_name = topic.get_full_name(self._settings)
                # On the de-identified topic, the ingest time would reveal the date shift.
                allowed = [] if topic is Topic.DEIDENTIFIED else headers
                acknowledgements.append(await self._producer.send(topic_name, value, key, headers=allowed))
        try:
            await asyncio.gather(*acknowledgements)
        except SIZE_ERRORS:
            raise ChartstreamError(
                "stopping without a commit, because Kafka rejected a record as too large. A restart reads "
                "the topics' limits again. Without the DescribeConfigs permission, set "
                "CHARTSTREAM_MAX_RECORD_BYTES to their max.message.bytes."
            ) from None

        metrics.RECORDS.labels(self.service_name).inc(len(batch.messages))
        metrics.BATCH_SECONDS.labels(self.service_name).observe(time.perf_counter() - batch.started_at)
        oldest_ingest_time = min(message.metadata.microseconds for message in batch.messages) / 1e6
        metrics.LATENCY_SECONDS.labels(self.service_name).observe(max(0.0, time.time() - oldest_ingest_time))

    async def publish_dead_letter(self, dead_letter: DeadLetter) -> None:
        """Publish a dead letter that belongs to no message, and wait for its acknowledgement."""
        topic_name = Topic.DEAD_LETTERS.get_full_name(self._settings)
        await self._producer.send_and_wait(topic_name, msgspec.json.encode(dead_letter))
        metrics.DEAD_LETTERS.labels(self.service_name, dead_letter.reason).inc()

    def _run_handler(self, messages: Sequence[Message]) -> Iterator[ComputedBatch]:
        started_at, start, size = time.perf_counter(), 0, 0
        records_by_message: list[list[_EncodedRecord]] = []
        for end, (message, outputs) in enumerate(zip(messages, self._handler(messages), strict=True), 1):
            records_by_message.append(list(self._encode_outputs(message, outputs)))
            size += sum(len(value) for _, _, value in records_by_message[-1])
            if size >= MAX_MESSAGE_BYTES or end == len(messages):
                yield ComputedBatch(messages[start:end], records_by_message, started_at)
                started_at, start, size, records_by_message = time.perf_counter(), end, 0, []

    def _encode_outputs(self, message: Message, outputs: Outputs) -> Iterator[_EncodedRecord]:
        # One dead letter per reason: each embeds the whole message, which may have thousands of bad lines.
        failures: dict[str, ParseFailure] = {}
        for output in outputs:
            if isinstance(output, ParseFailure):
                failures.setdefault(output.reason, output)
                continue
            value = msgspec.json.encode(output.record)
            max_bytes = min(MAX_MESSAGE_BYTES, self._limits.get_max_value_bytes(output.topic, output.key))
            if len(value) <= max_bytes:
                yield output.topic, output.key, value
            else:
                detail = f"the {output.topic} record has {len(value):,} bytes; the maximum is {max_bytes:,}"
                failures["too_large"] = ParseFailure("too_large", detail)
        self._flood_guard.count_record(failures)
        for failure in failures.values():
            logger.debug("dead letter (%s) at %s", failure.reason, message.partition_offset)
            metrics.DEAD_LETTERS.labels(self.service_name, failure.reason).inc()
            yield Topic.DEAD_LETTERS, None, self._encode_dead_letter(message, failure)

    def _encode_dead_letter(self, message: Message, failure: ParseFailure) -> bytes:
        """Encode a dead letter, omitting the source, key and value if it would exceed the topic's limit."""
        dead_letter = DeadLetter(
            reason=failure.reason,
            detail=failure.detail if failure.line is None else f"line {failure.line}: {failure.detail}",
            service=self.service_name,
            topic=SERVICE_INPUTS[self.service_name],
            partition_offset=message.partition_offset,
            received=message.metadata.microseconds,
        )
        encoded = msgspec.json.encode(
            copy.replace(dead_letter, source=message.metadata.source, key=message.key, value=message.value)
        )
        if len(encoded) <= self._limits.get_max_value_bytes(Topic.DEAD_LETTERS):
            return encoded
        return msgspec.json.encode(dead_letter)


def create_batch_handler(handle_message: MessageHandler) -> BatchHandler:
    """Adapt a per-message handler. Outputs that it yields before a `BadRecordError` are kept."""

    def iter_outputs(message: Message) -> Outputs:
        try:
            yield from handle_message(message)
        except BadRecordError as error:
            yield error.failure

    return lambda messages: map(iter_outputs, messages)


@asynccontextmanager
async def open_processor(
    service_name: str, handler: BatchHandler, settings: Settings
) -> AsyncIterator[StreamProcessor]:
    limits = await fetch_size_limits(settings)
    async with open_producer(settings, max_batch_bytes=limits.max_batch_bytes) as producer:
        yield StreamProcessor(service_name, handler, producer, limits, settings)
