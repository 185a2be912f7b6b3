"""MLLP listener for HL7 v2. A message is acknowledged only after Kafka has stored it."""

import asyncio
import logging
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from enum import Enum, auto

from chartstream.core.errors import ChartstreamError
from chartstream.kafka.producer import RecordRejectedError
from chartstream.readers.base import TOO_LARGE
from chartstream.readers.budget import limit_message_resources
from chartstream.readers.hl7.ack import FALLBACK_HEADER, AckStatus, build_ack, parse_headers
from chartstream.readers.hl7.parser import Segment
from chartstream.records.notes import MAX_MESSAGE_BYTES
from chartstream.records.revisions import MonotonicClock
from chartstream.runtime.http import create_server_tls_context
from chartstream.runtime.settings import Settings
from chartstream_intake.capacity import UNRESERVED_BYTES, ByteSemaphore
from chartstream_intake.publishing import NOT_STORED, REJECTED_BY_KAFKA, Publish, try_publish

START_BLOCK, END_BLOCK = b"\x0b", b"\x1c\r"
MAX_CONNECTIONS = 256
FRAME_TIMEOUT_SECONDS = 120
IDLE_TIMEOUT_SECONDS = 600

_HEADER_BYTES = 1 << 16
# The start byte is also Word's line break, so it starts a frame only before a header segment.
_FRAME_BOUNDARY = re.compile(rb"\x1c\r|\x0b(?=(?:\xef\xbb\xbf)?[ \r\n]{0,4}(?:MSH|FHS|BHS)[^\w\s])")
_MAX_BOUNDARY_BYTES = 16

logger = logging.getLogger(__name__)


@asynccontextmanager
async def serve_mllp(settings: Settings, port: int, publish: Publish) -> AsyncIterator[None]:
    """Serve MLLP on `port` for the duration of the context, passing each frame to `publish`.

    Raises:
        ChartstreamError: If the port cannot be bound.
    """
    listener = _Listener(publish)
    tls = create_server_tls_context(settings, verify_clients=True)
    try:
        server = await asyncio.start_server(
            listener.accept_connection, settings.host, port, ssl=tls, limit=UNRESERVED_BYTES
        )
    except OSError as error:
        raise ChartstreamError(f"cannot listen on {settings.host}:{port}: {error.strerror}") from None
    try:
        yield
    finally:
        server.close()
        await listener.close_connections()


class _FrameEnd(Enum):
    COMPLETE = auto()
    OVERSIZED = auto()
    INTERRUPTED = auto()


class _Connection:
    """Splits one connection's bytes into frames."""

    def __init__(self, reader: asyncio.StreamReader) -> None:
        self._reader = reader
        self._buffer = bytearray()
        self.last_read_time = time.monotonic()
        self.has_sent_frame = False
        self.is_publishing = False

    async def read_start_byte(self) -> bool:
        """Consume the start byte. Only whitespace may precede it, which blocks frames in HTTP requests."""
        while not (content := self._buffer.lstrip(b" \t\r\n\f")):
            self._buffer.clear()
            await self._read_chunk()
        self._buffer = content[1:]
        return content.startswith(START_BLOCK)

    async def read_frame(self, reserve_memory: Callable[[], Awaitable[None]]) -> tuple[bytes, _FrameEnd]:
        """Return the frame and how it ended. Of an oversized frame, only the first bytes are returned.

        Args:
            reserve_memory: Awaited once, if the frame exceeds `UNRESERVED_BYTES`.
        """
        is_reserved = is_oversized = False
        position = 0
        while not (boundary := _FRAME_BOUNDARY.search(self._buffer, position)):
            if len(self._buffer) > UNRESERVED_BYTES and not is_reserved:
                await reserve_memory()
                is_reserved = True
            if len(self._buffer) > MAX_MESSAGE_BYTES + _MAX_BOUNDARY_BYTES:
                del self._buffer[_HEADER_BYTES:-_MAX_BOUNDARY_BYTES]
                is_oversized = True
            position = max(len(self._buffer) - _MAX_BOUNDARY_BYTES, 0)
            await self._read_chunk()
        frame = bytes(memoryview(self._buffer)[: boundary.start()])
        self._buffer = self._buffer[boundary.end() :]
        if boundary[0] != END_BLOCK:
            return b"", _FrameEnd.INTERRUPTED
        if is_oversized or len(frame) > MAX_MESSAGE_BYTES:
            return frame[:_HEADER_BYTES], _FrameEnd.OVERSIZED
        return frame, _FrameEnd.COMPLETE

    async def _read_chunk(self) -> None:
        async with asyncio.timeout(IDLE_TIMEOUT_SECONDS):
            chunk = await self._reader.read(UNRESERVED_BYTES)
        if not chunk:
            raise ConnectionResetError
        self._buffer += chunk
        self.last_read_time = time.monotonic()


def _parse_large_frame(frame: bytes) -> list[Segment]:
    with limit_message_resources():
        return parse_headers(frame)


class _Listener:
    def __init__(self, publish: Publish) -> None:
        self._publish = publish
        self._clock = MonotonicClock()
        self._memory = ByteSemaphore()
        self._connections: dict[asyncio.Task[None], _Connection] = {}

    def accept_connection(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if len(self._connections) >= MAX_CONNECTIONS and not self._evict_connection():
            logger.warning("Rejected an MLLP connection: the limit of %d is reached", MAX_CONNECTIONS)
            writer.close()
            return
        connection = _Connection(reader)
        task = asyncio.create_task(self._handle_connection(connection, writer))
        self._connections[task] = connection
        # A callback, because a task that is cancelled before it starts runs none of its code.
        task.add_done_callback(lambda _: writer.close())
        task.add_done_callback(lambda _: self._connections.pop(task, None))

    async def close_connections(self) -> None:
        for task in self._connections:
            task.cancel()
        await asyncio.gather(*self._connections, return_exceptions=True)

    def _evict_connection(self) -> bool:
        """Close the connection that has been idle longest, preferring one that never sent a frame."""
        priorities = {
            task: (connection.has_sent_frame, connection.last_read_time)
            for task, connection in self._connections.items()
            if not connection.is_publishing
        }
        if priorities:
            task = min(priorities, key=priorities.__getitem__)
            task.cancel()
            del self._connections[task]
            logger.warning("Closed an idle MLLP connection: the limit of %d is reached", MAX_CONNECTIONS)
        return bool(priorities)

    async def _handle_connection(self, connection: _Connection, writer: asyncio.StreamWriter) -> None:
        """Process frames sequentially, to preserve the connection's message order."""
        with suppress(OSError):
            while await connection.read_start_byte():
                while (ack := await self._receive_frame(connection)) is None:
                    # An ACK would be mistaken for that of the next message.
                    logger.warning("Discarded an MLLP message that was interrupted by the start of another")
                if ack:
                    writer.write(START_BLOCK + ack + END_BLOCK)
                    async with asyncio.timeout(FRAME_TIMEOUT_SECONDS):
                        await writer.drain()

    async def _receive_frame(self, connection: _Connection) -> bytes | None:
        """Return the frame's ACK, which may be empty, or None if another frame interrupted it."""
        async with AsyncExitStack() as stack:
            async with asyncio.timeout(FRAME_TIMEOUT_SECONDS):
                frame, end = await connection.read_frame(
                    lambda: stack.enter_async_context(self._memory.reserve_bytes(MAX_MESSAGE_BYTES))
                )
            if end is _FrameEnd.INTERRUPTED:
                return None
            connection.has_sent_frame = connection.is_publishing = True
            ack = await self._handle_frame(frame, end)
            connection.is_publishing = False
            return ack

    async def _handle_frame(self, frame: bytes, end: _FrameEnd) -> bytes:
        # Parse in a thread: this event loop also sends the consumer group heartbeats.
        headers = await asyncio.to_thread(
            parse_headers if len(frame) <= UNRESERVED_BYTES else _parse_large_frame, frame
        )
        if end is _FrameEnd.OVERSIZED:
            status, detail = AckStatus.REJECTED, TOO_LARGE
        elif not headers:
            status, detail = AckStatus.REJECTED, "the frame is not an HL7 v2 message"
        else:
            status, detail = await self._publish_frame(frame)
        if status is AckStatus.REJECTED:
            logger.warning("Rejected an MLLP message: %s", detail)
        return b"".join(build_ack(header, status, detail) for header in headers or [FALLBACK_HEADER])

    async def _publish_frame(self, frame: bytes) -> tuple[AckStatus, str]:
        try:
            is_stored = await try_publish(self._publish, frame, self._clock.create_metadata())
        except RecordRejectedError:
            return AckStatus.UNSTORABLE, REJECTED_BY_KAFKA
        return (AckStatus.STORED, "") if is_stored else (AckStatus.NOT_STORED, NOT_STORED)
