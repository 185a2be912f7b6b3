"""The data behind the metrics, the terminal table and the dashboard. Every collection is bounded."""

from datetime import datetime

from msgspec import Struct

from chartstream.coverage.calibration import Calibration
from chartstream.records.concept_counts import YieldRow
from chartstream.records.monitoring import DriftEvent
from chartstream.records.notes import PartitionOffset


class Traffic(Struct, frozen=True, kw_only=True):
    """A note count, its mean coverage score and its covered fraction. Both are None without scored notes.

    The estimates are means weighted by entity count plus 1, and are None if no note has an estimate.
    """

    notes: int
    coverage: float | None
    covered_share: float | None
    estimated_f1: float | None = None
    estimated_precision: float | None = None
    estimated_recall: float | None = None


class Group(Traffic, frozen=True, kw_only=True):
    """The statistics of a source, a document type or a cluster.

    `notes` is cumulative. `share` (of all traffic) and the means are weighted by exponential time decay.
    """

    name: str
    share: float
    annotated_notes: int
    annotated_entities: int
    last_seen: datetime | None
    drifting: bool


class ClusterRow(Group, frozen=True, kw_only=True):
    """The statistics of a cluster.

    `x` and `y` are map coordinates from 0 to 1, with similar clusters close together. `born` is the creation
    time, or None for one of the bundle's clusters.
    """

    id: int
    terms: tuple[str, ...]
    too_few_entities: bool
    born: datetime | None
    x: float
    y: float


class SourceInCluster(Struct, frozen=True):
    source: str
    cluster: int
    notes: int


class Period(Traffic, frozen=True, kw_only=True):
    """A timeline interval of at most one hour. `first_note` counts from the monitor's start.

    `estimate_weight` is the weight of its estimates in a mean over several periods.
    """

    start: datetime
    first_note: int
    estimate_weight: float = 0


class QueuedNote(Struct, frozen=True, kw_only=True):
    """A note to annotate.

    `place` is its partition and offset in `notes`. `position` is its 1-based index in the monitor's input.
    """

    place: PartitionOffset | None
    position: int
    source: str
    doc_type: str | None
    time: datetime
    cluster: int
    coverage: float
    words: int
    entities: int
    reason: str
    estimated_f1: float | None = None


class Overview(Struct, frozen=True, kw_only=True):
    """The monitor's statistics at `time`.

    Attributes:
        today: The last 24 hours.
        clusters: By descending uncovered traffic.
        sources: By descending traffic, as is `doc_types`.
        timeline: Oldest first, as is `events`.
        events_raised: The number of events since the monitor's start, by kind.
        not_counted: The number of observations that were not new notes, by reason.
        copies: The number of near-duplicates, which are counted but excluded from shares and drift.
        queue: By descending priority.
        calibration: The bundle's calibration, with the target F1 that is in effect.
    """

    model: str
    snapshot: int
    time: datetime
    total: Traffic
    today: Traffic
    annotated_notes: int
    clusters: tuple[ClusterRow, ...]
    sources: tuple[Group, ...]
    doc_types: tuple[Group, ...]
    source_by_cluster: tuple[SourceInCluster, ...]
    timeline: tuple[Period, ...]
    events: tuple[DriftEvent, ...]
    events_raised: dict[str, int]
    not_counted: dict[str, int]
    copies: int = 0
    yields: tuple[YieldRow, ...]
    queue: tuple[QueuedNote, ...]
    calibration: Calibration | None = None
