"""The monitor's state, and its serialization in snapshots.

The state is stored as MessagePack maps keyed by attribute name, so renaming an attribute of any nested struct
requires a `rename=` entry for its stored key. The fields of `array_like` structs must keep their order.
"""

import zlib

import msgspec
from msgspec import Struct, field

from chartstream.clustering.centroids import Centroids
from chartstream.core.errors import ChartstreamError
from chartstream.monitoring.annotation_queue import AnnotationQueue
from chartstream.monitoring.cluster_lifecycle import ClusterLifecycle
from chartstream.monitoring.deduplication import Deduplicator
from chartstream.monitoring.drift_events import DriftTracker
from chartstream.monitoring.statistics import TrafficStatistics
from chartstream.monitoring.timeline import Timeline
from chartstream.monitoring.window import Window
from chartstream.records.concept_counts import YieldStatistics
from chartstream.records.monitoring import PackedCentroids, Snapshot


class SnapshotError(ChartstreamError):
    """A snapshot cannot be decoded, or fails its checksum."""


class MonitorState(
    Struct,
    rename={
        "space_checksum": "space",
        "space_first_snapshot": "space_since",
        "snapshot_number": "snapshot",
        "duplicate_count": "copies",
        "observation_count": "observations",
        "deduplicator": "ledger",
        "statistics": "tallies",
    },
):
    """All of the monitor's state except the centroids.

    `space_checksum` identifies the feature space, and `space_first_snapshot` is the first snapshot that uses
    it.
    """

    model: str
    space_checksum: int
    lifecycle: ClusterLifecycle
    space_first_snapshot: int = 0
    snapshot_number: int = 0
    duplicate_count: int = 0
    observation_count: int = 0
    not_counted: dict[str, int] = field(default_factory=dict)
    deduplicator: Deduplicator = field(default_factory=Deduplicator)
    statistics: TrafficStatistics = field(default_factory=TrafficStatistics)
    timeline: Timeline = field(default_factory=Timeline)
    yields: YieldStatistics = field(default_factory=YieldStatistics)
    window: Window = field(default_factory=Window)
    queue: AnnotationQueue = field(default_factory=AnnotationQueue)
    drift: DriftTracker = field(default_factory=DriftTracker)


def encode_snapshot(state: MonitorState, centroids: Centroids) -> Snapshot:
    """Serialize `state` as compressed MessagePack, with a checksum of `centroids`."""
    packed = centroids.to_record()
    encoded_state = zlib.compress(msgspec.msgpack.encode((_compute_checksum(packed), state)), level=1)
    return Snapshot(state.snapshot_number, state.model, packed, encoded_state)


def decode_snapshot(snapshot: Snapshot) -> tuple[MonitorState, Centroids]:
    """Deserialize a snapshot.

    Raises:
        SnapshotError: If the state cannot be decoded, or the centroids do not match its checksum.
    """
    try:
        checksum, state = msgspec.msgpack.decode(
            zlib.decompress(snapshot.state), type=tuple[int, MonitorState]
        )
    except zlib.error, msgspec.DecodeError:
        raise SnapshotError(f"snapshot {snapshot.number} is corrupt: `state` cannot be decoded") from None
    if checksum != _compute_checksum(snapshot.centroids):
        raise SnapshotError(f"snapshot {snapshot.number} is corrupt: `centroids` fails its checksum")
    return state, Centroids.from_record(snapshot.centroids)


def _compute_checksum(centroids: PackedCentroids) -> int:
    return zlib.crc32(msgspec.msgpack.encode(centroids))
