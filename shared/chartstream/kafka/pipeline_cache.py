"""A service's pipelines by bundle hash, kept in step with the deployments on `control`."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import lru_cache

from chartstream.bundles.bundle import load_bundle
from chartstream.bundles.store import fetch_bundle
from chartstream.core.errors import ChartstreamError
from chartstream.kafka.messages import BadRecordError, Message
from chartstream.kafka.topic_reader import watch_topic
from chartstream.kafka.topics import Topic
from chartstream.pipeline.config import PipelineConfig
from chartstream.pipeline.pipeline import Pipeline
from chartstream.records.topics import ModelDeployment
from chartstream.runtime.settings import Settings

logger = logging.getLogger(__name__)

# Loads and compiles the components that a service needs, before its first note.
type WarmUp = Callable[[Pipeline], object]

_MAX_CACHED_PIPELINES = 3


class PipelineCache:
    """An LRU cache of pipelines, so that in-flight notes finish with the bundle that featurized them.

    Attributes:
        current: The pipeline for new notes: the last promoted bundle, else that of `settings.model`.
    """

    def __init__(self, settings: Settings, warm_up: WarmUp) -> None:
        self._settings = settings
        self._warm_up = warm_up
        self._configured_bundle = load_bundle(settings.model)
        self._load_cached = lru_cache(_MAX_CACHED_PIPELINES)(self._load_pipeline)
        self.current = self._load_cached(self._configured_bundle.manifest.hash)

    def get_pipeline(self, bundle_hash: str) -> Pipeline:
        """Return the pipeline for `bundle_hash`, or raise `BadRecordError` if it cannot be loaded."""
        try:
            return self._load_cached(bundle_hash)
        except (ChartstreamError, OSError) as error:
            raise BadRecordError("bundle_unavailable", str(error)) from None

    def apply_deployment(self, message: Message) -> bool:
        """Apply a `control` record. Return False, keeping `current`, if it or its bundle is unreadable."""
        try:
            deployment = message.decode(ModelDeployment)
            if deployment.promoted:
                self.current = self.get_pipeline(deployment.bundle)
                logger.info("serving %s", self.current.bundle.manifest.model)
        except BadRecordError as error:
            logger.error("ignoring a deployment: %s", error.failure.detail)
            return False
        return True

    def _load_pipeline(self, bundle_hash: str) -> Pipeline:
        is_configured = bundle_hash == self._configured_bundle.manifest.hash
        bundle = (
            self._configured_bundle
            if is_configured
            else fetch_bundle(self._settings.bundle_store, bundle_hash)
        )
        settings = self._settings
        pipeline = Pipeline(
            PipelineConfig(
                model=bundle.directory,
                lexicons=settings.lexicons,
                rules=settings.rules,
                schema=settings.schema,
                with_text=settings.with_text,
                target_f1=settings.target_f1,
            ),
            bundle,
        )
        self._warm_up(pipeline)
        return pipeline


@asynccontextmanager
async def open_pipeline_cache(settings: Settings, warm_up: WarmUp) -> AsyncIterator[PipelineCache]:
    """Open a cache that applies each deployment on `control` until the context exits."""
    pipelines = await asyncio.to_thread(PipelineCache, settings, warm_up)
    async with watch_topic(settings, Topic.CONTROL, pipelines.apply_deployment):
        yield pipelines
