"""The input and output records of a batch handler, and their Kafka headers."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import msgspec
from aiokafka import ConsumerRecord

from chartstream.kafka.topics import Topic
from chartstream.records.base import VersionedRecord
from chartstream.records.notes import ParseFailure, PartitionOffset
from chartstream.records.revisions import IngestMetadata

SOURCE_HEADER = "source"
RECEIVED_HEADER = "chartstream-received"

_CREATE_TIME = 0


class BadRecordError(Exception):
    """A record cannot be processed. It becomes a dead letter, and processing continues."""

    def __init__(self, reason: str, detail: str) -> None:
        self.failure = ParseFailure(reason, detail)


@dataclass(frozen=True, slots=True, repr=False)
class Message:
    """A consumed Kafka record."""

    partition_offset: PartitionOffset
    key: bytes | None
    value: bytes
    metadata: IngestMetadata
    timestamp_ms: int | None = None

    @classmethod
    def from_record(cls, record: ConsumerRecord) -> Self:
        metadata = parse_ingest_metadata(record.headers, record.timestamp)
        if record.timestamp_type == _CREATE_TIME and RECEIVED_HEADER not in dict(record.headers):
            metadata = replace(metadata, is_producer_time=True)
        partition_offset = PartitionOffset(record.partition, record.offset)
        return cls(partition_offset, record.key, record.value or b"", metadata, record.timestamp)

    def decode[T](self, record_type: type[T]) -> T:
        """Decode the JSON value as `record_type`, or raise `BadRecordError`."""
        try:
            return msgspec.json.decode(self.value, type=record_type)
        except msgspec.DecodeError, UnicodeDecodeError, RecursionError:
            # msgspec's error message can quote note text.
            detail = f"value is not a supported version of {record_type.__name__}"
            raise BadRecordError("bad_record", detail) from None

    def decode_or_none[T](self, record_type: type[T]) -> T | None:
        with suppress(BadRecordError):
            return self.decode(record_type)
        return None


class Outgoing(NamedTuple):
    """A record to publish."""

    topic: Topic
    key: bytes | None
    record: VersionedRecord


def parse_ingest_metadata(headers: Iterable[tuple[str, bytes | None]], timestamp_ms: int) -> IngestMetadata:
    """Parse the ingest time and source from `headers`. The time defaults to `timestamp_ms`.

    The result depends only on the record, so reprocessing gives each note the same revision.
    """
    values = {name: value for name, value in headers if value}
    ingest_time, source = values.get(RECEIVED_HEADER, b""), values.get(SOURCE_HEADER)
    microseconds = (
        int(ingest_time) if ingest_time.isdigit() and len(ingest_time) <= 16 else timestamp_ms * 1000
    )
    return IngestMetadata(microseconds, source.decode(errors="replace") if source else None)


def build_headers(metadata: IngestMetadata) -> list[tuple[str, bytes]]:
    source = [(SOURCE_HEADER, metadata.source.encode())] if metadata.source else []
    return [(RECEIVED_HEADER, b"%d" % metadata.microseconds), *source]
