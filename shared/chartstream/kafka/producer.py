"""Publish outside a stream processor: for `send`, the listeners and dead-letter replays."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, aclosing, asynccontextmanager

from aiokafka import AIOKafkaProducer
from aiokafka.errors import KafkaError

from chartstream.core.errors import ChartstreamError
from chartstream.kafka.clients import BrokerUnreachableError, open_producer
from chartstream.kafka.messages import build_headers
from chartstream.kafka.size_limits import SIZE_ERRORS, SizeLimits, fetch_size_limits
from chartstream.kafka.topics import Topic
from chartstream.records.revisions import IngestMetadata
from chartstream.runtime.settings import Settings

# An idempotent producer retries indefinitely, so the timeout is enforced here.
_PUBLISH_TIMEOUT_SECONDS = 30
_MAX_UNACKNOWLEDGED_RECORDS = 500


class PublishError(ChartstreamError):
    """Kafka did not acknowledge a record. It may still be delivered, and resending it is safe."""


class RecordRejectedError(ChartstreamError):
    """A record exceeds its topic's size limit. It is not stored, and resending it fails again."""


class Publisher:
    """A producer whose methods raise `PublishError` on a timeout or a Kafka error."""

    def __init__(self, limits: SizeLimits, settings: Settings) -> None:
        self._limits = limits
        self._settings = settings
        self._producer: AIOKafkaProducer | None = None
        self._producer_context = AsyncExitStack()
        self._lock = asyncio.Lock()
        self._unacknowledged: list[asyncio.Future[object]] = []

    async def publish(self, topic: Topic, key: bytes | None, value: bytes, metadata: IngestMetadata) -> None:
        """Publish a record and wait for its acknowledgement. It can be called concurrently.

        Raises:
            RecordRejectedError: If the broker rejects the record as too large.
        """
        name, headers = topic.get_full_name(self._settings), build_headers(metadata)
        async with _enforce_publish_timeout():
            producer = await self._get_producer()
            try:
                await asyncio.shield(await producer.send(name, value, key, headers=headers))
                return
            except KafkaError:
                # A rejected batch leaves a gap in the producer's sequence numbers, which fails later ones.
                await self._close_producer(producer)
            # The broker rejects whole batches, so send the record alone to find whether it was the cause.
            async with self._lock, open_producer(self._settings) as producer:
                try:
                    await producer.send_and_wait(name, value, key, headers=headers)
                except SIZE_ERRORS:
                    raise _create_size_error(name, value) from None

    async def enqueue(self, topic: Topic, key: bytes | None, value: bytes, metadata: IngestMetadata) -> None:
        """Buffer a record for sending. Call `flush` to wait for its acknowledgement.

        Raises:
            RecordRejectedError: If the record exceeds the topic's limit. Other records are unaffected.
        """
        name = topic.get_full_name(self._settings)
        if len(value) + len((metadata.source or "").encode()) > self._limits.get_max_value_bytes(topic, key):
            raise _create_size_error(name, value)
        async with _enforce_publish_timeout():
            producer = await self._get_producer()
            self._unacknowledged.append(
                await producer.send(name, value, key, headers=build_headers(metadata))
            )
        if len(self._unacknowledged) >= _MAX_UNACKNOWLEDGED_RECORDS:
            await self.flush()

    async def flush(self) -> None:
        async with _enforce_publish_timeout():
            await asyncio.gather(*self._unacknowledged)
        self._unacknowledged.clear()

    async def aclose(self) -> None:
        await self._producer_context.aclose()

    async def _get_producer(self) -> AIOKafkaProducer:
        async with self._lock:
            if self._producer is None:
                self._producer = await self._producer_context.enter_async_context(
                    open_producer(self._settings, max_batch_bytes=self._limits.max_batch_bytes)
                )
            return self._producer

    async def _close_producer(self, producer: AIOKafkaProducer) -> None:
        """Close `producer`, unless a concurrent call has already replaced it."""
        async with self._lock:
            if self._producer is producer:
                self._producer = None
                await self._producer_context.aclose()


@asynccontextmanager
async def open_publisher(settings: Settings) -> AsyncIterator[Publisher]:
    async with aclosing(Publisher(await fetch_size_limits(settings), settings)) as publisher:
        yield publisher
        await publisher.flush()


def _create_size_error(topic_name: str, value: bytes) -> RecordRejectedError:
    return RecordRejectedError(
        f"the message has {len(value):,} bytes, which exceeds max.message.bytes of the topic {topic_name}"
    )


@asynccontextmanager
async def _enforce_publish_timeout() -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(_PUBLISH_TIMEOUT_SECONDS):
            yield
    except (TimeoutError, KafkaError, BrokerUnreachableError) as error:
        raise PublishError(f"Kafka did not acknowledge a record ({type(error).__name__})") from None
