"""Save and restore the monitor's checkpoints: a snapshot and its offset in `observations`."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import timedelta
from functools import partial

import msgspec
from aiokafka import AIOKafkaProducer, TopicPartition
from aiokafka.errors import InvalidProducerEpoch, ProducerFenced

from chartstream.bundles.bundle import Bundle
from chartstream.core.errors import ChartstreamError
from chartstream.kafka.clients import open_producer
from chartstream.kafka.messages import BadRecordError
from chartstream.kafka.size_limits import SIZE_ERRORS, fetch_size_limits
from chartstream.kafka.topic_reader import open_reader
from chartstream.kafka.topics import Topic, get_consumer_group
from chartstream.monitoring.monitor import Monitor
from chartstream.records.monitoring import DriftEvent
from chartstream.records.topics import Checkpoint
from chartstream.runtime.settings import Settings

logger = logging.getLogger(__name__)

_SNAPSHOT_KEY = b"snapshot"
_MAX_CHECKPOINT_BYTES = 2 * 1024 * 1024


@asynccontextmanager
async def open_checkpoint_producer(settings: Settings) -> AsyncIterator[AIOKafkaProducer]:
    """Open the transactional producer, which fences any earlier monitor."""
    # Compression recovers the overhead of base64, so that a checkpoint fits Kafka's default limit of 1 MiB.
    max_bytes = (await fetch_size_limits(settings)).get_max_value_bytes(Topic.CLUSTERS)
    async with open_producer(
        settings,
        get_consumer_group("monitor", settings),
        compression="gzip" if max_bytes < _MAX_CHECKPOINT_BYTES else None,
    ) as producer:
        yield producer


async def restore_monitor(settings: Settings, bundle: Bundle) -> tuple[Monitor, int | None]:
    """Return the monitor from the newest valid checkpoint and its next offset, else a new one and None."""
    create_monitor = partial(
        Monitor, bundle, retention=timedelta(days=settings.retention_days), target_f1=settings.target_f1
    )
    async with open_reader(settings, Topic.CLUSTERS) as clusters:
        async for message in clusters.iter_newest_first():
            try:
                checkpoint = message.decode(Checkpoint)
                return create_monitor(checkpoint), checkpoint.next_offset
            except BadRecordError, ChartstreamError:
                logger.error("ignoring the corrupt snapshot at offset %d", message.partition_offset.offset)
    return create_monitor(), None


async def save_checkpoint(
    producer: AIOKafkaProducer, settings: Settings, checkpoint: Checkpoint, events: list[DriftEvent]
) -> None:
    """Publish `events` and `checkpoint` in one transaction, so that each event is published exactly once.

    Raises:
        ChartstreamError: If a newer monitor has fenced this one, or `checkpoint` exceeds the topic's limit.
    """
    observations = TopicPartition(Topic.OBSERVATIONS.get_full_name(settings), 0)
    try:
        await producer.begin_transaction()
        for event in events:
            await producer.send_and_wait(Topic.DRIFT.get_full_name(settings), msgspec.json.encode(event))
        await producer.send_and_wait(
            Topic.CLUSTERS.get_full_name(settings), msgspec.json.encode(checkpoint), _SNAPSHOT_KEY
        )
        # Not used for recovery: the committed offset only exposes the monitor's lag.
        await producer.send_offsets_to_transaction(
            {observations: checkpoint.next_offset}, get_consumer_group("monitor", settings)
        )
        await producer.commit_transaction()
    except ProducerFenced, InvalidProducerEpoch:
        raise ChartstreamError("fenced by a newer monitor; exiting") from None
    except SIZE_ERRORS:
        raise ChartstreamError(
            f"the snapshot exceeds max.message.bytes of {Topic.CLUSTERS.get_full_name(settings)}. "
            f"Raise it to at least {_MAX_CHECKPOINT_BYTES}."
        ) from None
