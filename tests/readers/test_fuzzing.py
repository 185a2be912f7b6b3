"""Fuzz tests: a corrupted message raises no exception and yields only publishable notes."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chartstream.readers.envelope import encode_note_envelope
from chartstream.readers.hl7.ack import AckStatus, build_ack, parse_headers
from chartstream.records.notes import Note
from tests.readers.samples import (
    build_attachment,
    build_cda_section,
    build_document_reference,
    build_mdm,
    build_obr,
    build_obx,
    build_oru,
    build_structured_cda,
    encode_base64,
    read_message,
    read_outcomes,
)

VALID_MESSAGES = {
    "JSON": json.dumps(
        [{"id": 1, "text": "a", "time": "5 Mar 2024 10:00 EST", "replaces": "0"}] * 2, indent=1
    ),
    "CSV": 'id;text;date\r\n1;"a\n""b""";01/02/2024\r\n2;c;13/02/2024 10:00\r\n',
    "MDM": build_mdm(
        "T10",
        build_obx(r"a\X41\\.sp2\~b"),
        build_obx(f"^text^html^Base64^{encode_base64('<p>c')}", "ED"),
        parent="D0",
    ),
    "ORU": build_oru(build_obr("R1"), build_obx("a"), "NTE|1||b"),
    "FHIR": json.dumps(
        build_document_reference(build_attachment("a", "text/plain; charset=utf-8"), date="2024-03-05")
    ),
    "CDA": '<?xml version="1.0" encoding="UTF-8"?>'
    + build_structured_cda(build_cda_section("HPI", "<item>a<br/></item>")),
    "HTML": "<html><table><tr><td>a<!-- b --><td><pre>c</pre></table>",
    "RTF": r"{\rtf1\ansicpg1252{\fonttbl{\f0\fcharset128 A;}}\f0\'82\'a0\uc1\u233?{\pict\bin1 x}a}",
}

fragments = st.binary(max_size=4) | st.text('{}[]<>"\\|^~&,;:\r\n\0 -019', max_size=4).map(str.encode)
edits = st.lists(st.tuples(st.integers(0, 600), st.integers(0, 8), fragments), min_size=1, max_size=4)


@pytest.mark.parametrize("name", VALID_MESSAGES)
@given(edits)
@pytest.mark.slow
def test_corrupted_input_raises_no_exception(name, edits):
    content = VALID_MESSAGES[name].encode()
    for position, length, fragment in edits:
        position %= len(content)
        content = content[:position] + fragment + content[position + length :]
    assert read_message(content)
    for note in read_message(content) + read_outcomes(content, "note"):
        if isinstance(note, Note):
            assert read_message(encode_note_envelope(note)) == [note]
    for header in parse_headers(content):
        assert build_ack(header, AckStatus.STORED, "")[:3] in (b"MSH", b"")
