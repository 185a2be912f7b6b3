"""Consume `assignments`, and publish each note's result and its observation for the monitor."""

from functools import partial

from chartstream.deid.deidentifier import Deidentifier
from chartstream.kafka.consumer import run_consumer
from chartstream.kafka.deidentification import create_stream_deidentifier
from chartstream.kafka.messages import Outgoing
from chartstream.kafka.pipeline_cache import open_pipeline_cache
from chartstream.kafka.service import Service
from chartstream.kafka.stage_handler import StageHandler
from chartstream.kafka.topics import Topic
from chartstream.pipeline.factory import Stage
from chartstream.pipeline.observations import build_observation
from chartstream.pipeline.pipeline import Pipeline
from chartstream.records.notes import build_note_key
from chartstream.text.document import Document


async def serve(service: Service) -> None:
    deidentifier = create_stream_deidentifier(service.settings)
    if deidentifier:
        deidentifier.warm_up()
    build = partial(build_outputs, deidentifier=deidentifier)
    async with service.serve_probes(), open_pipeline_cache(service.settings, Pipeline.warm_up) as pipelines:
        await run_consumer(service, StageHandler(Stage.TAGGER, pipelines, build))


def build_outputs(
    pipeline: Pipeline, document: Document, deidentifier: Deidentifier | None = None
) -> list[Outgoing]:
    result = pipeline.build_result(document)
    outputs = [
        Outgoing(Topic.ENTITIES, document.note.key, result),
        # No key: the note's key contains its id, which must not appear in this topic.
        Outgoing(Topic.OBSERVATIONS, None, build_observation(document, result)),
    ]
    if deidentifier:
        deidentified = deidentifier.deidentify_result(result, document.note)
        key = build_note_key(deidentified.source, deidentified.id)
        outputs.append(Outgoing(Topic.DEIDENTIFIED, key, deidentified))
    return outputs
