"""Builders of model-written messages, and helpers that parse them."""

import base64
import json

from chartstream.readers.base import ReadOptions
from chartstream.readers.decoding import open_bytes
from chartstream.readers.dispatch import read_file, read_payload
from chartstream.records.revisions import IngestMetadata, MonotonicClock

METADATA = IngestMetadata(1_750_000_000_000_000)


def read_message(message, metadata=METADATA):
    if isinstance(message, dict | list):
        message = json.dumps(message)
    return list(read_payload(message if isinstance(message, bytes) else message.encode(), metadata))


def read_one(message):
    (outcome,) = read_message(message)
    return outcome


def read_located_outcomes(content, name, **options):
    content = content if isinstance(content, bytes) else content.encode()
    return list(
        read_file(open_bytes(content), name, MonotonicClock().create_metadata, ReadOptions(**options))
    )


def read_outcomes(content, name, **options):
    return [outcome for _, outcome in read_located_outcomes(content, name, **options)]


def encode_base64(content):
    return base64.b64encode(content if isinstance(content, bytes) else content.encode()).decode()


def build_segment(name, fields):
    return "|".join([name, *(fields.get(number, "") for number in range(1, max(fields) + 1))])


def build_obx(value, type_code="TX", status="F"):
    return build_segment("OBX", {1: "1", 2: type_code, 3: "NOTE", 5: value, 11: status})


def build_msh(type_code, sent="20240305120000+0000", extra_fields=""):
    return f"MSH|^~\\&|EMR|GENERAL|CHARTSTREAM|LAB|{sent}||{type_code}|C42|P|2.5.1{extra_fields}"


def build_mdm(event="T02", *lines, id="D1", parent="", sent="20240305120000+0000", extra_fields="", txa=()):
    document = {1: "1", 2: "PN^Progress note", 4: "20240305090000+0000", 12: id, 13: parent, **dict(txa)}
    segments = [
        build_msh(f"MDM^{event}", sent, extra_fields),
        "PID|1||P7^^^GENERAL^MR",
        build_segment("TXA", document),
        *lines,
    ]
    return "\r".join(segments) + "\r"


def build_oru(*segments, sent="20240305120000+0000"):
    return "\r".join([build_msh("ORU^R01", sent), "PID|1||P7", *segments]) + "\r"


def build_obr(number, status="F"):
    return build_segment("OBR", {1: "1", 3: number, 4: "71020^Chest film", 25: status})


def build_attachment(content, media_type="text/plain"):
    return {"contentType": media_type, "data": encode_base64(content)}


def build_document_reference(*attachments, **elements):
    content = [{"attachment": item} for item in attachments]
    defaults = {"resourceType": "DocumentReference", "id": "d1", "status": "current", "content": content}
    return defaults | {"subject": {"reference": "Patient/p7"}} | elements


def build_cda(body, header=""):
    return (
        '<ClinicalDocument xmlns="urn:hl7-org:v3"><id root="1.2" extension="c2"/>'
        f'<effectiveTime value="20240305120000+0000"/>{header}'
        f"<component>{body}</component></ClinicalDocument>"
    )


def build_cda_section(title, narrative, loinc="10164-2", inner=""):
    return (
        f'<component><section><code code="{loinc}" codeSystem="2.16.840.1.113883.6.1"/><title>{title}</title>'
        f"<text>{narrative}</text>{inner}</section></component>"
    )


def build_structured_cda(*sections, header=""):
    return build_cda(f"<structuredBody>{''.join(sections)}</structuredBody>", header)
