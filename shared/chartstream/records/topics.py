"""The records of the internal topics. Each carries all that later stages need, so nothing is joined."""

from typing import Annotated

import msgspec

from chartstream.records.base import FrozenStruct, VersionedRecord
from chartstream.records.features import Domain, NoteFeatures
from chartstream.records.monitoring import Snapshot
from chartstream.records.notes import Note, PartitionOffset, Section
from chartstream.records.results import Cluster, Coverage

EXPIRED = "expired"
LOG_TRUNCATED = "log_truncated"

BundleHash = Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{64}$")]


class Features(VersionedRecord, frozen=True, kw_only=True, rename={"partition_offset": "place"}):
    """A featurized note. Every later stage uses `bundle`. A retracted or skipped note has no profile.

    `place` is the note's partition and offset in `notes`. Tokens are omitted, since tokenizing again is
    faster than decoding them.
    """

    note: Note
    bundle: BundleHash
    partition_offset: PartitionOffset | None = None
    sections: tuple[Section, ...] | None = None
    profile: NoteFeatures | None = None


class Assignment(VersionedRecord, frozen=True):
    features: Features
    cluster: Cluster | None = None
    coverage: Coverage | None = None
    domain: Domain | None = None


class DeadLetter(VersionedRecord, frozen=True, kw_only=True, rename={"partition_offset": "place"}):
    """A record that a service could not handle, with all that a replay needs.

    `topic` is without the prefix, and `received` is the first ingest time, in microseconds since 1970. The
    source, key and value are left out when they are too large to publish again.

    The reasons `expired` and `log_truncated` report a gap in the topic, and have no value. For `expired`,
    `record_count` is the number of offsets that were deleted unread, starting at `place`.
    """

    reason: str
    detail: str
    service: str
    topic: str
    partition_offset: PartitionOffset
    received: int
    source: str | None = None
    key: bytes | None = None
    value: bytes | None = None
    record_count: int | None = None

    def __repr__(self) -> str:
        return f"<DeadLetter {self.reason} at {self.topic} {self.partition_offset}>"


class Replay(VersionedRecord, frozen=True):
    """For each reason, the first offset of `dead-letters` that has not been replayed.

    It is a record, since Kafka forgets an idle consumer group's offsets before the dead letters expire.
    """

    until: dict[str, int]


class Checkpoint(Snapshot, frozen=True):
    """A snapshot as `clusters` holds it, with the first offset of `observations` that it has not counted."""

    next_offset: int


class ModelDeployment(VersionedRecord, frozen=True, kw_only=True):
    """The bundle that serves, already in the store under its hash.

    One that is not `promoted` only tells `promote` what the services were started with.
    `earlier` holds the bundles to roll back to, the latest last.
    """

    bundle: BundleHash
    model: str
    store: str
    promoted: bool
    earlier: tuple[BundleHash, ...] = ()


class ServiceHealth(FrozenStruct, frozen=True):
    """The state of a service, according to the broker.

    Attributes:
        lag: The number of uncommitted input records, or None while the broker is unreachable.
        dead_letters: The number of its dead letters that have not been replayed.
        expired_records: The number of input records that retention deleted before it read them.
    """

    service: str
    ready: bool
    workers: int
    lag: int | None
    dead_letters: int | None = None
    expired_records: int | None = None
