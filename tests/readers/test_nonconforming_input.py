"""Input from real senders that deviates from its standard."""

import json
import time
from datetime import UTC, datetime

import pytest

from chartstream.core.errors import ChartstreamError
from chartstream.readers.base import ReadOptions
from tests.readers.samples import (
    build_attachment,
    build_cda_section,
    build_document_reference,
    build_mdm,
    build_obx,
    build_structured_cda,
    encode_base64,
    read_one,
    read_outcomes,
)

PDF = encode_base64("%PDF-1.4\n")

NAIVE_TIME_INPUTS = {
    "a.jsonl": '{"id": "a", "text": "x", "time": "2024-03-05 12:00"}',
    "a.hl7": build_mdm("T02", build_obx("x"), sent="20240305120000"),
    "a.xml": build_structured_cda(build_cda_section("HPI", "x")).replace("+0000", ""),
}


@pytest.fixture
def tokyo_system_zone(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "JST-9")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize("name", NAIVE_TIME_INPUTS)
@pytest.mark.usefixtures("tokyo_system_zone")
def test_naive_time_uses_option_not_system_zone(name):
    for options, hour in [({}, 12), ({"time_zone": "America/Chicago"}, 18)]:
        (note,) = read_outcomes(NAIVE_TIME_INPUTS[name], name, **options)
        assert note.revision == datetime(2024, 3, 5, hour, tzinfo=UTC).timestamp() * 10**6


@pytest.mark.parametrize("name", ["Mars/Olympus", "America", "../etc", ""])
def test_unknown_zone_is_rejected(name):
    with pytest.raises(ChartstreamError, match="not a time zone"):
        ReadOptions(time_zone=name)


@pytest.mark.parametrize("time_string", ["0000-00-00 00:00:00", "0001-01-01T00:00:00", "NaT"])
def test_null_time_placeholder_is_none(time_string):
    assert read_one({"text": "x", "time": time_string}).time is None


ENCAPSULATED = {
    "split across repeats": ["^text^plain^Base64^ZmV2~ZXI="],
    "labelled only on its first segment": ["^text^plain^Base64^ZmV2", "ZXI="],
    "source component omitted": ["text^plain^Base64^ZmV2ZXI="],
    "a trailing separator": ["^text^plain^Base64^ZmV2ZXI=^"],
}


@pytest.mark.parametrize("name", ENCAPSULATED)
def test_hl7_attachment_is_reassembled(name):
    assert (
        read_one(build_mdm("T02", *(build_obx(value, "ED") for value in ENCAPSULATED[name]))).text == "fever"
    )


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16"])
def test_hl7_attachment_falls_back_to_message_charset(encoding):
    value = f"^text^plain^Base64^{encode_base64('Náusea'.encode(encoding))}"
    assert read_one(build_mdm("T02", build_obx(value, "ED"), extra_fields="||||||8859/1")).text == "Náusea"


def test_hl7_structure_is_accepted_as_message_type():
    assert read_one(build_mdm("T11").replace("MDM^T11", "MDM_T11")).status == "retracted"


EMBEDDED_PDFS = {
    "as text": {"id": "a", "text": "%PDF-1.4\n1 0 obj"},
    "as base64 text": {"id": "a", "text": PDF},
    "in a text observation": build_mdm("T02", build_obx(f"^application^pdf^Base64^{PDF}")),
    "under a title": build_mdm(
        "T02", build_obx("Final report"), build_obx(f"^application^pdf^Base64^{PDF}", "ED")
    ),
}


@pytest.mark.parametrize("name", EMBEDDED_PDFS)
def test_embedded_pdf_is_rejected(name):
    assert "a PDF" in read_one(EMBEDDED_PDFS[name]).detail


def test_fhir_null_elements_are_treated_as_absent():
    resource = build_document_reference(
        build_attachment("Cough.") | {"contentType": None}, date=None, subject=None
    )
    assert (
        read_one({"resourceType": "Bundle", "entry": [{"resource": resource, "request": None}]}).text
        == "Cough."
    )
    assert read_one(resource | {"content": [None]}).reason == "malformed"


def test_html_separates_superscripts_and_omits_unselected_options():
    html = "<p>Fever<sup>1</sup>, K<sup>+</sup>. <select><option>rash<option selected>cough</select>"
    assert (
        read_one(build_document_reference(build_attachment(html, "text/html"))).text == "Fever^1, K+. cough"
    )


def test_empty_array_and_dos_eof_are_accepted():
    assert read_outcomes("[ ]", "a.json") == []
    assert len(read_outcomes(json.dumps({"text": "x"}) + "\r\n\x1a", "a.jsonl")) == 1
