import json
import re
import subprocess
import sys
import urllib.request

import hl7
from hl7.client import MLLPClient

from chartstream.kafka.topics import Topic
from tests.readers.samples import build_mdm, build_obx
from tests.stack import generate_unique_name
from tests.support import ROOT


def test_note_lifecycle_over_mllp(stack):
    application = generate_unique_name()
    original = build_mdm("T02", build_obx("She has pneumonia."), sent="20240305100000")
    messages = [
        original,
        build_mdm("T08", build_obx("She has asthma."), sent="20240305110000"),
        build_mdm("T06", build_obx("Started metformin."), id="A1", parent="D1", sent="20240305120000"),
        build_mdm("T10", build_obx("She has diabetes."), id="D2", parent="D1", sent="20240305130000"),
        build_mdm("T02", build_obx("He has a cough."), id="D3", sent="20240305140000"),
        build_mdm("T11", id="D3", sent="20240305150000"),
        original,
    ]
    with MLLPClient("127.0.0.1", stack.settings.mllp_port) as client:
        for message in messages:
            reply = client.send_message(hl7.parse(message.replace("|EMR|", f"|{application}|")))
            assert hl7.parse(reply.decode().strip("\x0b\x1c\r"))["MSA.F1"] == "AA"

    source = f"{application}@GENERAL"
    stack.read_records(
        Topic.ENTITIES, keep=lambda item: item["source"] == source, until=lambda records: len(records) >= 8
    )
    latest = map(json.loads, stack.run_command("tail", "--latest").stdout.splitlines())
    assert {
        result["id"]: (result["status"], [entity["text"] for entity in result["entities"]])
        for result in latest
        if result["source"] == source
    } == {
        "D1": ("retracted", []),
        "A1": ("active", ["metformin"]),
        "D2": ("active", ["diabetes"]),
        "D3": ("retracted", []),
    }


def test_posted_notes_reach_documented_consumer(stack):
    source = generate_unique_name()
    notes = [
        {"id": "a", "text": "She has asthma. No fever.", "time": "2024-03-06"},
        {"id": "a", "text": "She has pneumonia.", "time": "2024-03-05"},
        {"id": "b", "text": "He has diabetes."},
        {"id": "b", "status": "retracted"},
    ]
    for note in notes:
        url = f"http://127.0.0.1:{stack.settings.http_port}/notes?source={source}"
        with urllib.request.urlopen(url, json.dumps(note).encode(), timeout=60) as response:
            assert response.status == 202
    stack.read_results(source, len(notes))

    (consumer,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/outputs.md").read_text("utf-8"), re.DOTALL)
    results = stack.run_command("tail", "--from-start", "--idle", "0").stdout
    printed = subprocess.run(
        [sys.executable, "-c", consumer], input=results, capture_output=True, text=True, check=True
    )
    assert len(consumer.splitlines()) <= 10
    assert [line for line in printed.stdout.splitlines() if source in line] == [
        f"{source} a diagnosis asthma"
    ]
