"""Handle offsets that are outside a partition's log: expired records, and logs that lost their tail."""

import logging
import time
from contextlib import suppress

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import IllegalStateError, NoOffsetForPartitionError, OffsetOutOfRangeError

from chartstream.kafka.clients import open_consumer
from chartstream.kafka.health import GroupOffsets, open_health_check
from chartstream.kafka.messages import Message
from chartstream.kafka.processor import StreamProcessor, open_processor
from chartstream.kafka.topic_reader import fetch_batch
from chartstream.kafka.topics import SERVICE_INPUTS, get_consumer_group
from chartstream.records.notes import PartitionOffset
from chartstream.records.topics import EXPIRED, LOG_TRUNCATED, DeadLetter
from chartstream.runtime.settings import Settings

logger = logging.getLogger(__name__)


async def report_gap(processor: StreamProcessor, position: PartitionOffset, start_offset: int) -> None:
    """Log and dead-letter the move from the out-of-range `position` to the log's `start_offset`.

    After a truncation, new records may have any offset below `position`, so only the start is safe.
    """
    topic, expired_count = SERVICE_INPUTS[processor.service_name], start_offset - position.offset
    location = f"{topic} partition {position.partition}"
    if expired_count > 0:
        detail = (
            f"{expired_count:,} records of {location} expired before they were read, at offsets "
            f"{position.offset} to {start_offset - 1}. Resend those notes"
        )
    else:
        detail = (
            f"{location} was truncated below offset {position.offset}, so it is reprocessed from offset "
            f"{start_offset}. Resend the notes that were sent just before the broker failed"
        )
    logger.error("%s", detail)
    await processor.publish_dead_letter(
        DeadLetter(
            reason=EXPIRED if expired_count > 0 else LOG_TRUNCATED,
            detail=detail,
            service=processor.service_name,
            topic=topic,
            partition_offset=position,
            received=time.time_ns() // 1000,
            record_count=expired_count if expired_count > 0 else None,
        )
    )


async def fetch_input_batch(
    consumer: AIOKafkaConsumer, processor: StreamProcessor, max_records: int
) -> list[Message]:
    """Fetch a batch with a consumer whose `auto_offset_reset` is `none`, reporting and skipping any gap."""
    while True:
        start_offsets: dict[TopicPartition, int]
        try:
            return await fetch_batch(consumer, max_records)
        except NoOffsetForPartitionError as error:
            # Not the earliest offset: records may have expired before the group's first commit.
            start_offsets = {error.args[0]: 0}
        except OffsetOutOfRangeError as error:
            positions = error.args[0]
            start_offsets = await consumer.beginning_offsets(list(positions))
            for partition, offset in positions.items():
                position = PartitionOffset(partition.partition, offset)
                await report_gap(processor, position, start_offsets[partition])
        for partition, offset in start_offsets.items():
            # Raised if a rebalance has revoked the partition.
            with suppress(IllegalStateError):
                consumer.seek(partition, offset)


async def rewind_truncated_groups(settings: Settings) -> None:
    """Move each committed offset that is past its log's end to the log's start. No service may be running.

    A service does this itself, unless its upstream service first refills the log beyond that offset.
    """
    async with open_health_check(settings) as health_check:
        # The monitor resumes from its checkpoint, not from a committed offset.
        for service in [name for name in SERVICE_INPUTS if name != "monitor"]:
            offsets_by_partition = await health_check.fetch_offsets(service)
            truncated = {key: each for key, each in offsets_by_partition.items() if each.committed > each.end}
            if truncated:
                await _rewind_group(service, truncated, settings)


async def _rewind_group(
    service: str, truncated: dict[TopicPartition, GroupOffsets], settings: Settings
) -> None:
    async with open_consumer(settings, get_consumer_group(service, settings)) as consumer:
        consumer.assign(list(truncated))
        await consumer.commit({partition: offsets.start for partition, offsets in truncated.items()})
    async with open_processor(service, lambda _: (), settings) as processor:
        for partition, offsets in truncated.items():
            position = PartitionOffset(partition.partition, offsets.committed)
            await report_gap(processor, position, offsets.start)
