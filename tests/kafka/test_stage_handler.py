"""Batching in the featurizer, clusterer and tagger, without a broker."""

import copy

import msgspec
import pytest

from chartstream.bundles.store import store_bundle
from chartstream.kafka.messages import BadRecordError, Message
from chartstream.kafka.pipeline_cache import PipelineCache
from chartstream.kafka.processor import create_batch_handler
from chartstream.kafka.stage_handler import StageHandler
from chartstream.pipeline.factory import Stage
from chartstream.pipeline.pipeline import Pipeline
from chartstream.records.notes import Note, ParseFailure, PartitionOffset
from chartstream.records.revisions import IngestMetadata
from chartstream.records.topics import Features
from chartstream.runtime.settings import Settings
from chartstream_clusterer import service as clusterer
from chartstream_featurizer import service as featurizer
from chartstream_tagger import service as tagger
from tests.stack import create_bundle_copy


@pytest.fixture
def pipelines(tmp_path):
    return PipelineCache(Settings(bundle_store=tmp_path / "store"), warm_up=lambda pipeline: None)


def build_messages(records):
    return [
        Message(PartitionOffset(0, offset), None, msgspec.json.encode(record), IngestMetadata(1))
        for offset, record in enumerate(records)
    ]


@pytest.mark.slow
def test_batch_is_grouped_by_bundle_and_keeps_order_around_bad_records(pipelines, tmp_path, monkeypatch):
    old_hash = pipelines.current.bundle.manifest.hash
    new_hash = store_bundle(tmp_path / "store", create_bundle_copy(tmp_path / "new")).manifest.hash
    records = [
        Features(note=Note(id=str(index), text="Fever."), bundle=bundle_hash)
        for index, bundle_hash in enumerate([old_hash, new_hash, "0" * 64, old_hash, new_hash])
    ]
    calls = []

    def record_call(pipeline, documents, stages):
        calls.append((pipeline.bundle.manifest.hash, [document.note.id for document in documents], stages))

    monkeypatch.setattr(Pipeline, "process_batch", record_call)
    handler = StageHandler(Stage.CLUSTERER, pipelines, clusterer.build_outputs)

    outputs = handler(build_messages(["not a record", *records]))

    assert calls == [(old_hash, ["0", "3"], [Stage.CLUSTERER]), (new_hash, ["1", "4"], [Stage.CLUSTERER])]
    assert [
        output.reason if isinstance(output, ParseFailure) else output.record.features for [output] in outputs
    ] == ["bad_record", *records[:2], "bundle_unavailable", *records[3:]]


def test_long_notes_are_processed_in_bounded_batches(pipelines, monkeypatch):
    notes = [Note(id=str(index), text="a" * 200_000) for index in range(5)]
    batch_sizes = []
    monkeypatch.setattr(Pipeline, "process_batch", lambda _, batch, stages: batch_sizes.append(len(batch)))

    outputs = StageHandler(Stage.FEATURIZER, pipelines, featurizer.build_outputs)(build_messages(notes))

    assert batch_sizes == [2, 2, 1]
    assert [output.record.note for [output] in outputs] == notes


@pytest.mark.slow
def test_three_stages_match_embedded_pipeline(pipelines):
    notes = [Note(id="1", text="Denies fever. Takes aspirin."), Note(id="2", text="Plan: chest X-ray.")]
    notes.insert(1, copy.replace(notes[0], text="", status="retracted"))

    records = notes
    for stage, service in zip(Stage, (featurizer, clusterer, tagger), strict=True):
        handler = StageHandler(stage, pipelines, service.build_outputs)
        records = [outputs[0].record for outputs in handler(build_messages(records))]

    assert records[0].entities
    assert records == pipelines.current(notes)


def test_message_handler_keeps_outputs_that_precede_bad_record_error():
    def handle_message(message):
        yield ParseFailure("no_text", "first")
        if message.partition_offset.offset == 0:
            raise BadRecordError("bad_record", "second")

    outputs = create_batch_handler(handle_message)(build_messages([1, 2]))

    assert [[failure.reason for failure in failures] for failures in outputs] == [
        ["no_text", "bad_record"],
        ["no_text"],
    ]
