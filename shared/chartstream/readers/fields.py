"""Conversion of named fields (a JSON object, a dict or a table row) to a note."""

import math
from collections.abc import Mapping
from datetime import date, datetime
from numbers import Number
from uuid import UUID

import msgspec

from chartstream.readers.base import DEFAULT_OPTIONS, ParseError, ReadOptions
from chartstream.readers.content import RTF_START, ExtractedText
from chartstream.readers.dates import get_possible_orders, parse_time
from chartstream.readers.parsed_note import ParsedNote
from chartstream.readers.rtf import extract_rtf_text
from chartstream.readers.statuses import parse_status
from chartstream.records.notes import Note, ParseFailure, Span
from chartstream.records.revisions import IngestMetadata

type Record = tuple[int, dict[str, object] | ParseFailure]
"""A line or row number, with the record's fields or its parse failure."""

TIME_FIELDS = ("time", "edit_time")

# Null timestamps as written by MySQL, .NET and pandas.
_NULL_TIMES = ("0000-00-00", "0001-01-01", "NaT")


def parse_note_fields(
    fields: Mapping[str, object], metadata: IngestMetadata, options: ReadOptions = DEFAULT_OPTIONS
) -> Note | ParseFailure:
    """Convert `fields` to one note or a failure. No retraction is generated for `replaces`."""
    try:
        return build_parsed_note(fields, options).build_note(metadata)
    except ParseError as error:
        return error.failure


def build_parsed_note(fields: Mapping[str, object], options: ReadOptions) -> ParsedNote:
    raw_text = fields.get("text")
    if not isinstance(raw_text, str | None):
        raise ParseError("bad_field", "`text` must be a string")
    text = raw_text or ""
    try:
        entities = _parse_spans(fields.get("entities"), text) if text else None
    except ParseError:
        if options.given_entities:
            raise
        entities = None
    replaces = _get_scalar(fields, "replaces")
    status = parse_status(_get_scalar(fields, "status"))
    return ParsedNote(
        id=_get_scalar(fields, "id"),
        extract_text=lambda: ExtractedText(
            extract_rtf_text(text) if RTF_START.match(text) and not entities else text
        ),
        source=_get_scalar(fields, "source"),
        doc_type=_get_scalar(fields, "doc_type"),
        patient_id=_get_scalar(fields, "patient_id"),
        time=_parse_time_field(fields, "time", options),
        edit_time=_parse_time_field(fields, "edit_time", options),
        revision_type=status.revision_type,
        document_status=status.document_status,
        warnings=status.warnings,
        replaces=(replaces,) if replaces else (),
        entities=entities,
    )


def _get_scalar(fields: Mapping[str, object], key: str) -> str | None:
    value = fields.get(key)
    # pandas stores a nullable integer column as floats, with NaN for null.
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return None
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, bool) or not isinstance(value, str | Number | date | UUID):
        raise ParseError("bad_field", f"`{key}` must be a string or a number")
    return str(value).strip() or None


def _parse_time_field(fields: Mapping[str, object], key: str, options: ReadOptions) -> datetime | None:
    time_string = _get_scalar(fields, key)
    if time_string is None or time_string.startswith(_NULL_TIMES):
        return None
    if time := parse_time(time_string, options.date_order, options.zone):
        return time
    if options.date_order is None and len(get_possible_orders(time_string)) > 1:
        raise ParseError(
            "ambiguous_date",
            f"the date in `{key}` is ambiguous, and no other row determines the order. "
            "Write it as year-month-day, or set --date-order day-first or month-first",
        )
    raise ParseError("bad_field", f"`{key}` is not a date. Write it as 2024-01-31 or 2024-01-31T14:30Z")


def _parse_spans(entities: object, text: str) -> tuple[Span, ...] | None:
    if entities is None or entities == "":
        return None
    try:
        # In a table cell, entities are a JSON string.
        decoded = msgspec.json.decode(entities) if isinstance(entities, str) else entities
        members = msgspec.convert(decoded, list[dict[str, object]])
        spans = tuple(map(parse_span_fields, members))
    except msgspec.DecodeError, UnicodeError, RecursionError:
        raise ParseError(
            "bad_field", "`entities` must be a list of objects with start, end and label"
        ) from None
    for number, (span, member) in enumerate(zip(spans, members, strict=True), 1):
        if not 0 <= span.start < span.end <= len(text):
            raise ParseError("bad_field", f"entity {number} is empty or has offsets outside `text`")
        if member.get("text") not in (None, text[span.start : span.end]):
            raise ParseError("bad_field", f"the `text` of entity {number} does not match its offsets")
    return spans


def parse_span_fields(entity: dict[str, object]) -> Span:
    """Convert `entity` to a `Span`, with its extra scalar keys as attributes.

    Raises:
        msgspec.ValidationError: If `start`, `end` or `label` is missing or has the wrong type.
    """
    nested = entity.get("attributes")
    attributes = {
        name: str(value).lower() if isinstance(value, bool) else str(value).strip()
        for name, value in (entity | (nested if isinstance(nested, dict) else {})).items()
        if name not in ("start", "end", "label", "text") and isinstance(value, str | int | float)
    }
    # A site's own `modifiers` key may hold a word or a list of words.
    modifiers = entity.get("modifiers")
    is_span_list = isinstance(modifiers, list) and all(isinstance(each, dict) for each in modifiers)
    fields = {"attributes": attributes, "modifiers": modifiers if is_span_list else None}
    return msgspec.convert(entity | fields, Span, strict=False)
