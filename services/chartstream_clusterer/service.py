"""Consume `features`, and publish each note's coverage and its cluster in the newest snapshot."""

import logging
from copy import replace
from typing import cast

from chartstream.clustering.centroids import Centroids
from chartstream.clustering.component import CentroidSnapshot, ClusterAssigner
from chartstream.kafka.consumer import run_consumer
from chartstream.kafka.messages import BadRecordError, Message, Outgoing
from chartstream.kafka.pipeline_cache import open_pipeline_cache
from chartstream.kafka.service import Service
from chartstream.kafka.stage_handler import StageHandler
from chartstream.kafka.topic_reader import watch_topic
from chartstream.kafka.topics import Topic
from chartstream.pipeline.factory import Stage
from chartstream.pipeline.pipeline import Pipeline
from chartstream.pipeline.wire import build_assignment
from chartstream.records.monitoring import SnapshotHead
from chartstream.text.document import Document

logger = logging.getLogger(__name__)


class _SnapshotCache:
    """The newest centroids of each model. They are valid only in that model's feature space."""

    def __init__(self) -> None:
        self._snapshots_by_model: dict[str, CentroidSnapshot] = {}

    def store_snapshot(self, message: Message) -> bool:
        """Store a `clusters` record, or return False if it is corrupt."""
        try:
            snapshot = message.decode(SnapshotHead)
            centroids = Centroids.from_record(snapshot.centroids)
        except BadRecordError, ValueError:
            logger.error("ignoring the corrupt snapshot at offset %d", message.partition_offset.offset)
            return False
        self._snapshots_by_model[snapshot.model] = CentroidSnapshot(snapshot.number, centroids)
        return True

    def update_pipeline(self, pipeline: Pipeline) -> None:
        snapshot = self._snapshots_by_model.get(pipeline.bundle.manifest.model)
        if snapshot and snapshot.centroids.vectors.shape[1] == pipeline.bundle.space.dimensions:
            cast("ClusterAssigner", pipeline.get_components(Stage.CLUSTERER)["clusters"]).snapshot = snapshot


async def serve(service: Service) -> None:
    settings, snapshots = service.settings, _SnapshotCache()
    async with (
        service.serve_probes(),
        open_pipeline_cache(settings, lambda pipeline: pipeline.warm_up(Stage.CLUSTERER)) as pipelines,
        watch_topic(settings, Topic.CLUSTERS, snapshots.store_snapshot),
    ):
        handler = StageHandler(Stage.CLUSTERER, pipelines, build_outputs, snapshots.update_pipeline)
        await run_consumer(service, handler)


def build_outputs(pipeline: Pipeline, document: Document) -> list[Outgoing]:
    if document.features:
        # Only coverage uses the bag of words, which is a third of the record.
        document.features = replace(document.features, stems=b"", counts=b"")
    assignment = build_assignment(document, pipeline.bundle.manifest)
    return [Outgoing(Topic.ASSIGNMENTS, document.note.key, assignment)]
