import json

import jsonschema
import pytest

from chartstream.kafka.schemas import generate_schema_files
from chartstream.kafka.topics import Topic
from tests.stack import generate_unique_name
from tests.support import ROOT


def test_committed_schemas_match_generated():
    committed = {path.name: path.read_text() for path in (ROOT / "schemas").iterdir()}
    assert committed == dict(generate_schema_files()), "run `make schemas`"


@pytest.fixture(scope="module")
def populated_stack(stack):
    stack.publish_values([b"not a note"])
    stack.send_notes(
        [{"id": "1", "source": generate_unique_name(), "text": "ROS: denies fever. Takes aspirin."}]
    )
    return stack


@pytest.mark.parametrize(
    "topic",
    [topic for topic in Topic if topic not in (Topic.RAW, Topic.DRIFT, Topic.REPLAYS, Topic.DEIDENTIFIED)],
)
def test_published_records_match_schema(populated_stack, topic):
    schema = json.loads((ROOT / "schemas" / f"{topic}.json").read_text())
    jsonschema.validate(populated_stack.read_records(topic, until=bool)[-1], schema)
