"""The `POST /notes` endpoint. It responds only after Kafka has stored the payload."""

import asyncio
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack

import msgspec
from aiohttp import hdrs, web

from chartstream.kafka.producer import RecordRejectedError
from chartstream.readers.attachments import extract_attachment_text
from chartstream.readers.base import TOO_LARGE, IgnoredMessage, Outcome, ParseError, ParseWarning, ReadOptions
from chartstream.readers.budget import limit_message_resources
from chartstream.readers.content import Content
from chartstream.readers.decoding import decode_bytes
from chartstream.readers.dispatch import is_structured_payload, read_json_object, read_payload
from chartstream.readers.documents import is_workbook
from chartstream.readers.extractors import find_binary_format
from chartstream.readers.parsed_note import MAX_NAME_CHARACTERS
from chartstream.records.notes import MAX_MESSAGE_BYTES, Note, ParseFailure
from chartstream.records.revisions import IngestMetadata, MonotonicClock
from chartstream_intake.capacity import UNRESERVED_BYTES, ByteSemaphore
from chartstream_intake.publishing import NOT_STORED, REJECTED_BY_KAFKA, Publish, try_publish

BODY_TIMEOUT_SECONDS = 120
MAX_CONCURRENT_REQUESTS = 256

_OVERLOADED = "Too many requests are in progress. Send the message again"
_DOCUMENT_TYPES = ("text/plain", "text/html", "text/rtf", "application/rtf", "application/xhtml+xml")


class IngestResponse(msgspec.Struct):
    """The response body: note and skip counts, the failures that become dead letters, and warnings."""

    notes: int = 0
    skipped: int = 0
    rejected: list[ParseFailure] = []
    warnings: list[ParseWarning] = []


def add_notes_route(application: web.Application, publish: Publish, options: ReadOptions) -> None:
    """Register `POST /notes`, which passes each payload to `publish`."""
    application.router.add_post("/notes", _Endpoint(publish, options).post_notes)


class _Endpoint:
    def __init__(self, publish: Publish, options: ReadOptions) -> None:
        self._publish = publish
        self._options = options
        self._clock = MonotonicClock()
        self._memory = ByteSemaphore()
        self._request_slots = asyncio.Semaphore(MAX_CONCURRENT_REQUESTS)
        # Parsing has its own thread: the event loop sends the consumer group heartbeats, and requests that
        # wait for their turn must not occupy the default executor, which the consumer uses.
        self._parser = ThreadPoolExecutor(1, "parser")

    async def post_notes(self, request: web.Request) -> web.Response:
        source = request.query.get("source", "")
        if len(source) > MAX_NAME_CHARACTERS or not source.isprintable():
            raise web.HTTPBadRequest(
                text=f"`source` must be at most {MAX_NAME_CHARACTERS:,} printable characters.\n"
            )
        if self._request_slots.locked():
            raise _build_retry_error(_OVERLOADED)
        async with self._request_slots, AsyncExitStack() as reservation:
            body = await self._read_body(request, reservation)
            metadata = self._clock.create_metadata(source or None)
            payload, response = await asyncio.get_running_loop().run_in_executor(
                self._parser, _parse_request, request, body, metadata, self._options
            )
            try:
                if not await try_publish(self._publish, payload, metadata):
                    raise _build_retry_error(NOT_STORED)
            except RecordRejectedError:
                raise _build_size_error(REJECTED_BY_KAFKA) from None
        return web.json_response(body=msgspec.json.encode(response), status=422 if response.rejected else 202)

    async def _read_body(self, request: web.Request, reservation: AsyncExitStack) -> bytes:
        """Read the body, applying `MAX_MESSAGE_BYTES` after any Content-Encoding is decoded."""
        if (request.content_length or 0) > MAX_MESSAGE_BYTES:
            raise _build_size_error(TOO_LARGE)
        known_length = None if hdrs.CONTENT_ENCODING in request.headers else request.content_length
        body = bytearray()
        is_reserved = False
        try:
            async with asyncio.timeout(BODY_TIMEOUT_SECONDS):
                async for chunk in request.content.iter_chunked(UNRESERVED_BYTES):
                    body += chunk
                    if len(body) > MAX_MESSAGE_BYTES:
                        raise _build_size_error(TOO_LARGE)
                    if len(body) > UNRESERVED_BYTES and not is_reserved:
                        memory = self._memory.reserve_bytes(known_length or MAX_MESSAGE_BYTES)
                        await reservation.enter_async_context(memory)
                        is_reserved = True
            return bytes(body)
        except OSError, web.RequestPayloadError:
            if len(body) > UNRESERVED_BYTES and not is_reserved:
                raise _build_retry_error(_OVERLOADED) from None
            raise web.HTTPBadRequest(
                text="The request body is corrupt or incomplete. Send it again.\n"
            ) from None
        finally:
            # An exception's traceback keeps this frame alive after the reservation ends.
            body.clear()


def _build_retry_error(detail: str) -> web.HTTPException:
    return web.HTTPServiceUnavailable(text=f"{detail}.\n", headers={hdrs.RETRY_AFTER: "5"})


def _build_size_error(detail: str) -> web.HTTPException:
    return web.HTTPRequestEntityTooLarge(MAX_MESSAGE_BYTES, 0, text=f"Rejected: {detail}.\n")


def _parse_request(
    request: web.Request, body: bytes, metadata: IngestMetadata, options: ReadOptions
) -> tuple[bytes, IngestResponse]:
    try:
        payload, outcomes = _build_payload(request, body, metadata, options)
    except ParseError as error:
        # The response outlives the request, and would keep the parser's buffers alive through the traceback.
        error.__traceback__ = None
        raise web.HTTPUnprocessableEntity(text=f"Rejected: {error}.\n") from None
    except UnicodeError:
        raise web.HTTPUnprocessableEntity(
            text="Rejected: the body is not valid in the charset of its Content-Type.\n"
        ) from None
    response = IngestResponse()
    for outcome in outcomes:
        match outcome:
            case Note():
                response.notes += 1
            case IgnoredMessage():
                response.skipped += 1
            case ParseFailure():
                response.rejected.append(outcome)
            case ParseWarning() if all(outcome.reason != other.reason for other in response.warnings):
                response.warnings.append(outcome)
    return payload, response


def _build_payload(
    request: web.Request, body: bytes, metadata: IngestMetadata, options: ReadOptions
) -> tuple[bytes, Iterable[Outcome]]:
    """Return the `notes.raw` payload and its outcomes, parsing `body` once.

    A Kafka record has no Content-Type, so a document is stored as its extracted text, and any other body is
    transcoded if its charset is not the default.
    """
    is_binary = find_binary_format(Content(prefix=body)) is not None
    is_declared = request.content_type in _DOCUMENT_TYPES and not is_structured_payload(body)
    if (is_declared or is_binary) and not is_workbook(body):
        try:
            return _build_document_payload(request, body, metadata, options)
        except ParseError as error:
            if is_declared:
                raise
            return body, [error.failure]
    payload = body
    if request.charset and request.charset.lower() != options.encoding.lower() and not is_binary:
        # The byte-order mark overrides an XML declaration, which transcoding makes incorrect.
        payload = decode_bytes(body, request.charset).encode("utf-8-sig")
    return payload, read_payload(payload, metadata, options)


def _build_document_payload(
    request: web.Request, body: bytes, metadata: IngestMetadata, options: ReadOptions
) -> tuple[bytes, Iterable[Outcome]]:
    media_type = request.headers.get(hdrs.CONTENT_TYPE, "")
    with limit_message_resources():
        document = extract_attachment_text(body, media_type, options.encoding)
    record = {**request.query, "text": document.text}
    payload = msgspec.json.encode(record)
    if len(payload) > MAX_MESSAGE_BYTES:
        return payload, [ParseFailure("too_large", TOO_LARGE)]
    return payload, [*read_json_object(record, metadata, options), *document.warnings]
