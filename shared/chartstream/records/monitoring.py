"""What the monitor reads and writes. None of it holds note text, a note id or a patient id."""

import hashlib
from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta

from chartstream.records.base import VersionedRecord
from chartstream.records.concept_counts import ConceptCount
from chartstream.records.notes import PartitionOffset, RawRecordPosition, Status
from chartstream.records.results import Cluster, Coverage

MAX_NAME_BYTES = 64
# As many as a JSON number holds exactly in any language.
_HASH_BYTES = 6

DriftKind = Literal["coverage_fall", "mix_shift", "new_cluster"]


class Observation(VersionedRecord, frozen=True, kw_only=True, rename={"partition_offset": "place"}):
    """One revision of a note, cut down to what the monitor counts.

    `key` is a hash of the source and note id. `origin` is the note's place in `notes.raw`, and `place` its
    place in `notes`. `patient_group` is one of a few thousand, which many patients share. A note that was
    retracted or skipped has none of the fields from `cluster` on.
    """

    key: int
    revision: int
    status: Status
    source: str
    doc_type: str | None = None
    model: str
    time: Annotated[datetime, Meta(tz=True)]
    origin: RawRecordPosition | None = None
    partition_offset: PartitionOffset | None = None
    backfill: bool = False
    patient_group: int | None = None
    cluster: Cluster | None = None
    coverage: Coverage | None = None
    vector: bytes = b""
    sketch: bytes = b""
    terms: tuple[str, ...] = ()
    words: int = 0
    concepts: tuple[ConceptCount, ...] = ()

    @property
    def entity_count(self) -> int:
        return sum(concept.count for concept in self.concepts)


class PackedCentroids(VersionedRecord, frozen=True):
    """`Centroids` as they are stored. `vectors` holds one row of float32 for each id."""

    ids: tuple[int, ...]
    vectors: bytes
    weights: tuple[float, ...]
    terms: tuple[tuple[str, ...], ...]


class SnapshotHead(VersionedRecord, frozen=True):
    """All that a clusterer needs. Decoding a snapshot as this type skips the monitor's own state."""

    number: int
    model: str
    centroids: PackedCentroids


class Snapshot(SnapshotHead, frozen=True):
    """The newest clusters, and in `state` all else that a monitor needs to carry on where this one was."""

    state: bytes


class DriftEvent(VersionedRecord, frozen=True, kw_only=True):
    """A change in the stream. `summary` says it in a sentence.

    `source` is the source whose own traffic changed, or None for the stream as a whole; `sources` are those
    that caused the change. For a fall in coverage, `before` and `after` are means per note of `metric`, which
    is the coverage score if absent. Otherwise they are the cluster's share of the notes before and from
    `since_note`. `note` and `since_note` count notes from the monitor's start.
    """

    kind: DriftKind
    summary: str
    model: str
    time: datetime
    note: int
    since: datetime
    since_note: int
    source: str | None
    cluster: int | None
    before: float
    after: float
    sources: tuple[str, ...]
    terms: tuple[str, ...]
    metric: Literal["estimated_f1"] | None = None


def truncate_name(name: str) -> str:
    """A long name is cut and ends in a hash of the whole, so that two which start alike stay apart."""
    spelling = name.encode()
    if len(spelling) <= MAX_NAME_BYTES:
        return name
    ending = f"~{hash_bytes(spelling) % 16**6:06x}"
    return spelling[: MAX_NAME_BYTES - len(ending)].decode(errors="ignore") + ending


def hash_bytes(value: bytes) -> int:
    return int.from_bytes(hashlib.blake2b(value, digest_size=_HASH_BYTES).digest())
