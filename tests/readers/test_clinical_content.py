"""Sections, coded values and attachment limits in HL7 v2 and FHIR."""

import gzip
import json

import pytest

from chartstream.readers.budget import Resource
from chartstream.records.notes import Note
from tests.readers.samples import (
    build_attachment,
    build_document_reference,
    build_mdm,
    build_obr,
    build_obx,
    build_oru,
    encode_base64,
    read_message,
    read_one,
    read_outcomes,
)

# The (type, OBX-3, value) of each observation, the text, and the declared headings.
NARRATIVES = {
    "one label is the study": ([("TX", "71020^Chest", "a"), ("TX", "71020^Chest", "b")], "a\nb", []),
    "line labels": ([("TX", "1^Line 1", "a"), ("TX", "2^Line 2", "b")], "a\nb", []),
    "one section": ([("TX", "10157-6^Family history^LN", "a")], "Family history\na", ["Family history"]),
    "suffixes": (
        [("TX", "71020&GDT", "a"), ("TX", "", "b"), ("TX", "71020&IMP", "IMPRESSION: c")],
        "Description\na\nb\n\nIMPRESSION: c",
        ["Description", "Impression"],
    ),
    "headings inside the text": (
        [("TX", "^History", "a~Family history: b"), ("TX", "^Plan", "c")],
        "History:\na\nFamily history: b\n\nPlan:\nc",
        [],
    ),
    "coded results": (
        [("CWE", "1^Margins", "2^Negative"), ("NM", "3^Size", "5"), ("TX", "", "a")],
        "a\n\nObservation\tResult\nMargins\tNegative",
        [],
    ),
    "coded diagnosis alone": ([("CE", "1^Diagnosis", "2^Gout")], "Diagnosis\nGout", ["Diagnosis"]),
    "one word with no encoding": ([("ED", "", "^^^^Negative")], "Negative", []),
}


@pytest.mark.parametrize("name", NARRATIVES)
def test_observations_are_assembled(name):
    observations, text, headings = NARRATIVES[name]
    segments = (f"OBX|1|{type_code}|{label}||{value}" for type_code, label, value in observations)
    note = read_one(build_oru(build_obr("R1"), *segments))
    assert (note.text, [section.heading for section in note.sections or ()]) == (text, headings)


def build_rtf_mdm(pieces):
    return build_mdm("T02", *(build_obx(piece.replace("\\", "\\E\\"), "FT") for piece in pieces))


def test_rtf_cut_at_any_offset_is_reassembled():
    rtf = r"{\rtf1\ansi\fs20 No fever\par Caf\'e9\line\b Pneumonia\b0  seen.}"
    for offset in range(1, len(rtf)):
        assert read_one(build_rtf_mdm([rtf[:offset], rtf[offset:]])).text == "No fever\nCafé\nPneumonia seen."


def test_rtf_line_break_ends_a_control_word():
    assert read_one(build_rtf_mdm([r"{\rtf1 a\par", r"cough\par", "2 days}"])).text == "a\ncough\n2 days"


# It inflates to 1 MB and yields a short text, so only the limit on inflated bytes can stop it.
PADDED = gzip.compress(b"{\\rtf1 a{\\pict " + b"0" * 2**20 + b"}}")
DOCUMENT = build_document_reference(build_attachment(PADDED))
BINARY = {"resourceType": "Binary", "id": "b", **build_attachment(gzip.decompress(PADDED))}
REFERENCES = [build_document_reference({"url": "Binary/b"})] * 50
OVERSIZED_MESSAGES = {
    "Bundle": {"resourceType": "Bundle", "entry": [{"resource": DOCUMENT}] * 50},
    "NDJSON": f"{json.dumps(DOCUMENT)}\n" * 50,
    "one document": build_document_reference(*[build_attachment(PADDED)] * 50),
    "one Binary": {"resourceType": "Bundle", "entry": [{"resource": item} for item in (BINARY, *REFERENCES)]},
    "ORU": build_oru(
        *(
            segment
            for number in range(50)
            for segment in (build_obr(f"R{number}"), build_obx(f"^^^Base64^{encode_base64(PADDED)}", "ED"))
        )
    ),
}


@pytest.fixture
def small_budget(monkeypatch):
    monkeypatch.setattr(Resource.INFLATED_BYTES, "_value_", (3 * 2**20, "decompressed bytes"))


@pytest.mark.parametrize("name", OVERSIZED_MESSAGES)
@pytest.mark.usefixtures("small_budget")
def test_attachments_of_one_message_share_a_limit(name):
    *outcomes, failure = read_message(OVERSIZED_MESSAGES[name])
    assert sum(isinstance(item, Note) for item in outcomes) <= 2
    assert failure.reason == "too_large"


@pytest.mark.usefixtures("small_budget")
def test_each_deferred_document_of_a_file_has_its_own_limit():
    outcomes = read_outcomes("\n".join(map(json.dumps, [*REFERENCES[:5], BINARY])), "a.ndjson")
    assert [type(item) for item in outcomes[1:]] == [Note] * 5
