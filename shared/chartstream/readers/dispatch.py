"""Entry points that read files, Kafka records and listener payloads in any supported format."""

import io
import re
from collections.abc import Callable, Iterable, Iterator

import msgspec

from chartstream.readers import decoding
from chartstream.readers.base import (
    BAD_ENCODING,
    DEFAULT_OPTIONS,
    TOO_LARGE,
    LocatedOutcome,
    Outcome,
    ParseError,
    ReadOptions,
    catch_parse_errors,
    limit_total_text,
)
from chartstream.readers.budget import Usage, limit_message_resources, track_usage
from chartstream.readers.extractors import detect_markup
from chartstream.readers.hl7.parser import HL7_START
from chartstream.readers.json import has_too_many_values
from chartstream.readers.json_records import convert_to_fields, read_record
from chartstream.readers.record_readers import JSON_START, PARQUET_START, InputStream, select_reader
from chartstream.records.notes import MAX_MESSAGE_BYTES, ParseFailure
from chartstream.records.revisions import IngestMetadata

MAX_FAILURES_PER_MESSAGE = 10_000
MAX_RECORDS_PER_MESSAGE = 100_000

# The schema registry wire format starts with a zero byte and a four-byte schema id.
_REGISTRY_HEADER = re.compile(rb"\0\0[\0-\xff]{3}|\0[\0-\xff]{4}(?=\s*[{\[])")


def read_payload(
    payload: bytes, metadata: IngestMetadata, options: ReadOptions = DEFAULT_OPTIONS
) -> Iterator[Outcome]:
    """Yield the outcomes of one message, in order. Invalid input yields a `ParseFailure` and never raises.

    Each failure reason is yielded once, because each dead letter contains the whole message.
    """
    return _collect_outcomes(_read_message(payload, metadata, options))


def read_json_object(
    record: dict[str, str], metadata: IngestMetadata, options: ReadOptions = DEFAULT_OPTIONS
) -> Iterator[Outcome]:
    """Yield the outcomes that `read_payload` yields for the JSON encoding of `record`, without parsing it."""
    return _collect_outcomes(read_record(convert_to_fields(record, options), metadata, options))


def read_file(
    file: io.BufferedReader,
    name: str,
    create_metadata: Callable[[], IngestMetadata],
    options: ReadOptions = DEFAULT_OPTIONS,
) -> Iterator[LocatedOutcome]:
    """Lazily yield each outcome with its line or row number. Invalid input yields a `ParseFailure`.

    Args:
        file: The input, optionally gzipped.
        name: Supplies the suffix for format detection, and the id if the file is a single note.
        create_metadata: Called once per record.
        options: Settings that the input does not declare.
    """
    usage: Usage = {}

    def start_record() -> IngestMetadata:
        usage.clear()
        return create_metadata()

    return track_usage(_read_stream(file, re.sub(r"(?i)\.gz$", "", name), start_record, options), usage)


def is_structured_payload(payload: bytes) -> bool:
    """Return whether `payload` is JSON, HL7 v2 or CDA, which carry their own note fields."""
    prefix = payload[: decoding.BUFFER_BYTES].decode("utf-8-sig", "replace")
    return bool(JSON_START.match(prefix) or HL7_START.match(prefix) or detect_markup(prefix) == "cda")


def _collect_outcomes(outcomes: Iterable[Outcome]) -> Iterator[Outcome]:
    with limit_message_resources():
        return iter(list(_apply_message_limits(outcomes)))


def _apply_message_limits(outcomes: Iterable[Outcome]) -> Iterator[Outcome]:
    reasons: set[str] = set()
    failure_count = 0
    for record_count, outcome in enumerate(catch_parse_errors(limit_total_text(outcomes))):
        if record_count == MAX_RECORDS_PER_MESSAGE:
            yield ParseFailure(
                "too_large", f"reading stopped at the limit of {record_count:,} records per message"
            )
            return
        if not isinstance(outcome, ParseFailure):
            yield outcome
            continue
        if outcome.reason not in reasons:
            yield outcome
        reasons.add(outcome.reason)
        failure_count += 1
        if failure_count == MAX_FAILURES_PER_MESSAGE:
            yield ParseFailure(
                "too_large", f"reading stopped at the limit of {failure_count:,} invalid records per message"
            )
            return


def _read_message(payload: bytes, metadata: IngestMetadata, options: ReadOptions) -> Iterator[Outcome]:
    if len(payload) > MAX_MESSAGE_BYTES:
        raise ParseError("too_large", TOO_LARGE)
    payload = _strip_registry_header(decoding.decompress_bytes(payload))
    # Parquet's internal compression would bypass MAX_MESSAGE_BYTES.
    if payload.startswith(PARQUET_START):
        raise ParseError("unsupported_format", "Parquet is accepted only from files. Use `chartstream send`")
    # Fast path: almost every message is a single JSON object.
    if payload.startswith(b"{") and not has_too_many_values(payload):
        try:
            record = msgspec.json.decode(payload)
        except msgspec.DecodeError, UnicodeError:
            pass
        else:
            yield from read_record(convert_to_fields(record, options), metadata, options)
            return
    is_empty = True
    for _, outcome in _read_stream(decoding.open_bytes(payload), None, lambda: metadata, options):
        is_empty = False
        yield outcome
    if is_empty:
        raise ParseError("no_text", "the message contains no note")


def _strip_registry_header(payload: bytes) -> bytes:
    if not _REGISTRY_HEADER.match(payload):
        return payload
    if not payload[5:].lstrip().startswith((b"{", b"[")):
        raise ParseError("unsupported_format", "the payload is binary, such as Avro or Protobuf. Send JSON")
    return payload[5:]


def _read_stream(
    file: io.BufferedReader,
    name: str | None,
    create_metadata: Callable[[], IngestMetadata],
    options: ReadOptions,
) -> Iterator[LocatedOutcome]:
    try:
        stream = InputStream(decoding.open_decompressed(file), name, create_metadata, options)
        yield from select_reader(stream).read_stream(stream)
    except ParseError as error:
        yield None, error.failure
    except UnicodeError:
        yield None, ParseFailure("bad_encoding", BAD_ENCODING)
