import gzip
import json
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from chartstream.readers.base import ReadOptions
from chartstream.readers.decoding import open_bytes
from chartstream.readers.dispatch import read_file, read_payload
from chartstream.readers.envelope import encode_note_envelope
from chartstream.records.notes import MAX_MESSAGE_BYTES, MAX_TEXT_CHARACTERS, Span
from chartstream.records.revisions import IngestMetadata, MonotonicClock
from tests.readers.samples import (
    build_cda_section,
    build_structured_cda,
    read_located_outcomes,
    read_message,
    read_one,
    read_outcomes,
)

NOTES = [{"id": "a", "text": "Café.\r\nNo fever."}, {"id": "b", "text": " Cough. "}]
LINES = "".join(json.dumps(note, ensure_ascii=False) + "\n" for note in NOTES)

SERIALIZATIONS = {
    "lines": LINES,
    "BOM": "\ufeff" + LINES,
    "UTF-16": LINES.encode("utf-16"),
    "CRLF and blank lines": LINES.replace("\n", "\r\n \r\n"),
    "CR": LINES.replace("\n", "\r"),
    "array": json.dumps(NOTES),
    "indented array": json.dumps(NOTES, indent=2),
    "indented objects": "\n".join(json.dumps(note, indent=2) for note in NOTES),
    "letter case": LINES.replace('"id"', '"ID"').replace('"text"', '"Text"'),
    "gzip": gzip.compress(LINES.encode()),
}

INVALID_RECORDS = {
    "not JSON": ("SECRET", "malformed"),
    "truncated": ('{"id": "SECRET", "text": "SECRET', "malformed"),
    "not an object": ('["SECRET", 2]', "malformed"),
    "no text": ('{"id": "SECRET", "body": "SECRET"}', "no_text"),
    "blank text": ('{"id": "SECRET", "text": " "}', "no_text"),
    "text of another type": ('{"text": ["SECRET"]}', "bad_field"),
    "id of another type": ('{"id": {"SECRET": 1}, "text": "x"}', "bad_field"),
    "not a date": ('{"text": "x", "time": "SECRET"}', "bad_field"),
    "lone surrogate": ('{"text": "SECRET\\ud800"}', "bad_encoding"),
    "deep": ('{"a":' * 100_000, "too_deep"),
    "long number": ('{"id": ' + "9" * 5000 + "}", "malformed"),
    "long text": (json.dumps({"text": "x" * (MAX_TEXT_CHARACTERS + 1)}), "too_large"),
    "long line": (json.dumps({"text": "x", "padding": "x" * (MAX_MESSAGE_BYTES + 70_000)}), "too_large"),
}


@pytest.mark.parametrize("name", SERIALIZATIONS)
def test_serializations_are_equivalent_in_file_pipe_and_message(name):
    content = SERIALIZATIONS[name]
    for notes in (read_outcomes(content, "notes.jsonl"), read_outcomes(content, ""), read_message(content)):
        assert [{"id": note.id, "text": note.text} for note in notes] == NOTES


@pytest.mark.parametrize("name", INVALID_RECORDS)
def test_invalid_record_is_reported_without_content_and_skipped(name):
    record, reason = INVALID_RECORDS[name]
    assert read_one(record).reason == reason
    (line, failure), *rest = read_located_outcomes(f"{record}\n{LINES}", "notes.jsonl")
    assert (line, failure.reason) == (1, reason)
    assert "SECRET" not in failure.detail
    assert [(line, note.id) for line, note in rest] == [(2, "a"), (3, "b")]


def test_invalid_indented_array_member_is_one_failure():
    text = json.dumps([{"id": "x", "text": "OOPS", "more": {"text": "inner"}}, *NOTES], indent=2)
    failure, *notes = read_outcomes(text.replace('"OOPS"', "OOPS"), "notes.json")
    assert (failure.reason, [note.id for note in notes]) == ("malformed", ["a", "b"])


@pytest.mark.parametrize(
    "content", [json.dumps(NOTES)[:-1], gzip.compress(LINES.encode())[:-4]], ids=["array", "gzip"]
)
def test_truncated_file_is_reported(content):
    assert "truncated" in read_outcomes(content, "notes.json")[-1].detail


@pytest.mark.slow
@given(st.lists(st.text(min_size=1).filter(str.strip), min_size=1), st.sampled_from([None, 0, 2]))
def test_text_is_preserved(texts, indent):
    content = json.dumps([{"text": text} for text in texts], indent=indent, ensure_ascii=False)
    assert [note.text for note in read_outcomes(content, "notes.json")] == texts


@pytest.mark.slow
def test_single_line_array_uses_bounded_memory():
    file = open_bytes(json.dumps([{"id": n, "text": "word " * 400} for n in range(3000)]).encode())
    tracemalloc.start()
    count = sum(1 for _ in read_file(file, "notes.json", MonotonicClock().create_metadata))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert count == 3000
    assert peak < 1_000_000


@pytest.mark.slow
def test_gzip_bomb_is_rejected():
    bomb = gzip.compress(b"x" * (1 << 20)) * 2000
    assert read_one(bomb).reason == "too_large"
    assert "decompresses" in read_outcomes(bomb, "notes.jsonl.gz")[-1].detail


@pytest.mark.parametrize(
    "wrap",
    [lambda note: b"\0\0\0\1\x0a" + json.dumps(note).encode(), lambda note: {"schema": {}, "payload": note}],
    ids=["schema registry", "Kafka Connect"],
)
def test_wrapped_json_is_unwrapped(wrap):
    assert read_one(wrap(NOTES[0])).text == NOTES[0]["text"]


def test_avro_is_identified_in_error():
    assert "Avro" in read_one(b"\0\0\0\0\7\x0cnote").detail


def test_numeric_ids_are_accepted_and_unknown_keys_ignored():
    note = read_one(
        {"id": 17, "patient_id": 5.0, "text": "x", "revision": 9, "version": 1, "date": [], "type": 3}
    )
    assert (note.id, note.patient_id, note.revision) == ("17", "5", 1_750_000_000_000_000)


def test_entities_keep_attributes_and_are_validated_only_if_given():
    entity = {"start": 0, "end": 5, "label": "symptom", "negation": "negated", "attributes": {"sure": True}}
    spans = read_one({"text": "fever", "entities": [entity]}).entities
    assert spans == (Span(0, 5, "symptom", {"negation": "negated", "sure": "true"}),)
    for invalid_entities in (
        "none",
        [1],
        [entity | {"end": 6}],
        [entity | {"text": "cough"}],
        [{"start": 0}],
    ):
        line = json.dumps({"text": "fever", "entities": invalid_entities})
        assert read_one(line).entities is None
        assert read_outcomes(line, "notes.jsonl", given_entities=True)[0].reason == "bad_field"


def test_envelope_round_trips():
    header = (
        '<relatedDocument typeCode="RPLC"><parentDocument><id root="1"/></parentDocument></relatedDocument>'
    )
    for note in read_message(build_structured_cda(build_cda_section("HPI", "Café."), header=header)):
        sent = replace(note, backfill=True)
        options = ReadOptions(encoding="cp1252", text_column="body")
        assert list(read_payload(encode_note_envelope(sent), IngestMetadata(1, "elsewhere"), options)) == [
            sent
        ]


def test_message_failures_are_deduplicated_and_limited():
    assert [item.reason for item in read_message('{"a": 1}\n' * 20_000)] == ["no_text", "too_large"]
