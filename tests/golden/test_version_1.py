"""Files written by release 0.1.0 open whole. A later release may add fields, but may not lose any."""

import json
import zlib
from datetime import UTC, datetime
from pathlib import Path

import msgspec
import pytest

from chartstream import load
from chartstream.annotation.reading import read_annotated
from chartstream.monitoring.monitor import Monitor
from chartstream.pipeline.factory import Stage
from chartstream.readers.dispatch import read_payload
from chartstream.records.monitoring import DriftEvent, Observation
from chartstream.records.notes import Note
from chartstream.records.results import Result
from chartstream.records.revisions import IngestMetadata
from chartstream.records.topics import Assignment, Checkpoint, DeadLetter, Features, ModelDeployment, Replay
from tests.support import read_jsonl, run_chartstream

GOLDEN = Path(__file__).parent / "v1"
RECORD_TYPES = {
    "notes": Note,
    "features": Features,
    "assignments": Assignment,
    "entities": Result,
    "observations": Observation,
    "clusters": Checkpoint,
    "drift": DriftEvent,
    "control": ModelDeployment,
    "dead-letters": DeadLetter,
    "replays": Replay,
}


def read_topic(topic):
    return (GOLDEN / "topics" / f"{topic}.json").read_bytes()


def decode_topic(topic):
    return msgspec.json.decode(read_topic(topic), type=RECORD_TYPES[topic])


def to_json(value):
    return json.loads(msgspec.json.encode(value))


def assert_contains(actual, expected, path="$"):
    """Maps may have gained keys, and arrays (positional structs) may have gained trailing items."""
    if isinstance(expected, dict):
        assert expected.keys() <= actual.keys(), path
        for key, value in expected.items():
            assert_contains(actual[key], value, f"{path}.{key}")
    elif isinstance(expected, list):
        assert len(actual) >= len(expected), path
        for index, value in enumerate(expected):
            assert_contains(actual[index], value, f"{path}[{index}]")
    else:
        assert actual == (pytest.approx(expected, abs=1e-3) if isinstance(expected, float) else expected), (
            path
        )


def get_spans(entities):
    return {(entity.start, entity.end, entity.label) for entity in entities}


@pytest.fixture(scope="module")
def pipeline():
    return load(GOLDEN / "bundle", lexicon=GOLDEN / "lexicon.npz")


@pytest.fixture
def monitor(pipeline):
    return Monitor(
        pipeline.bundle, decode_topic("clusters"), clock=lambda: datetime(2026, 3, 2, 16, tzinfo=UTC)
    )


@pytest.mark.parametrize("topic", RECORD_TYPES)
def test_topic_record_keeps_every_field(topic):
    assert_contains(to_json(decode_topic(topic)), json.loads(read_topic(topic)))


def test_raw_envelope_decodes_to_its_note():
    [note] = read_payload(read_topic("notes.raw"), IngestMetadata(0, None))
    assert (note.id, note.patient_id, note.revision) == ("note-01", "p1", 1772438400000000)
    assert note.text == decode_topic("notes").text


def test_snapshot_state_survives_restore_and_save(monitor):
    def unpack_state(snapshot):
        return msgspec.msgpack.decode(zlib.decompress(snapshot.state))[1]

    expected = unpack_state(decode_topic("clusters"))
    assert len(expected["ledger"]["revisions"]) == 702
    assert len(expected["window"]["notes"]) == 700
    assert_contains(unpack_state(monitor.snapshot()), expected | {"snapshot": 2})


def test_restored_monitor_reports_the_same_counts(monitor):
    actual, expected = to_json(monitor.overview()), json.loads((GOLDEN / "overview.json").read_bytes())
    assert actual["total"]["notes"] == 710
    assert len(actual["queue"]) == len(expected["queue"]) == 200
    for field in ("total", "today", "timeline", "events", "events_raised", "not_counted", "copies", "yields"):
        assert_contains(actual[field], expected[field], field)
    for field in ("clusters", "sources", "doc_types"):
        assert_contains(
            {row["name"]: row for row in actual[field]}, {row["name"]: row for row in expected[field]}, field
        )


def test_bundle_reproduces_its_training_labels(pipeline):
    notes = read_annotated([GOLDEN / "annotated.jsonl"])
    results = pipeline(notes)
    assert sum(len(note.entities) for note in notes) > 250
    assert {result.model for result in results} == {"golden-983782fe"}
    assert [get_spans(result.entities) for result in results] == [get_spans(note.entities) for note in notes]


def test_bundle_reproduces_the_stored_features_cluster_and_score(pipeline):
    expected = decode_topic("assignments")
    [actual] = pipeline.process_notes([expected.features.note], [Stage.FEATURIZER, Stage.CLUSTERER])
    assert actual.features.dense == pytest.approx(expected.features.profile.dense, abs=1e-4)
    assert actual.features.sketch == expected.features.profile.sketch
    assert actual.cluster.id == expected.cluster.id
    assert actual.coverage.score == pytest.approx(expected.coverage.score, abs=1e-3)


def test_compiled_lexicon_gives_codes():
    note = {"text": "Crohn's disease", "entities": [{"start": 0, "end": 15, "label": "diagnosis"}]}
    [result] = load(GOLDEN / "bundle", lexicon=GOLDEN / "lexicon.npz", given_entities=True)([note])
    assert ("IBD", "IBD:002") in [(concept.system, concept.code) for concept in result.entities[0].concepts]


@pytest.mark.training
def test_fine_tuning_learns_a_new_label_and_keeps_the_old_ones(tmp_path):
    notes = read_jsonl(GOLDEN / "annotated.jsonl")
    for note in notes:
        note["text"] += "\nUses a walker."
        note["entities"].append(
            {"start": len(note["text"]) - 7, "end": len(note["text"]) - 1, "label": "device"}
        )
    training_file = tmp_path / "site.jsonl"
    training_file.write_text("".join(json.dumps(note) + "\n" for note in notes))

    process = run_chartstream(
        "train",
        "--from",
        GOLDEN / "bundle",
        "--train",
        training_file,
        "--dev",
        GOLDEN / "annotated.jsonl",
        "--epochs",
        40,
        "--out",
        tmp_path / "site",
    )

    assert process.returncode == 0, process.stderr
    [note, *_] = read_annotated([training_file])
    [result] = load(tmp_path / "site")([note])
    assert (result.entities[-1].text, result.entities[-1].label) == ("walker", "device")
    assert len(get_spans(result.entities) & get_spans(note.entities)) >= 0.9 * len(note.entities)
