"""Limits the bytes that a listener holds in memory across all of its connections."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from chartstream.records.notes import MAX_MESSAGE_BYTES

MAX_BYTES_IN_FLIGHT = 3 * MAX_MESSAGE_BYTES
# Typical notes need no reservation, so they never wait behind a large upload.
UNRESERVED_BYTES = 1 << 16


class ByteSemaphore:
    """A first-in, first-out semaphore weighted by bytes. While a sender waits, TCP applies backpressure."""

    def __init__(self) -> None:
        self._free_bytes = MAX_BYTES_IN_FLIGHT
        self._queue = asyncio.Lock()
        self._released = asyncio.Event()

    @asynccontextmanager
    async def reserve_bytes(self, byte_count: int) -> AsyncIterator[None]:
        """Reserve a message's maximum size at once, because partial reservations could deadlock."""
        async with self._queue:
            while self._free_bytes < byte_count:
                self._released.clear()
                await self._released.wait()
            self._free_bytes -= byte_count
        try:
            yield
        finally:
            self._free_bytes += byte_count
            self._released.set()
