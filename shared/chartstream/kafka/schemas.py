"""Generate `schemas/` from the record types: a JSON Schema per topic, and an AsyncAPI document."""

import json
import sys
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

import msgspec
import yaml

from chartstream.kafka.topics import Topic
from chartstream.records.monitoring import DriftEvent, Observation
from chartstream.records.notes import Note
from chartstream.records.results import Result
from chartstream.records.topics import Assignment, Checkpoint, DeadLetter, Features, ModelDeployment, Replay
from chartstream.runtime.settings import Settings


class IncomingNote(msgspec.Struct, kw_only=True):
    """A note as JSON. Other fields are ignored. The topic also takes the other formats in docs/feeds.md."""

    id: str | int | None = None
    text: str | None = None
    source: str | None = None
    doc_type: str | None = None
    patient_id: str | int | None = None
    time: str | None = None
    status: str | None = None
    replaces: str | int | None = None


_TOPICS: dict[Topic, tuple[type[msgspec.Struct], str]] = {
    Topic.RAW: (IncomingNote, "Messages as received from the feeds."),
    Topic.NOTES: (Note, "Each revision of each note, keyed by source and id."),
    Topic.FEATURES: (Features, "Notes with their sections and vectors."),
    Topic.ASSIGNMENTS: (Assignment, "Notes with their clusters and coverage."),
    Topic.ENTITIES: (Result, "The results. Upsert by source, id and patient, and drop lower revisions."),
    Topic.DEIDENTIFIED: (Result, "The results without identifiers, if CHARTSTREAM_DEIDENTIFY is set."),
    Topic.OBSERVATIONS: (Observation, "Per-note input to the monitor, without text or ids."),
    Topic.CLUSTERS: (Checkpoint, "The monitor's snapshots. Read committed records only."),
    Topic.DRIFT: (DriftEvent, "Drift events. Read committed records only."),
    Topic.CONTROL: (ModelDeployment, "Model deployments: the bundle that is serving."),
    Topic.DEAD_LETTERS: (DeadLetter, "Records that could not be processed, with the reason."),
    Topic.REPLAYS: (Replay, "The replay offset in dead-letters for each reason."),
}


def generate_schema_files() -> Iterator[tuple[str, str]]:
    """Yield the name and content of each file in `schemas/`."""
    channels, operations = {}, {}
    for topic in Topic:
        record_type, description = _TOPICS[topic]
        schema = {
            "$schema": "https://json-schema.org/draft/2020-12/schema",
            **msgspec.json.schema(record_type),
        }
        yield f"{topic}.json", json.dumps(schema, indent=2) + "\n"
        channels[topic.value] = {
            "address": topic.get_full_name(Settings()),
            "description": description,
            "messages": {record_type.__name__: {"payload": {"$ref": f"./{topic}.json"}}},
        }
        action = "receive" if topic is Topic.RAW else "send"
        operations[f"{action}-{topic}"] = {"action": action, "channel": {"$ref": f"#/channels/{topic}"}}
    document = {
        "asyncapi": "3.0.0",
        "info": {"title": "Chartstream", "version": version("chartstream")},
        "defaultContentType": "application/json",
        "channels": channels,
        "operations": operations,
    }
    yield "asyncapi.yaml", yaml.safe_dump(document, sort_keys=False)


if __name__ == "__main__":
    for name, content in generate_schema_files():
        Path(sys.argv[1], name).write_text(content)
