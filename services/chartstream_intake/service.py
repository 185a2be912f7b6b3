"""Consumes `notes.raw` and publishes each note to `notes` with its key and raw record position."""

from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

from aiohttp import web
from msgspec.structs import replace

from chartstream.kafka.consumer import run_consumer
from chartstream.kafka.messages import Message, Outgoing
from chartstream.kafka.processor import create_batch_handler
from chartstream.kafka.producer import open_publisher
from chartstream.kafka.service import Service
from chartstream.kafka.topics import Topic
from chartstream.readers.base import IgnoredMessage, ParseWarning, ReadOptions
from chartstream.readers.dispatch import read_payload
from chartstream.records.notes import ParseFailure, RawRecordPosition
from chartstream.records.revisions import IngestMetadata
from chartstream.runtime import metrics
from chartstream.runtime.http import serve_http
from chartstream.runtime.settings import Settings
from chartstream_intake.http import add_notes_route
from chartstream_intake.mllp import serve_mllp


async def serve(service: Service) -> None:
    settings = service.settings
    options = ReadOptions(
        encoding=settings.encoding, date_order=settings.date_order, time_zone=settings.time_zone
    )
    async with service.serve_probes(), _serve_listeners(settings, options):
        await run_consumer(service, create_batch_handler(partial(parse_raw_message, options=options)))


@asynccontextmanager
async def _serve_listeners(settings: Settings, options: ReadOptions) -> AsyncIterator[None]:
    async with AsyncExitStack() as stack:
        publisher = await stack.enter_async_context(open_publisher(settings))

        async def publish_raw(payload: bytes, metadata: IngestMetadata) -> None:
            # Note keys are unknown before parsing, so key by source to preserve each feed's order.
            await publisher.publish(Topic.RAW, (metadata.source or "listener").encode(), payload, metadata)

        if settings.http_port:
            application = web.Application()
            add_notes_route(application, publish_raw, options)
            await stack.enter_async_context(serve_http(application, settings, settings.http_port))
        if settings.mllp_port:
            await stack.enter_async_context(serve_mllp(settings, settings.mllp_port, publish_raw))
        yield


def parse_raw_message(message: Message, options: ReadOptions) -> Iterator[Outgoing | ParseFailure]:
    for index, outcome in enumerate(read_payload(message.value, message.metadata, options)):
        if isinstance(outcome, ParseFailure):
            yield outcome
        elif isinstance(outcome, IgnoredMessage):
            metrics.IGNORED_MESSAGES.labels("intake").inc()
        elif isinstance(outcome, ParseWarning):
            metrics.PARSE_WARNINGS.labels("intake", outcome.reason).inc()
        else:
            position = message.partition_offset
            origin = RawRecordPosition(position.partition, position.offset, index, message.timestamp_ms)
            yield Outgoing(Topic.NOTES, outcome.key, replace(outcome, origin=origin, entities=None))
