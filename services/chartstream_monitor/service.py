"""Consume `observations`, publish snapshots and drift events, and serve the dashboard."""

import asyncio
import logging
import time
from dataclasses import dataclass, field

from aiokafka import AIOKafkaProducer
from aiokafka.errors import KafkaError
from msgspec.structs import asdict, replace

from chartstream.core.errors import ChartstreamError
from chartstream.kafka.dead_letter_index import DeadLetterIndex
from chartstream.kafka.gaps import fetch_input_batch
from chartstream.kafka.health import UNKNOWN_HEALTH, open_health_check
from chartstream.kafka.messages import Message
from chartstream.kafka.model_registry import register_initial_bundle
from chartstream.kafka.pipeline_cache import PipelineCache, open_pipeline_cache
from chartstream.kafka.processor import create_batch_handler, open_processor
from chartstream.kafka.service import Service, run_in_background
from chartstream.kafka.topic_reader import open_reader
from chartstream.kafka.topics import SERVICE_INPUTS, Topic
from chartstream.monitoring.overview import Overview
from chartstream.records.monitoring import DriftEvent, Observation
from chartstream.records.topics import Checkpoint, ServiceHealth
from chartstream.runtime.http import serve_http
from chartstream.runtime.settings import DASHBOARD_PORT
from chartstream_monitor.checkpoints import open_checkpoint_producer, restore_monitor, save_checkpoint
from chartstream_monitor.web import create_monitor_app

logger = logging.getLogger(__name__)

_MAX_BATCH_SIZE = 256
_REFRESH_INTERVAL_SECONDS = 1
_HEALTH_TIMEOUT_SECONDS = 5


@dataclass
class _DashboardState:
    """Immutable values for the web server, which must not read the monitor while a thread updates it."""

    overview: Overview | None = None
    health: list[ServiceHealth] = field(default_factory=lambda: UNKNOWN_HEALTH)


async def serve(service: Service) -> None:
    settings, state, dead_letters = service.settings, _DashboardState(), DeadLetterIndex()
    async with open_pipeline_cache(settings, lambda pipeline: pipeline.bundle.centroids) as pipelines:
        application = create_monitor_app(
            lambda: state.overview, lambda: state.health, lambda: pipelines.current
        )
        async with (
            # Bind first, so that a second monitor that cannot bind exits without fencing the first.
            serve_http(application, settings, settings.port or DASHBOARD_PORT),
            run_in_background(dead_letters.follow_topics(settings)),
            run_in_background(_watch_health(service, state, dead_letters)),
            open_checkpoint_producer(settings) as transactional_producer,
        ):
            await register_initial_bundle(settings, pipelines.current.bundle)
            await _run_monitor(service, pipelines, state, transactional_producer)


async def _run_monitor(
    service: Service,
    pipelines: PipelineCache,
    state: _DashboardState,
    transactional_producer: AIOKafkaProducer,
) -> None:
    settings, bundle = service.settings, pipelines.current.bundle
    monitor, offset = await restore_monitor(settings, bundle)
    observations: list[Observation] = []
    events: list[DriftEvent] = []

    def collect_observation(message: Message) -> tuple[()]:
        observations.append(message.decode(Observation))
        return ()

    async with (
        open_processor(service.name, create_batch_handler(collect_observation), settings) as processor,
        open_reader(settings, Topic.OBSERVATIONS, offset_reset="none") as reader,
    ):
        (partition,) = reader.partitions
        reader.consumer.seek(partition, offset or 0)
        saved, saved_at, refreshed_at = None, 0.0, 0.0
        while True:
            stopping = service.stopping.is_set()
            messages = await fetch_input_batch(reader.consumer, processor, _MAX_BATCH_SIZE)
            if pipelines.current.bundle is not bundle:
                bundle = pipelines.current.bundle
                await asyncio.to_thread(monitor.adopt, bundle)
            if messages:
                await processor.process_batch(messages)
                events += await asyncio.to_thread(monitor.observe, observations)
                observations.clear()
            offset = await reader.consumer.position(partition)
            is_checkpoint_due = events or time.monotonic() - saved_at >= settings.snapshot_seconds
            if (stopping or (is_checkpoint_due and processor.can_commit)) and saved != (offset, bundle):
                checkpoint = Checkpoint(**asdict(monitor.snapshot()), next_offset=offset)
                await save_checkpoint(transactional_producer, settings, checkpoint, events)
                saved, saved_at, events = (offset, bundle), time.monotonic(), []
            if time.monotonic() - refreshed_at >= _REFRESH_INTERVAL_SECONDS:
                state.overview, refreshed_at, service.ready = monitor.overview(), time.monotonic(), True
            if stopping:
                return


async def _watch_health(service: Service, state: _DashboardState, dead_letters: DeadLetterIndex) -> None:
    async with open_health_check(service.settings) as health_check:
        while True:
            try:
                async with asyncio.timeout(_HEALTH_TIMEOUT_SECONDS):
                    dead_letters.discard_before(await health_check.fetch_dead_letter_start_offset())
                    *workers, monitor = [
                        await health_check.fetch_health(name, dead_letters) for name in SERVICE_INPUTS
                    ]
                # The monitor joins no group, so the broker knows only its lag.
                health = [*workers, replace(monitor, ready=service.ready, workers=1)]
            except KafkaError, TimeoutError, ChartstreamError:
                health = [replace(row, ready=False, workers=0, lag=None) for row in state.health]
            for previous, row in zip(state.health, health, strict=True):
                if (row.expired_records or 0) > (previous.expired_records or 0):
                    logger.error("%d records expired before %s read them", row.expired_records, row.service)
            state.health = health
            await asyncio.sleep(_REFRESH_INTERVAL_SECONDS)
