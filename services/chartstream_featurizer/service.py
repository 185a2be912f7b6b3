"""Consume `notes`, and publish each note's features with the hash of the bundle that later stages use."""

from chartstream.kafka.messages import Outgoing
from chartstream.kafka.pipeline_cache import open_pipeline_cache
from chartstream.kafka.processor import open_processor
from chartstream.kafka.service import Service
from chartstream.kafka.stage_handler import StageHandler
from chartstream.kafka.topics import Topic
from chartstream.pipeline.factory import Stage
from chartstream.pipeline.pipeline import Pipeline
from chartstream.pipeline.wire import build_features
from chartstream.text.document import Document
from chartstream_featurizer.app import run_app


async def serve(service: Service) -> None:
    settings = service.settings
    async with (
        service.serve_probes(),
        open_pipeline_cache(settings, lambda pipeline: pipeline.warm_up(Stage.FEATURIZER)) as pipelines,
    ):
        handler = StageHandler(Stage.FEATURIZER, pipelines, build_outputs)
        # Faust's producer is not idempotent, and its agents do not wait for acknowledgements.
        async with open_processor(service.name, handler, settings) as processor:
            await run_app(service, processor)


def build_outputs(pipeline: Pipeline, document: Document) -> list[Outgoing]:
    return [Outgoing(Topic.FEATURES, document.note.key, build_features(document, pipeline.bundle.manifest))]
