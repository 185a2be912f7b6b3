"""Seeded histories of edits, retractions, replays and reordering end in the right state in each format."""

import json
import random
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import pytest
from aiokafka import ConsumerRecord

from chartstream.kafka.messages import RECEIVED_HEADER, Message
from chartstream.readers.base import ParseWarning
from chartstream.readers.revision_tracker import RevisionTracker
from chartstream.records.notes import Note
from chartstream.records.revisions import IngestMetadata
from chartstream.writers.latest_revision import iter_standing_notes
from tests.readers.samples import (
    METADATA,
    build_attachment,
    build_cda_section,
    build_document_reference,
    build_mdm,
    build_obx,
    build_oru,
    build_segment,
    build_structured_cda,
    read_located_outcomes,
    read_message,
    read_one,
)

START = datetime(2024, 3, 5, 9, tzinfo=UTC)
EARLY, LATE = "2024-03-05T10:00:00Z", "2024-03-05T11:00:00Z"


class Event(NamedTuple):
    """One version. `action` is create, edit, retract or replace; only a replacement has `replaced_id`."""

    action: str
    note_id: str
    patient_id: str
    text: str
    edit_time: datetime
    clinical_time: datetime
    replaced_id: str = ""


def generate_history(generator, supports_replacement):
    """Return the events and the expected texts. Patients share ids, and clinical times move both ways."""
    events, expected = [], set()
    for patient_id in ("P1", "P2"):
        for note_id in ("A", "B"):
            actions = ["create", *generator.choices(["edit", "replace"][: 1 + supports_replacement], k=3)]
            actions = actions[: generator.randint(1, 4)] + ["retract"] * (generator.random() < 0.4)
            edit_time = START
            for action in actions:
                edit_time += timedelta(seconds=generator.choice([1, 60, 90_000]))
                clinical_time = START - timedelta(days=generator.randint(0, 9))
                replaced_id = note_id if action == "replace" else ""
                note_id += "r" * bool(replaced_id)
                text = f"Text {len(events)}."
                events.append(Event(action, note_id, patient_id, text, edit_time, clinical_time, replaced_id))
            expected |= set() if actions[-1] == "retract" else {events[-1].text}
    return events, expected


def format_hl7_time(time):
    return f"{time:%Y%m%d%H%M%S%z}"


def encode_json(event):
    return {
        "id": event.note_id,
        "patient_id": event.patient_id,
        "text": event.text,
        "time": event.clinical_time.isoformat(),
        "edit_time": event.edit_time.isoformat(),
        "status": {"edit": "amended", "retract": "voided"}.get(event.action, "final"),
        "replaces": event.replaced_id,
    }


def encode_csv(event):
    fields = encode_json(event)
    return f"{','.join(fields)}\n{','.join(fields.values())}\n"


def encode_mdm(event):
    return build_mdm(
        {"create": "T02", "edit": "T08", "replace": "T10", "retract": "T11"}[event.action],
        build_obx(event.text),
        id=f"{event.note_id}^EMR",
        parent=event.replaced_id,
        sent=format_hl7_time(event.edit_time),
        txa={4: format_hl7_time(event.clinical_time)},
    ).replace("P7", event.patient_id)


def encode_oru(event):
    status = {"create": "F", "edit": "C", "retract": "X"}[event.action]
    request = build_segment("OBR", {3: event.note_id, 7: format_hl7_time(event.clinical_time), 25: status})
    message = build_oru(request, build_obx(event.text), sent=format_hl7_time(event.edit_time))
    return message.replace("P7", event.patient_id)


def encode_fhir(event):
    target = {"reference": f"DocumentReference/{event.replaced_id}"}
    return build_document_reference(
        build_attachment(event.text),
        id=event.note_id,
        subject={"reference": f"Patient/{event.patient_id}"},
        meta={"lastUpdated": event.edit_time.isoformat(), "source": event.text},
        date=event.clinical_time.isoformat(),
        status="entered-in-error" if event.action == "retract" else "current",
        relatesTo=[{"code": "replaces", "target": target}] if event.replaced_id else [],
    )


def encode_cda(event):
    header = f'<recordTarget><patientRole><id root="1.3" extension="{event.patient_id}"/></patientRole>'
    header += "</recordTarget>" + '<statusCode code="nullified"/>' * (event.action == "retract")
    if event.replaced_id:
        header += '<relatedDocument typeCode="RPLC"><parentDocument>'
        header += f'<id root="1.2" extension="{event.replaced_id}"/></parentDocument></relatedDocument>'
    time = event.clinical_time if event.action == "retract" else event.edit_time
    document = build_structured_cda(build_cda_section("", event.text), header=header)
    return document.replace('"c2"', f'"{event.note_id}"').replace(
        "20240305120000+0000", format_hl7_time(time)
    )


def compute_standing_texts(messages, metadata=None):
    metadata = metadata or [IngestMetadata(METADATA.microseconds + 1000 * i) for i in range(len(messages))]
    outcomes = (item for pair in zip(messages, metadata, strict=True) for item in read_message(*pair))
    return {note.text for note in iter_standing_notes(item for item in outcomes if isinstance(item, Note))}


@pytest.mark.parametrize("encode", [encode_json, encode_csv, encode_mdm, encode_oru, encode_fhir, encode_cda])
def test_shuffled_and_replayed_history_ends_in_expected_state(encode):
    for seed in range(60):
        generator = random.Random(seed)
        events, expected = generate_history(generator, supports_replacement=encode is not encode_oru)
        events += generator.choices(events, k=4)
        generator.shuffle(events)
        assert compute_standing_texts(list(map(encode, events))) == expected, f"seed {seed}"


def build_note(text="old", **fields):
    return {"id": "D1", "text": text, **fields}


def build_delete(url="DocumentReference/d1", **elements):
    return {"request": {"method": "DELETE", "url": url}, **elements}


def build_bundle(*entries, **elements):
    return {"resourceType": "Bundle", "entry": entries, **elements}


def build_fhir_note(text="old", **elements):
    return build_document_reference(build_attachment(text), **elements)


IN_ORDER = {
    "retraction repeats time after an edit": (
        [build_note(time=EARLY, edit_time=LATE), build_note(time=EARLY, status="retracted")],
        set(),
    ),
    "dated retraction of an undated note": ([build_note(), build_note(time=EARLY, status="deleted")], set()),
    "signed note replayed after its retraction": (
        [build_note(time=EARLY, status="retracted"), build_note(time=EARLY, status="final")],
        set(),
    ),
    "retraction dated only to the day": (
        [build_note(edit_time=LATE), build_note(edit_time="2024-03-05", status="retracted")],
        set(),
    ),
    "correction moves time backwards": (
        [build_note(time=LATE, status="final"), build_note("new", time=EARLY, status="corrected")],
        {"new"},
    ),
    "final after amended": (
        [build_note(time=EARLY, status="amended"), build_note("new", time=EARLY, status="final")],
        {"new"},
    ),
    "final after amended at one edit time": (
        [build_note(edit_time=EARLY, status="amended"), build_note("new", edit_time=EARLY, status="final")],
        {"new"},
    ),
    "draft after its original": (
        [build_note("new", time=EARLY), build_note(time=EARLY, status="preliminary")],
        {"new"},
    ),
    "DELETE of a note with meta.source": (
        [build_fhir_note(meta={"source": "urn:a#1", "lastUpdated": EARLY}), build_bundle(build_delete())],
        set(),
    ),
    "DELETE dated to the second": (
        [
            build_fhir_note(meta={"lastUpdated": "2024-03-05T10:00:00.500Z"}),
            build_bundle(build_delete(response={"lastModified": EARLY})),
        ],
        set(),
    ),
    "conditional DELETE": (
        [
            build_bundle(
                build_delete("DocumentReference?identifier=urn:a|7"),
                {"resource": build_fhir_note(identifier=[{"system": "urn:a", "value": "7"}])},
            )
        ],
        set(),
    ),
    "history with an undated DELETE and a restore": (
        [
            build_bundle(
                {"resource": build_fhir_note(meta={"versionId": "3"})}, build_delete(), type="history"
            )
        ],
        {"old"},
    ),
    "history that ends with a DELETE": (
        [
            build_bundle(
                build_delete(), {"resource": build_fhir_note(meta={"versionId": "3"})}, type="history"
            )
        ],
        set(),
    ),
}


@pytest.mark.parametrize("name", IN_ORDER)
def test_messages_in_order_end_in_expected_state(name):
    messages, expected = IN_ORDER[name]
    assert compute_standing_texts(messages) == expected


@pytest.mark.parametrize(
    ("last_message", "last_stamp", "expected"),
    [
        (build_note(status="retracted"), EARLY, set()),
        (build_note("new", time=EARLY, status="corrected"), EARLY, {"new"}),
        (build_note("new", time=EARLY, edit_time="2024-03-06"), EARLY, {"new"}),
    ],
    ids=["retraction", "correction", "edit"],
)
def test_kafka_timestamp_that_is_the_notes_own_time_is_ignored(last_message, last_stamp, expected):
    metadata = [
        IngestMetadata(int(datetime.fromisoformat(stamp).timestamp()) * 10**6, is_producer_time=True)
        for stamp in (LATE, last_stamp)
    ]
    assert compute_standing_texts([build_note(time=LATE), last_message], metadata) == expected


@pytest.mark.parametrize(
    ("timestamp_type", "headers", "expected"),
    [(0, [], True), (1, [], False), (0, [(RECEIVED_HEADER, b"5")], False)],
    ids=["CreateTime", "LogAppendTime", "listener header"],
)
def test_only_create_time_is_producer_time(timestamp_type, headers, expected):
    record = ConsumerRecord("notes.raw", 0, 0, 1000, timestamp_type, None, b"", None, 0, 0, headers)
    assert Message.from_record(record).metadata.is_producer_time == expected


def test_retraction_with_edit_time_supersedes_undated_note_in_a_file():
    tracker = RevisionTracker()
    lines = "\n".join(map(json.dumps, [build_note(), build_note(edit_time=EARLY, status="retracted")]))
    notes = [note for _, note in tracker.track_outcomes(read_located_outcomes(lines, "a.jsonl"))]
    assert (len(notes), list(iter_standing_notes(notes))) == (2, [])


@pytest.mark.parametrize("status", ["voided", "Erroneous", "In Error", "Deleted - duplicate", "WRONG_CHART"])
def test_status_retracts(status):
    assert read_one(build_note(status=status)).status == "retracted"


@pytest.mark.parametrize(
    "message",
    [
        build_note(status="SECRET"),
        build_note(status="undeleted"),
        build_fhir_note(docStatus="SECRET"),
        build_mdm("T02", build_obx("x"), txa={17: "SECRET"}),
        build_structured_cda(build_cda_section("", "x"), header='<statusCode code="SECRET"/>'),
    ],
    ids=["JSON", "negated", "FHIR", "HL7", "CDA"],
)
def test_unknown_status_is_reported_and_the_note_is_kept(message):
    note, warning = read_message(message)
    assert (note.status, warning.reason) == ("active", "unknown_status")
    assert "SECRET" not in warning.detail


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        (build_note(status="Unsigned"), "draft"),
        (build_note(status="final"), None),
        (build_fhir_note(docStatus="preliminary"), "draft"),
        (build_fhir_note(status="superseded", docStatus="final"), "superseded"),
        (build_oru(build_segment("OBR", {3: "R1", 25: "P"}), build_obx("x")), "draft"),
        (build_mdm("T08", build_obx("x"), txa={17: "PA"}), "draft"),
        (build_structured_cda(build_cda_section("", "x"), header='<statusCode code="active"/>'), "draft"),
    ],
)
def test_document_status(message, expected):
    assert read_one(message).document_status == expected


def test_unresolved_replacement_is_reported():
    relation = {"code": "replaces", "target": {"identifier": {"system": "urn:a", "value": "d0"}}}
    retraction, _, warning = read_message(build_fhir_note(relatesTo=[relation]))
    assert isinstance(warning, ParseWarning)
    assert (retraction.id, warning.reason) == ("urn:a|d0", "unresolved_retraction")
