"""Keep Faust's offset bookkeeping consistent with a log that has expired records or lost its tail.

Faust assumes that offsets only increase. After a truncation it drops every record below the highest offset
that it has read, and never commits a lower one. It has no public interface to reset that state.
"""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Sequence
from typing import cast

import faust
from faust.transport.consumer import Consumer
from faust.types import TP, EventT, Message

from chartstream.kafka.gaps import report_gap
from chartstream.kafka.health import HealthCheck
from chartstream.kafka.processor import StreamProcessor
from chartstream.records.notes import PartitionOffset


class OffsetTracker:
    """Inspects each record that `app` fetches, and acknowledges processed events in order."""

    def __init__(self, app: faust.App, processor: StreamProcessor, health_check: HealthCheck) -> None:
        self._consumer = cast("Consumer", app.consumer)
        self._processor = processor
        self._health_check = health_check
        self.is_stopping = False
        self._processed: deque[tuple[faust.Stream[bytes], EventT[bytes]]] = deque()
        self._lock = asyncio.Lock()
        self._first_after_gap: dict[TP, Message] = {}
        self._fetch_messages = self._consumer.getmany
        self._consumer.getmany = self._fetch_and_inspect_messages  # type: ignore[method-assign]

    def add_processed_events(self, stream: faust.Stream[bytes], events: Sequence[EventT[bytes]]) -> None:
        self._processed.extend((stream, event) for event in events)

    async def acknowledge_events(self) -> None:
        """Let Faust commit the processed events, unless the processor is delaying commits."""
        async with self._lock:
            while self._processed and (self.is_stopping or self._processor.can_commit):
                await self._acknowledge_event(*self._processed.popleft())

    async def _acknowledge_event(self, stream: faust.Stream[bytes], event: EventT[bytes]) -> None:
        consumer, partition = self._consumer, event.message.tp
        if self._first_after_gap.get(partition) is event.message:
            del self._first_after_gap[partition]
            # A commit in progress would restore the old offset after the reset.
            await consumer.maybe_wait_for_commit_to_finish()
            consumer._committed_offset[partition] = None
            consumer._acked[partition].clear()
            consumer._acked_index[partition].clear()
            consumer._gap[partition].clear()
        await stream.ack(event)

    async def _fetch_and_inspect_messages(self, timeout: float) -> AsyncIterator[tuple[TP, Message]]:
        async for partition, message in self._fetch_messages(timeout):
            last_offset = self._consumer._read_offset[partition]
            expected_offset = 0 if last_offset is None else last_offset + 1
            # `notes` is neither transactional nor compacted, so its offsets are consecutive.
            if message.offset != expected_offset:
                await self._handle_jump(message, expected_offset)
            yield partition, message

    async def _handle_jump(self, message: Message, expected_offset: int) -> None:
        offsets = (await self._health_check.fetch_offsets(self._processor.service_name))[message.tp]
        # The client resets an out-of-range position to the log's start. Other jumps follow a rebalance.
        if message.offset > offsets.start:
            return
        position = max(expected_offset, offsets.committed)
        if position != message.offset:
            await report_gap(self._processor, PartitionOffset(message.partition, position), message.offset)
        self._consumer._read_offset[message.tp] = None
        self._first_after_gap[message.tp] = message
