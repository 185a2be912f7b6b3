import textwrap

import hl7
import pytest
from hypothesis import given
from hypothesis import strategies as st

from chartstream.readers.base import IgnoredMessage
from tests.readers.samples import (
    build_mdm,
    build_msh,
    build_obr,
    build_obx,
    build_oru,
    encode_base64,
    read_located_outcomes,
    read_message,
    read_one,
    read_outcomes,
)

PDF = build_obx(f"^application^pdf^Base64^{encode_base64('%PDF-1.4')}", "ED")
LONG = "No acute disease. " * 12
ENCODED = encode_base64(LONG)

TEXTS = {
    "lines and repeats": (
        [build_obx("a~  b"), build_obx(""), build_obx('""'), build_obx("c", "FT")],
        "a\n  b\n\n\nc",
    ),
    "delimiters": ([build_obx(r"a\F\b\S\c\T\d\R\e\E\f")], "a|b^c&d~e\\f"),
    "unescaped once": ([build_obx(r"\E\.br\E\ ")], "\\.br\\ "),
    "bare delimiters": ([build_obx("A&O 10^3")], "A&O 10^3"),
    "formatting": ([build_obx(r"\H\HPI\N\\.br\a\.sp2\b\.in+4\c")], "HPI\na\n\nbc"),
    "hex": ([build_obx(r"a\X0D0A\caf\XC3\\XA9\ 37\XB0\C")], "a\r\ncafé 37°C"),
    "unclosed escape": ([build_obx(r"left\right \.br\next \F")], "left\\right \nnext \\F"),
    "bare line break": ([build_obx("a\n\nb")], "a\n\nb"),
    "continued": (["OBX|1|TX|NOTE||pneu", "ADD|monia"], "pneumonia"),
    "deleted line": ([build_obx("a"), build_obx("wrong", status="D"), build_obx("5.1", "NM")], "a"),
    "wrapped base64": (
        [build_obx("^text^plain^Base64^" + "\r\n".join(textwrap.wrap(ENCODED, 76)), "ED")],
        LONG,
    ),
    "base64 in parts": (
        [build_obx(f"^text^plain^Base64^{part}", "ED") for part in textwrap.wrap(ENCODED, 50)],
        LONG,
    ),
    "hex attachment": ([build_obx("^TEXT^^Hex^436F756768", "ED")], "Cough"),
    "escaped RTF": ([build_obx(r"{\E\rtf1\E\ansi No \E\b fever}")], "No fever"),
    "text with its PDF": ([build_obx("No fracture."), PDF], "No fracture."),
}


@pytest.mark.parametrize("name", TEXTS)
def test_observation_text_extraction(name):
    segments, text = TEXTS[name]
    assert read_message(build_mdm("T02", *segments))[0].text == text


@given(st.text(st.characters(min_codepoint=16, max_codepoint=126) | st.sampled_from("|^~\\&"), min_size=1))
def test_python_hl7_escapes_round_trip(text):
    escaped = hl7.parse(build_mdm()).escape(f"a{text}z")
    assert read_one(build_mdm("T02", build_obx(escaped))).text == f"a{text}z"


def test_mdm_metadata_is_parsed():
    note = read_one(build_mdm("T02", build_obx("x"), id="^^U9"))
    assert (note.id, note.source, note.doc_type, note.patient_id) == (
        "U9",
        "EMR@GENERAL",
        "Progress note",
        "P7",
    )
    assert note.time.isoformat() == "2024-03-05T09:00:00+00:00"


def test_delimiters_and_charset_come_from_header():
    message = build_mdm("T02", build_obx(r"café\F\~b"), extra_fields="||||||8859/1").translate(
        str.maketrans("|^~\\", "!@$%")
    )
    assert read_one(message.encode("latin-1")).text == "café!\nb"


def test_declared_charset_overrides_encoding_option():
    declared = build_mdm("T02", build_obx("café"), extra_fields="||||||UNICODE UTF-8").encode()
    content = declared + build_mdm("T02", build_obx("café")).encode("cp1252")
    assert [note.text for note in read_outcomes(content, "a.hl7", encoding="cp1252")] == ["café", "café"]


def test_undecodable_bytes_outside_note_are_ignored():
    assert read_one(build_mdm("T02", build_obx("café")).encode("latin-1")).reason == "bad_encoding"
    assert read_one(build_mdm("T02", build_obx("x"), "ZZZ|José").encode("latin-1")).text == "x"


@pytest.mark.parametrize("line_end", ["\r", "\n", "\r\n"], ids=repr)
def test_batch_continues_after_invalid_and_ignored_messages(line_end):
    messages = [build_mdm("T02", PDF), build_msh("ADT^A01") + "\r", build_mdm("T02", "OBX|1|TX|NOTE||Cough.")]
    batch = "\ufeffFHS|^~\\&\rBHS|^~\\&|A\r" + "".join(messages) + "BTS|3\rFTS\r"
    (line, failure), (_, skipped), (_, note) = read_located_outcomes(
        batch.replace("\r", line_end), "batch.dat"
    )
    assert (line, failure.reason, type(skipped), note.text) == (
        3,
        "unsupported_format",
        IgnoredMessage,
        "Cough.",
    )


def test_mllp_capture_is_read():
    frames = "".join(f"\x0b{build_mdm('T02', f'OBX|1|TX|NOTE||{text}').strip()}\x1c\r" for text in "ab")
    assert [note.text for note in read_outcomes(frames, "capture")] == ["a", "b"]


def test_oru_yields_one_note_per_patient_and_order():
    message = build_oru(
        build_obr("R1"),
        build_obx("a"),
        build_obr("R1"),
        "NTE|1||b",
        build_obr("R2"),
        build_obx("5", "NM"),
        "PID|2||P8",
        build_obr("R3"),
        build_obx("c"),
    )
    assert [(note.id, note.patient_id, note.text) for note in read_message(message)] == [
        ("R1", "P7", "a\nb"),
        ("R3", "P8", "c"),
    ]


@pytest.mark.parametrize(
    ("segments", "reason"),
    [
        ([PDF], "unsupported_format"),
        ([build_obx("See attached report."), PDF], "unsupported_format"),
        ([PDF, "NTE|1||Signed."], "unsupported_format"),
        ([build_obx("report.pdf^^AP", "RP")], "url_only"),
        ([build_obx("^text^plain^Base64^#!", "ED")], "malformed"),
    ],
    ids=["PDF", "pointer to a PDF", "comment on a PDF", "reference", "bad base64"],
)
def test_unreadable_report_is_rejected(segments, reason):
    assert read_one(build_oru(build_obr("R1"), *segments)).reason == reason
