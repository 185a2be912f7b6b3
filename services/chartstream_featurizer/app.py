"""The Faust app, configured to commit a note only after the broker has acknowledged its features."""

import asyncio
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from typing import cast

import faust
from faust.auth import OAuthCredentials
from faust.types import EventT, StreamT
from faust.types.auth import CredentialsT

from chartstream.core.errors import ChartstreamError
from chartstream.kafka.clients import (
    COMMIT_INTERVAL_SECONDS,
    HEARTBEAT_INTERVAL_SECONDS,
    SESSION_TIMEOUT_SECONDS,
    create_client_tls_context,
)
from chartstream.kafka.health import open_health_check
from chartstream.kafka.messages import Message, parse_ingest_metadata
from chartstream.kafka.oauth import get_token_provider
from chartstream.kafka.processor import StreamProcessor
from chartstream.kafka.service import Service, abort_process
from chartstream.kafka.topics import Topic, get_consumer_group
from chartstream.records.notes import PartitionOffset
from chartstream.runtime.settings import Settings
from chartstream_featurizer.offsets import OffsetTracker

_BATCH_SIZE = 64
_BATCH_TIMEOUT_SECONDS = 0.02


async def run_app(service: Service, processor: StreamProcessor) -> None:
    # Faust creates a table directory even without tables, by default in the working directory.
    with tempfile.TemporaryDirectory() as directory:
        app = _create_app(service.name, service.settings, directory)
        async with open_health_check(service.settings) as health_check:
            await _run_agent(app, service, processor, OffsetTracker(app, processor, health_check))


async def _run_agent(
    app: faust.App, service: Service, processor: StreamProcessor, offsets: OffsetTracker
) -> None:
    # Raw bytes, because a record that Faust's codec cannot decode stalls the agent silently.
    notes = app.topic(
        Topic.NOTES.get_full_name(service.settings),
        key_serializer="raw",
        value_serializer="raw",
        allow_empty=True,
    )

    @app.agent(notes)
    async def featurize_notes(agent_stream: StreamT[bytes]) -> None:
        stream = cast("faust.Stream[bytes]", agent_stream)  # Faust's interface omits `noack_take`.
        try:
            # Not `take`, which acknowledges a batch even when handling it raised.
            async for batch in stream.noack_take(_BATCH_SIZE, within=_BATCH_TIMEOUT_SECONDS):
                events = cast("Sequence[EventT[bytes]]", batch)
                await processor.process_batch([_build_message(event) for event in events])
                offsets.add_processed_events(stream, events)
                await offsets.acknowledge_events()
        except Exception as error:
            # Faust would restart the agent and then commit past the notes that it had buffered.
            abort_process(error)

    # A full buffer already applies backpressure. Faust would also pause the partition and sleep for a
    # second, which limits a small buffer to 300 notes per second. A large buffer could hold gigabytes.
    app.consumer.on_buffer_full = lambda tp: None  # type: ignore[method-assign]
    # This check only logs slow processing, but crashes the app if it runs while a position is being reset.
    app.consumer.verify_event_path = lambda now, tp: None  # type: ignore[attr-defined]
    await app.start()
    while not service.stopping.is_set():
        if app.crashed:
            abort_process(app.crash_reason or ChartstreamError("Faust stopped"))
        await offsets.acknowledge_events()
        service.ready = bool(app.consumer.assignment()) and not app.rebalancing
        with suppress(TimeoutError):
            await asyncio.wait_for(service.stopping.wait(), 0.5)
    offsets.is_stopping = True
    await offsets.acknowledge_events()
    await app.stop()


def _create_app(name: str, settings: Settings, directory: str) -> faust.App:
    return faust.App(
        get_consumer_group(name, settings),
        broker=[f"kafka://{address}" for address in settings.brokers],
        broker_credentials=_build_credentials(settings),
        broker_client_id="chartstream",
        broker_session_timeout=SESSION_TIMEOUT_SECONDS,
        broker_heartbeat_interval=HEARTBEAT_INTERVAL_SECONDS,
        broker_commit_interval=COMMIT_INTERVAL_SECONDS,
        broker_max_poll_records=_BATCH_SIZE,
        stream_buffer_maxsize=2 * _BATCH_SIZE,
        # Faust would otherwise serve on every interface, and create topics of its own with one replica.
        web_enabled=False,
        topic_allow_declare=False,
        topic_disable_leader=True,
        # There are no tables, so standby replicas and recovery are unnecessary.
        table_standby_replicas=0,
        stream_recovery_delay=0,
        datadir=directory,
        # Otherwise unrelated variables, such as BROKER_URL, would override these options.
        env={},
        loop=asyncio.get_running_loop(),
    )


def _build_credentials(settings: Settings) -> CredentialsT | None:
    tls_context = create_client_tls_context(settings)
    if token_provider := get_token_provider(settings):
        return OAuthCredentials(oauth_cb=token_provider, ssl_context=tls_context)
    if settings.kafka_username:
        return faust.SASLCredentials(
            username=settings.kafka_username,
            password=settings.kafka_password,
            mechanism=settings.kafka_mechanism,
            ssl_context=tls_context,
        )
    return faust.SSLCredentials(tls_context) if tls_context else None


def _build_message(event: EventT[bytes]) -> Message:
    record = event.message
    metadata = parse_ingest_metadata(dict(record.headers or ()).items(), round(record.timestamp * 1000))
    return Message(
        PartitionOffset(record.partition, record.offset), record.key, record.value or b"", metadata
    )
