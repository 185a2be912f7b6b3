"""Patients, note ids and header identifiers in HL7 v2, FHIR, CDA and Kafka Connect."""

import pytest

from chartstream.readers.identity import MAX_IDENTIFIERS
from chartstream.records.notes import Note
from chartstream.writers.latest_revision import iter_standing_notes
from tests.readers.samples import (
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
    read_outcomes,
)

PID = "PID|1||P7^^^GENERAL^MR"
SSN_TYPE = {"coding": [{"code": "SS"}]}


def build_mdm_for(patient_segments, *, event="T02", text="x", **fields):
    return build_mdm(event, build_obx(text), **fields).replace(PID, patient_segments)


def build_cda_for(patient_role):
    header = f"<recordTarget><patientRole>{patient_role}</patientRole></recordTarget>"
    return build_structured_cda(build_cda_section("HPI", "x"), header=header)


def build_fhir_for(subject, *contained, **elements):
    return build_document_reference(build_attachment("x"), subject=subject, contained=contained, **elements)


def list_standing_texts(*messages):
    notes = (item for message in messages for item in read_message(message) if isinstance(item, Note))
    return [note.text for note in iter_standing_notes(notes)]


PATIENTS = {
    "HL7 record number listed last": (build_mdm_for("PID|1||9^^^A^PI~8^^^A^AN~7^^^B^MR"), ("7", "B")),
    "HL7 SSN only": (build_mdm_for("PID|1||000114444^^^^SS"), (None, None)),
    "HL7 untyped SSN": (build_mdm_for("PID|1||000-11-4444~7"), ("7", None)),
    "HL7 SSN of PID-19": (build_mdm_for("PID|1|7|000114444" + "|" * 16 + "000-11-4444"), ("7", None)),
    "HL7 universal authority": (build_mdm_for("PID|1||7^^^&1.2.3&ISO^MR"), ("7", "1.2.3")),
    "HL7 null": (build_mdm_for('PID|1||""^^^A^MR'), (None, None)),
    "CDA SSN only": (build_cda_for('<id root="2.16.840.1.113883.4.1" extension="000114444"/>'), (None, None)),
    "CDA null flavor only": (build_cda_for('<id root="1.2" nullFlavor="UNK"/>'), (None, None)),
    "CDA root only": (build_cda_for('<id root="1.2.9"/>'), ("1.2.9", None)),
    "FHIR absolute reference": (
        build_fhir_for({"reference": "https://a.example/r4/Patient/1/_history/2"}),
        ("1", "https://a.example/r4/Patient"),
    ),
    "FHIR group": (build_fhir_for({"reference": "Group/1"}), (None, None)),
    "FHIR practitioner by identifier": (
        build_fhir_for({"type": "Practitioner", "identifier": {"value": "1"}}),
        (None, None),
    ),
    "FHIR SSN": (
        build_fhir_for({"identifier": {"system": "http://hl7.org/fhir/sid/us-ssn", "value": "000114444"}}),
        (None, None),
    ),
    "FHIR contained patient": (
        build_fhir_for(
            {"reference": "#p"},
            {
                "resourceType": "Patient",
                "id": "p",
                "identifier": [{"type": SSN_TYPE, "value": "1"}, {"system": "urn:a", "value": "7"}],
            },
        ),
        ("7", "urn:a"),
    ),
    "FHIR encoded query": (build_fhir_for({"reference": "Patient?identifier=urn%3Aa%7C7"}), ("7", "urn:a")),
}


@pytest.mark.parametrize("name", PATIENTS)
def test_patient_id_is_the_record_number(name):
    message, expected = PATIENTS[name]
    note = read_one(message)
    assert (note.patient_id, note.patient_authority) == expected


@pytest.mark.parametrize("other_pid", ["PID|1||P8^^^GENERAL^MR", "PID|1||P7^^^OTHER^MR"])
@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"event": "T08"}, ["first", "x"]),
        ({"event": "T11"}, ["first"]),
        ({"event": "T10", "id": "D2", "parent": "D1"}, ["first", "x"]),
    ],
    ids=["edit", "cancellation", "replacement"],
)
def test_another_patient_cannot_overwrite_or_retract(other_pid, fields, expected):
    assert (
        list_standing_texts(build_mdm_for(PID, text="first"), build_mdm_for(other_pid, **fields)) == expected
    )


@pytest.mark.parametrize("patient_segment", ["PID|1", "PID|1||P7"], ids=["no patient", "no authority"])
def test_retraction_with_unknown_patient_applies(patient_segment):
    assert list_standing_texts(build_mdm_for(PID), build_mdm_for(patient_segment, event="T11")) == []


def test_parent_id_inherits_the_namespace_of_the_document_id():
    replacement = build_mdm("T10", build_obx("new"), id="D2^EMR", parent="D1")
    assert list_standing_texts(build_mdm("T02", build_obx("old"), id="D1^EMR"), replacement) == ["new"]


def test_order_number_falls_back_to_orc():
    assert read_one(build_oru("ORC|RE|P1|F1^LAB", build_obr(""), build_obx("x"))).id == "F1^LAB"


@pytest.mark.parametrize("framed", [True, False])
def test_interrupted_frame_is_rejected_and_the_next_is_read(framed):
    first, second = build_mdm_for(PID, text="Has asthma"), build_mdm_for("PID|1||P8", text="Has gout")
    truncated = "\x0b" * framed + first[: first.index("hma")]
    failure, note = read_outcomes(f"{truncated}\x0b{second}\x1c\r", "capture.hl7")
    assert (failure.reason, note.patient_id, note.text) == ("malformed", "P8", "Has gout")


def test_facility_named_msh_is_not_a_header():
    assert read_one(build_mdm_for("PID|1||P7^^^MSH^||||^")).patient_authority == "MSH"


def test_document_with_two_patients_is_rejected():
    message = build_mdm("T02", build_obx("a"), "PID|1||P8", build_obx("b"))
    assert read_one(message).reason == "malformed"


IDENTIFIERS = {
    "HL7": build_mdm_for(
        "PID|1||7001||Quill^Ada^M||||||1 Elm St^^Larkfield^OR||555-0100\rNK1|1|Tarn^Bo",
        txa={9: "^Varga^Ilse"},
    ),
    "CDA": build_cda_for(
        '<id root="1" extension="7001"/><addr><streetAddressLine>1 Elm St</streetAddressLine>'
        '<city>Larkfield</city><state>OR</state></addr><telecom value="tel:555-0100"/><patient><name>'
        "<given>Ada</given><family>Quill</family></name><guardian><name><family>Tarn</family></name>"
        "</guardian></patient>"
    ).replace("</recordTarget>", "</recordTarget><author><name><family>Varga</family></name></author>"),
    "FHIR": build_fhir_for(
        {"reference": "#p"},
        {
            "resourceType": "Patient",
            "id": "p",
            "identifier": [{"value": "7001"}],
            "name": [{"family": "Quill", "given": ["Ada", "M"]}],
            "address": [{"line": ["1 Elm St"], "city": "Larkfield", "state": "OR"}],
            "telecom": [{"value": "555-0100"}],
            "contact": [{"name": {"family": "Tarn"}}],
        },
        author=[{"display": "Varga"}],
    ),
}


@pytest.mark.parametrize("name", IDENTIFIERS)
def test_header_identifiers_are_collected(name):
    identifiers = set(read_one(IDENTIFIERS[name]).identifiers)
    assert identifiers >= {"7001", "Quill", "Ada", "1 Elm St", "Larkfield", "555-0100", "Tarn", "Varga"}
    assert not identifiers & {"M", "OR"}


def test_header_identifiers_are_bounded():
    relatives = "\r".join(f"NK1|{number}|Name{number}" for number in range(5000))
    assert len(read_one(build_mdm_for(f"{PID}\r{relatives}")).identifiers) == MAX_IDENTIFIERS


@pytest.mark.parametrize(
    ("field", "name", "value", "expected"),
    [
        ("id", "org.apache.kafka.connect.data.Decimal", "MDk=", "123.45"),
        ("id", "io.debezium.data.VariableScaleDecimal", {"scale": 0, "value": "AeJA"}, "123456"),
        ("time", "org.apache.kafka.connect.data.Timestamp", 86_400_000, "1970-01-02 00:00:00+00:00"),
        ("time", "io.debezium.time.MicroTimestamp", -1_000_000, "1969-12-31 23:59:59+00:00"),
        ("time", "org.apache.kafka.connect.data.Date", None, "None"),
    ],
)
def test_connect_logical_types_are_decoded(field, name, value, expected):
    schema = {"fields": [{"field": field, "name": name, "parameters": {"scale": "2"}}]}
    assert (
        str(getattr(read_one({"schema": schema, "payload": {"text": "x", field: value}}), field)) == expected
    )


def test_invalid_connect_value_is_rejected():
    schema = {"fields": [{"field": "time", "name": "org.apache.kafka.connect.data.Date"}]}
    assert read_one({"schema": schema, "payload": {"text": "x", "time": 10**12}}).reason == "bad_field"
