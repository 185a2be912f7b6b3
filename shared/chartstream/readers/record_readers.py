"""The `RecordReader` table, which detects the format of a file or message and splits it into notes."""

import io
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import PurePath
from typing import Protocol

from chartstream.readers import decoding
from chartstream.readers.base import BAD_ENCODING, LocatedOutcome, ParseError, ReadOptions, catch_parse_errors
from chartstream.readers.content import Content, ExtractedText
from chartstream.readers.csv import find_header, iter_csv_records
from chartstream.readers.documents import is_workbook, read_workbook
from chartstream.readers.extractors import (
    detect_markup,
    extract_decoded_text,
    extract_text,
    find_binary_format,
)
from chartstream.readers.hl7.parser import HL7_START
from chartstream.readers.hl7.reader import read_hl7
from chartstream.readers.json import iter_json_values
from chartstream.readers.json_records import convert_to_fields, read_records
from chartstream.readers.parsed_note import ParsedNote
from chartstream.readers.tables import iter_workbook_records
from chartstream.records.notes import MAX_MESSAGE_BYTES
from chartstream.records.revisions import IngestMetadata

PARQUET_START = b"PAR1"
JSON_START = re.compile(r'[\s\[]*\{\s*["}]')

_MAX_WORKBOOK_FILE_BYTES = 6 * MAX_MESSAGE_BYTES
_JSON_LINE = re.compile(r'^\{\s*"', re.MULTILINE)
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".psv")


class InputStream:
    """A decompressed file or message, with a peeked prefix for format detection.

    Attributes:
        name: The file name; empty for standard input, and None for a message.
        create_metadata: Called once per record.
        prefix: The leading bytes, which are not consumed from `file`.
        prefix_text: `prefix`, decoded with replacement characters.
    """

    def __init__(
        self,
        file: io.BufferedReader,
        name: str | None,
        create_metadata: Callable[[], IngestMetadata],
        options: ReadOptions,
    ) -> None:
        self.file = file
        self.name = name
        self.create_metadata = create_metadata
        self.options = options
        self.suffix = PurePath(name or "").suffix.lower()
        self.prefix = file.peek(decoding.BUFFER_BYTES)
        self.encoding = decoding.detect_encoding(self.prefix, options.encoding)
        self.prefix_text = self.prefix.decode(self.encoding, "replace")

    def open_text(self, newline: str | None, encoding: str | None = None) -> io.TextIOWrapper:
        return io.TextIOWrapper(self.file, encoding or self.encoding, "surrogateescape", newline)


class RecordReader(Protocol):
    """Reads one input format. Register implementations in `RECORD_READERS`."""

    def matches_stream(self, stream: InputStream) -> bool:
        """Return whether `stream` is in this format, without consuming it."""

    def read_stream(self, stream: InputStream) -> Iterable[LocatedOutcome]:
        """Yield each outcome with its line or row number. Raise `ParseError` if reading cannot continue."""


class ParquetReader:
    def matches_stream(self, stream: InputStream) -> bool:
        return stream.prefix.startswith(PARQUET_START) and stream.name is not None

    def read_stream(self, stream: InputStream) -> Iterable[LocatedOutcome]:
        # Deferred, because pyarrow is slow to import.
        from chartstream.readers.parquet import iter_parquet_records

        records = iter_parquet_records(stream.file, stream.options)
        return read_records(records, stream.create_metadata, stream.options)


class BinaryDocumentReader:
    """Reads a stream with a binary signature: a workbook as a table of notes, and any other as one note."""

    def matches_stream(self, stream: InputStream) -> bool:
        return find_binary_format(Content(prefix=stream.prefix)) is not None

    def read_stream(self, stream: InputStream) -> Iterable[LocatedOutcome]:
        data = decoding.read_whole(stream.file)
        if is_workbook(data):
            sheets = read_workbook(
                data, MAX_MESSAGE_BYTES if stream.name is None else _MAX_WORKBOOK_FILE_BYTES
            )
            return read_records(
                iter_workbook_records(sheets, stream.options), stream.create_metadata, stream.options
            )
        content = Content(prefix=stream.prefix, read_bytes=lambda: data)
        return _read_document(_build_document_note(stream, partial(extract_text, content)), stream)


class UndeclaredEncodingReader:
    """Rejects UTF-16 or UTF-32 that has no byte-order mark and does not match `ReadOptions.encoding`."""

    def matches_stream(self, stream: InputStream) -> bool:
        return decoding.has_excess_nuls(stream.prefix_text)

    def read_stream(self, stream: InputStream) -> Iterable[LocatedOutcome]:
        raise ParseError("bad_encoding", BAD_ENCODING)


class Hl7Reader:
    def matches_stream(self, stream: InputStream) -> bool:
        return stream.suffix == ".hl7" or HL7_START.match(stream.prefix_text) is not None

    def read_stream(self, stream: InputStream) -> Iterable[LocatedOutcome]:
        # Each message may declare its own charset, unless the whole file is UTF-16 or UTF-32.
        encoding = stream.encoding if b"\0" in stream.prefix[:4] else "utf-8"
        return read_hl7(stream.open_text("", encoding), stream.create_metadata, stream.options)


class JsonReader:
    """Reads JSON notes, note envelopes and FHIR resources."""

    def matches_stream(self, stream: InputStream) -> bool:
        return bool(
            stream.suffix in _JSON_SUFFIXES
            or JSON_START.match(stream.prefix_text)
            or (not stream.name and _JSON_LINE.search(stream.prefix_text))
        )

    def read_stream(self, stream: InputStream) -> Iterable[LocatedOutcome]:
        values = iter_json_values(stream.open_text(None))
        records = ((line, convert_to_fields(value, stream.options)) for line, value in values)
        return read_records(records, stream.create_metadata, stream.options)


class CsvReader:
    def matches_stream(self, stream: InputStream) -> bool:
        if stream.suffix in _TABLE_SUFFIXES:
            return True
        if detect_markup(stream.prefix_text):
            return False
        # Look for a header: Excel saves Unicode tables as .txt, and a pipe has no suffix.
        columns = find_header(stream.prefix_text.splitlines()[:5], stream.options).columns
        return "text" in columns and ("id" in columns or stream.options.text_column is not None)

    def read_stream(self, stream: InputStream) -> Iterable[LocatedOutcome]:
        records = iter_csv_records(stream.open_text(""), stream.options)
        return read_records(records, stream.create_metadata, stream.options)


class TextDocumentReader:
    """Reads CDA, HTML, RTF or plain text as one note. Plain text is accepted only from files."""

    def matches_stream(self, stream: InputStream) -> bool:
        return stream.name is not None or detect_markup(stream.prefix_text) is not None

    def read_stream(self, stream: InputStream) -> Iterable[LocatedOutcome]:
        text = decoding.decode_document(decoding.read_whole(stream.file), stream.options.encoding)
        if detect_markup(text) == "cda":
            from chartstream.readers.cda import parse_cda

            parsed_note = parse_cda(text, stream.options.zone)
        else:
            parsed_note = _build_document_note(stream, partial(extract_decoded_text, text, stream.suffix))
        return _read_document(parsed_note, stream)


# The first match is used.
RECORD_READERS: tuple[RecordReader, ...] = (
    ParquetReader(),
    BinaryDocumentReader(),
    UndeclaredEncodingReader(),
    Hl7Reader(),
    JsonReader(),
    CsvReader(),
    TextDocumentReader(),
)


def select_reader(stream: InputStream) -> RecordReader:
    """Return the first reader that matches `stream`, or raise `ParseError`."""
    for reader in RECORD_READERS:
        if reader.matches_stream(stream):
            return reader
    raise ParseError("malformed", "the message is not valid JSON, HL7 v2, CDA or CSV")


def _build_document_note(stream: InputStream, extract: Callable[[], ExtractedText]) -> ParsedNote:
    return ParsedNote(id=re.sub(r"(?i)\.txt$", "", stream.name or ""), extract_text=extract)


def _read_document(parsed_note: ParsedNote, stream: InputStream) -> Iterator[LocatedOutcome]:
    for outcome in catch_parse_errors(parsed_note.iter_notes(stream.create_metadata())):
        yield None, outcome
