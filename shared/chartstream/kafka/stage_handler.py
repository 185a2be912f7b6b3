"""The batch handler of the services that run a pipeline stage: featurizer, clusterer and tagger."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice

from chartstream.kafka.messages import BadRecordError, Message
from chartstream.kafka.pipeline_cache import PipelineCache
from chartstream.kafka.processor import Outputs
from chartstream.pipeline.factory import Stage
from chartstream.pipeline.pipeline import Pipeline
from chartstream.pipeline.wire import restore_document
from chartstream.records.batches import iter_batches
from chartstream.records.notes import Note
from chartstream.records.topics import Assignment, Features
from chartstream.text.document import Document


@dataclass(frozen=True)
class StageHandler:
    """A `BatchHandler` that decodes a batch, groups it by bundle, and calls `Pipeline.process_batch`.

    Each call is bounded in notes and characters by `iter_batches`.
    A message that cannot be decoded, or whose bundle is unavailable, fails without affecting the others.

    Attributes:
        stage: Selects the components to run and the input record type.
        pipelines: Supplies the pipeline of each message.
        build_outputs: Converts a processed document to the records to publish.
        prepare_pipeline: Called before a pipeline processes its part of a batch.
    """

    stage: Stage
    pipelines: PipelineCache
    build_outputs: Callable[[Pipeline, Document], Outputs]
    prepare_pipeline: Callable[[Pipeline], None] | None = None

    def __call__(self, messages: Sequence[Message]) -> list[Outputs]:
        outputs: list[Outputs] = [()] * len(messages)
        # By bundle hash: the pipeline, and its documents by message index.
        groups: dict[str, tuple[Pipeline, dict[int, Document]]] = {}
        for index, message in enumerate(messages):
            try:
                pipeline, document = self._decode_message(message)
            except BadRecordError as error:
                outputs[index] = [error.failure]
            else:
                _, documents = groups.setdefault(pipeline.bundle.manifest.hash, (pipeline, {}))
                documents[index] = document
        for pipeline, documents in groups.values():
            if self.prepare_pipeline:
                self.prepare_pipeline(pipeline)
            indexes = iter(list(documents))
            for notes in iter_batches([document.note for document in documents.values()]):
                # Removing the documents releases their tokens, which are many times the size of the text.
                batch = {index: documents.pop(index) for index in islice(indexes, len(notes))}
                pipeline.process_batch(list(batch.values()), [self.stage])
                for index, document in batch.items():
                    outputs[index] = self.build_outputs(pipeline, document)
        return outputs

    def _decode_message(self, message: Message) -> tuple[Pipeline, Document]:
        """The featurizer uses the serving bundle, and later stages the one that the record names."""
        if self.stage is Stage.FEATURIZER:
            pipeline = self.pipelines.current
            document = pipeline.create_document(message.decode(Note))
            document.partition_offset = message.partition_offset
            return pipeline, document
        record = message.decode(Features) if self.stage is Stage.CLUSTERER else message.decode(Assignment)
        features = record.features if isinstance(record, Assignment) else record
        pipeline = self.pipelines.get_pipeline(features.bundle)
        return pipeline, restore_document(record, pipeline.bundle.manifest)
