import asyncio
import json

import pytest

from chartstream.kafka.topic_reader import open_reader
from chartstream.kafka.topics import Topic
from chartstream_cli.main import main
from tests.deid.inputs import MARKER, ROW
from tests.stack import Stack, generate_unique_name

SECRET = "0123456789abcdef"


def test_deidentified_topic_is_refused_without_a_key(monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("CHARTSTREAM_DEIDENTIFY", "true")

    assert main(["up", "--data-dir", str(tmp_path)]) == 2
    assert "CHARTSTREAM_DEID_KEY_FILE" in capsys.readouterr().err


@pytest.mark.kafka
def test_deidentified_topic_and_tail_hold_no_marker_and_keep_upserts(kafka, tmp_path):
    settings = {
        "topic_prefix": f"{generate_unique_name()}.",
        "partitions": 1,
        "deidentify": True,
        "deid_key": SECRET,
    }
    with Stack(tmp_path, broker=kafka, **settings).run_services() as stack:
        stack.send_notes(
            [ROW, ROW | {"text": "Mr. Zqxtext has a cough."}, ROW | {"text": "", "status": "retracted"}]
        )
        results = stack.read_records(Topic.DEIDENTIFIED, until=lambda records: len(records) >= 3)
        tailed = stack.run_command("tail", "--from-start", "--idle", 0, "--deidentify").stdout

        async def read_keys():
            async with open_reader(stack.settings, Topic.DEIDENTIFIED) as reader:
                return {message.key async for batch in reader.iter_batches_to_end() for message in batch}

        [key] = asyncio.run(read_keys())

    assert MARKER.findall(json.dumps(results) + tailed) == []
    assert json.loads(key) == [results[0]["source"], results[0]["id"]]
    assert [[entity["text"] for entity in each["entities"]] for each in results] == [
        ["fever", "aspirin"],
        ["cough"],
        [],
    ]
    assert max(results, key=lambda result: result["revision"])["status"] == "retracted"
    assert [(each["id"], each["revision"]) for each in map(json.loads, tailed.splitlines())] == [
        (each["id"], each["revision"]) for each in results
    ]
