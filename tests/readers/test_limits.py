"""Limits on element counts and on the total work of one message."""

import gzip
import zlib

import pytest

from chartstream.readers import budget, dispatch
from chartstream.readers.base import ParseError
from chartstream.readers.decoding import inflate_bytes
from chartstream.records.notes import MAX_MESSAGE_BYTES
from tests.readers.samples import build_cda_section, build_structured_cda, read_message, read_one

# Name, to (prefix, repeated unit, a phrase of the error).
DENSE_INPUTS = {
    "HTML": ("<html>", "<br>", "tags and attributes"),
    "CDA": ("<ClinicalDocument>", "<a/>", "tags and attributes"),
    "RTF": ("{\\rtf1 ", "{}", "control words"),
    "JSON": ('{"a": [', "{},", "values"),
    "CSV": ("id,text\n", "a,", "too many cells"),
}


@pytest.mark.parametrize("name", DENSE_INPUTS)
def test_too_many_elements_are_rejected(name):
    prefix, unit, phrase = DENSE_INPUTS[name]
    assert phrase in read_message(prefix + unit * 1_100_000)[0].detail


def test_element_with_many_attributes_is_read():
    # At this size, quadratic time would take minutes.
    attributes = " ".join(f'a{index}="b"' for index in range(200_000))
    assert read_one(f"<html><p {attributes}>Cough.").text == "Cough."
    narrative = f"<content {attributes}>Cough.</content>"
    assert read_one(build_structured_cda(build_cda_section("", narrative))).text == "Cough."


def test_records_per_message_are_limited(monkeypatch):
    monkeypatch.setattr(dispatch, "MAX_RECORDS_PER_MESSAGE", 2)
    *notes, failure = read_message('{"text": "a"}\n' * 3)
    assert (len(notes), failure.reason) == (2, "too_large")


def test_decompression_is_limited():
    content = bytes(MAX_MESSAGE_BYTES + 1)
    assert "after decompression" in read_one(gzip.compress(content, 1)).detail
    with pytest.raises(ParseError, match="after decompression"):
        inflate_bytes(zlib.compress(content, 1))


def test_budget_applies_only_to_the_recorded_message():
    limit, _ = budget.Resource.MARKUP_TOKENS.value
    with budget.record_usage({}):
        budget.charge_budget(budget.Resource.MARKUP_TOKENS, limit)
        assert read_one("<html>Cough.").text == "Cough."
        with pytest.raises(ParseError, match="total limit"):
            budget.charge_budget(budget.Resource.MARKUP_TOKENS, 1)
