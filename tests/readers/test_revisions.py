"""A consumer that drops lower revisions reaches the same state for any message order."""

from itertools import permutations

import pytest

from chartstream.records.notes import Note
from chartstream.records.revisions import IngestMetadata, MonotonicClock
from tests.readers.samples import (
    METADATA,
    build_attachment,
    build_cda_section,
    build_document_reference,
    build_mdm,
    build_obr,
    build_obx,
    build_oru,
    build_structured_cda,
    read_message,
    read_one,
)

EARLY, LATE = "2024-03-05T10:00:00Z", "2024-03-05T11:00:00Z"
PDF = "^application^pdf^Base64^JVBERi0xLjQ="


def compute_final_state(messages):
    latest = {}
    for index, message in enumerate(messages):
        for note in read_message(message, IngestMetadata(METADATA.microseconds + index)):
            if isinstance(note, Note) and note.revision >= latest.get(note.key, note).revision:
                latest[note.key] = note
    return {note.id: note.text for note in latest.values() if note.status == "active"}


def build_json_note(text, **fields):
    return {"id": "D1", "text": text, **fields}


def build_fhir_note(text, updated, **elements):
    return build_document_reference(build_attachment(text), meta={"lastUpdated": updated}, **elements)


def format_hl7_time(hour):
    return f"20240305{hour}0000+0000"


ANY_ORDER = {
    "JSON edit": ([build_json_note("old", time=EARLY), build_json_note("new", time=LATE)], {"D1": "new"}),
    "JSON edit_time": (
        [
            build_json_note("old", time=LATE, edit_time=EARLY),
            build_json_note("new", time=EARLY, edit_time=LATE),
        ],
        {"D1": "new"},
    ),
    "JSON amended": (
        [build_json_note("old", time=EARLY), build_json_note("new", time=EARLY, status="amended")],
        {"D1": "new"},
    ),
    "retraction at the same time": (
        [build_json_note("x", time=EARLY), build_json_note("", time=EARLY, status="Retracted")],
        {},
    ),
    "retraction with no time": (
        [build_json_note("x", time=LATE), {"id": "D1", "status": "entered-in-error"}],
        {},
    ),
    "reinstated": (
        [build_json_note("", edit_time=EARLY, status="retracted"), build_json_note("x", edit_time=LATE)],
        {"D1": "x"},
    ),
    "replacement dated earlier": (
        [build_json_note("old", time=LATE), build_json_note("new", id="D2", time=EARLY, replaces="D1")],
        {"D2": "new"},
    ),
    "HL7 full lifecycle": (
        [
            build_mdm("T02", build_obx("original"), sent=format_hl7_time(10)),
            build_mdm("T08", build_obx("edit"), sent=format_hl7_time(11)),
            build_mdm("T06", build_obx("addendum"), id="A1", parent="D1", sent=format_hl7_time(12)),
            build_mdm("T10", build_obx("replacement"), id="D2", parent="D1", sent=format_hl7_time(13)),
            build_mdm("T11", id="D2", sent=format_hl7_time(14)),
        ],
        {"A1": "addendum"},
    ),
    "HL7 edit in the same second": (
        [build_mdm("T02", build_obx("old")), build_mdm("T08", build_obx("new"))],
        {"D1": "new"},
    ),
    "HL7 edit dated only to the day": (
        [
            build_mdm("T02", build_obx("old"), sent=format_hl7_time(10)),
            build_mdm("T08", build_obx("new"), sent=format_hl7_time(11), txa={8: "20240305"}),
        ],
        {"D1": "new"},
    ),
    "HL7 edit in the zone of MSH-7": (
        [
            build_mdm("T02", build_obx("old"), sent="20240305100000-0500"),
            build_mdm("T08", build_obx("new"), sent="20240305110500-0500", txa={8: "20240305110000"}),
        ],
        {"D1": "new"},
    ),
    "HL7 resend with a new MSH-7": (
        [
            build_mdm("T02", build_obx("old"), sent=format_hl7_time(15), txa={7: format_hl7_time(10)}),
            build_mdm("T08", build_obx("new"), txa={8: format_hl7_time(11)}),
        ],
        {"D1": "new"},
    ),
    "HL7 cancel with an old edit time": (
        [
            build_mdm("T08", build_obx("x"), txa={8: format_hl7_time(11)}),
            build_mdm("T11", txa={8: format_hl7_time(10)}, sent=format_hl7_time(12)),
        ],
        {},
    ),
    "HL7 addendum under its parent's id": (
        [
            build_mdm("T02", build_obx("parent")),
            build_mdm("T06", build_obx("more"), parent="D1", sent=format_hl7_time(13)),
        ],
        {"D1": "parent", "D1/addendum/20240305130000": "more"},
    ),
    "HL7 replaced by a PDF": (
        [build_mdm("T02", build_obx("x")), build_mdm("T10", build_obx(PDF, "ED"), id="D2", parent="D1")],
        {},
    ),
    "HL7 replaced with no content": (
        [build_mdm("T02", build_obx("x")), build_mdm("T09", id="D2", parent="D1")],
        {},
    ),
    "HL7 made unavailable": ([build_mdm("T02", build_obx("x")), build_mdm("T03", txa={19: "CA"})], {}),
    "result corrected": (
        [
            build_oru(build_obr("R1"), build_obx("old")),
            build_oru(build_obr("R1"), build_obx("new", status="C")),
        ],
        {"R1": "new"},
    ),
    "result for the wrong patient": (
        [build_oru(build_obr("R1"), build_obx("x")), build_oru(build_obr("R1"), build_obx("x", status="W"))],
        {},
    ),
    "order cancelled": ([build_oru(build_obr("R1"), build_obx("x")), build_oru(build_obr("R1", "X"))], {}),
    "FHIR edit": (
        [build_fhir_note("old", EARLY), build_fhir_note("new", LATE, status="superseded")],
        {"d1": "new"},
    ),
    "FHIR in error": (
        [build_fhir_note("x", LATE), build_document_reference(date=EARLY, docStatus="entered-in-error")],
        {},
    ),
    "FHIR replaces": (
        [
            build_fhir_note("old", EARLY),
            build_fhir_note(
                "new",
                LATE,
                id="d2",
                relatesTo=[{"code": "replaces", "target": {"reference": "DocumentReference/d1"}}],
            ),
            build_fhir_note(
                "more",
                LATE,
                id="d3",
                relatesTo=[{"code": "appends", "target": {"reference": "DocumentReference/d2"}}],
            ),
        ],
        {"d2": "new", "d3": "more"},
    ),
    "FHIR delete": (
        [
            build_fhir_note("x", LATE),
            {
                "resourceType": "Bundle",
                "entry": [{"request": {"method": "DELETE", "url": "DocumentReference/d1"}}],
            },
        ],
        {},
    ),
    "CDA replaces": (
        [
            build_structured_cda(build_cda_section("", "old")).replace("c2", "c1"),
            build_structured_cda(
                build_cda_section("", "new"),
                header='<relatedDocument typeCode="RPLC"><parentDocument><id root="1.2" extension="c1"/>'
                "</parentDocument></relatedDocument>",
            ),
        ],
        {"1.2^c2": "new"},
    ),
}

IN_ORDER = {
    "no times": ([build_json_note("old"), build_json_note("new")], {"D1": "new"}),
    "edit keeps its time": (
        [
            build_json_note("b", time=EARLY),
            build_json_note("a", time=EARLY),
            build_json_note("c", time=EARLY),
        ],
        {"D1": "c"},
    ),
    "edit of a note dated in the future": (
        [build_json_note("old", time="2099-01-01"), build_json_note("new")],
        {"D1": "new"},
    ),
    "retraction of a note dated in the future": (
        [build_json_note("x", time="2099-01-01"), build_json_note("", status="retracted")],
        {},
    ),
}


@pytest.mark.parametrize("name", ANY_ORDER)
def test_final_state_is_independent_of_order_and_replay(name):
    messages, expected = ANY_ORDER[name]
    for order in permutations(messages):
        assert compute_final_state(order) == compute_final_state([*order, order[0]]) == expected


@pytest.mark.parametrize("name", IN_ORDER)
def test_later_message_wins_on_equal_or_missing_times(name):
    messages, expected = IN_ORDER[name]
    assert compute_final_state(messages) == expected


def test_retraction_supersedes_note_with_same_ingest_time():
    assert (
        read_one(build_json_note("", status="retracted")).revision > read_one(build_json_note("x")).revision
    )


def test_key_includes_source():
    assert (
        read_one(build_json_note("x", source="epic")).key
        != read_one(build_json_note("x", source="cerner")).key
    )
    assert read_message(build_json_note("x"), IngestMetadata(1, "feed"))[0].source == "feed"


def test_generated_id_is_stable_and_depends_on_patient():
    note = {"text": "Normal.", "patient_id": "p1"}
    assert (
        read_one(note).id
        == read_message(note, IngestMetadata(1))[0].id
        != read_one(note | {"patient_id": "p2"}).id
    )


def test_clock_is_strictly_increasing():
    clock = MonotonicClock()
    timestamps = [clock.create_metadata().microseconds for _ in range(1000)]
    assert timestamps == sorted(set(timestamps))
