"""Conversion of JSON objects and table rows, which may be note fields, envelopes or FHIR resources."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from chartstream.readers.base import LocatedOutcome, Outcome, ReadOptions, catch_parse_errors
from chartstream.readers.columns import map_json_keys
from chartstream.readers.connect import decode_logical_types
from chartstream.readers.date_order import infer_date_order
from chartstream.readers.envelope import ENVELOPE_KEY, decode_note_envelope
from chartstream.readers.fhir.reader import FhirReader
from chartstream.readers.fields import Record, build_parsed_note
from chartstream.records.notes import ParseFailure
from chartstream.records.revisions import IngestMetadata


def read_records(
    records: Iterable[Record], create_metadata: Callable[[], IngestMetadata], options: ReadOptions
) -> Iterator[LocatedOutcome]:
    fhir_reader = FhirReader()
    for (line, fields), order in infer_date_order(records, options.date_order):
        if order != options.date_order:
            options = replace(options, date_order=order)
        metadata = create_metadata()
        outcomes = (
            fhir_reader.read_resource(fields, metadata, line)
            if isinstance(fields, dict) and _is_resource(fields)
            else read_record(fields, metadata, options)
        )
        yield from ((line, outcome) for outcome in catch_parse_errors(outcomes))
    yield from fhir_reader.finish_input(create_metadata)


def convert_to_fields(value: object, options: ReadOptions) -> dict[str, object] | ParseFailure:
    if not isinstance(value, dict):
        return (
            value
            if isinstance(value, ParseFailure)
            else ParseFailure("malformed", "the record is not a JSON object")
        )
    # Kafka Connect's JSON converter wraps each record with its schema.
    if value.keys() == {"schema", "payload"}:
        return convert_to_fields(decode_logical_types(value["schema"], value["payload"]), options)
    return value if ENVELOPE_KEY in value or "resourceType" in value else map_json_keys(value, options)


def read_record(
    fields: dict[str, object] | ParseFailure, metadata: IngestMetadata, options: ReadOptions
) -> Iterator[Outcome]:
    if isinstance(fields, ParseFailure):
        yield fields
    elif ENVELOPE_KEY in fields:
        yield decode_note_envelope(fields[ENVELOPE_KEY])
    elif _is_resource(fields):
        fhir_reader = FhirReader()
        yield from fhir_reader.read_resource(fields, metadata)
        yield from (outcome for _, outcome in fhir_reader.finish_input(lambda: metadata))
    else:
        yield from build_parsed_note(fields, options).iter_notes(metadata)


def _is_resource(fields: dict[str, object]) -> bool:
    return "resourceType" in fields and not isinstance(fields.get("text"), str)
