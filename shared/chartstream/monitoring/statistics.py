"""Traffic and coverage by cluster, source and document type."""

import zlib
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta

from msgspec import Struct, field

from chartstream.monitoring.accuracy import AccuracySums
from chartstream.records.concept_counts import NO_VALUE
from chartstream.records.monitoring import Observation
from chartstream.records.results import Coverage

OTHER_GROUP = "(other)"
MAX_SOURCES = 64
MAX_DOC_TYPES = 200
HALF_LIFE = timedelta(hours=12)
_DECAY_INTERVAL = timedelta(minutes=10)
_MIN_ERROR_RATE = 0.01
_MAX_PENDING_NAMES = 1000
_EVICTION_CHECK_INTERVAL = 20


class GroupStatistics(Struct, array_like=True):
    """A cumulative `note_count`, and weighted sums that decay with `HALF_LIFE`.

    Snapshots store the fields by position.
    """

    note_count: int = 0
    traffic: float = 0.0
    scored_weight: float = 0.0
    score_sum: float = 0.0
    covered_weight: float = 0.0
    last_seen: datetime | None = None
    accuracy: AccuracySums = AccuracySums()

    @property
    def coverage(self) -> float | None:
        return self.score_sum / self.scored_weight if self.scored_weight else None

    @property
    def covered_share(self) -> float | None:
        return self.covered_weight / self.scored_weight if self.scored_weight else None

    @property
    def error_rate(self) -> float:
        """One minus the estimated F1, or minus the coverage score if no note has an estimate."""
        return 1 - self.accuracy.compute_estimates().get("estimated_f1", self.coverage or 0)

    def count_note(self, observation: Observation) -> None:
        self.note_count += 1
        # A backfill must not make an inactive source appear active.
        if not observation.backfill and (self.last_seen is None or observation.time > self.last_seen):
            self.last_seen = observation.time

    def update_weighted_statistics(self, coverage: Coverage, accuracy: AccuracySums, traffic: int) -> None:
        self.traffic += traffic
        self.accuracy += accuracy
        self.scored_weight += 1
        self.score_sum += coverage.score
        self.covered_weight += coverage.covered

    def merge_from(self, other: GroupStatistics) -> None:
        self.note_count += other.note_count
        self.traffic += other.traffic
        self.accuracy += other.accuracy
        self.scored_weight += other.scored_weight
        self.score_sum += other.score_sum
        self.covered_weight += other.covered_weight

    def apply_decay(self, factor: float) -> None:
        self.traffic *= factor
        self.apply_score_decay(factor)

    def apply_score_decay(self, factor: float) -> None:
        self.accuracy = self.accuracy.scale_by(factor)
        self.scored_weight *= factor
        self.score_sum *= factor
        self.covered_weight *= factor


class BoundedGroupStatistics(Struct, rename={"pending_counts": "waiting"}):
    """Statistics for up to `limit` names. All other names share the row `OTHER_GROUP`.

    At the limit, a name with enough traffic evicts the row with the least, which is merged into
    `OTHER_GROUP`.
    """

    limit: int
    rows: dict[str, GroupStatistics] = field(default_factory=dict)
    pending_counts: dict[int, int] = field(default_factory=dict)

    def get_group_name(self, name: str) -> str:
        return name if name in self.rows else OTHER_GROUP

    def get_statistics(self, name: str) -> GroupStatistics:
        return self.rows.get(name) or self.rows.setdefault(OTHER_GROUP, GroupStatistics())

    def try_add_group(self, name: str) -> bool:
        """Create a row for `name` if there is capacity or it can evict one. Return whether it was created."""
        if name in self.rows or (len(self.rows) >= self.limit and not self._try_evict_for(name)):
            return False
        self.rows[name] = GroupStatistics()
        return True

    def _try_evict_for(self, name: str) -> bool:
        if len(self.pending_counts) >= _MAX_PENDING_NAMES:
            self.pending_counts = {
                key: note_count // 2 for key, note_count in self.pending_counts.items() if note_count > 1
            }
        key = zlib.crc32(name.encode())
        note_count = self.pending_counts[key] = self.pending_counts.get(key, 0) + 1
        if note_count % _EVICTION_CHECK_INTERVAL:
            return False
        least_active = min(
            (row for row in self.rows if row != OTHER_GROUP), key=lambda row: self.rows[row].traffic
        )
        if note_count < 2 * self.rows[least_active].traffic:
            return False
        self.rows.setdefault(OTHER_GROUP, GroupStatistics()).merge_from(self.rows.pop(least_active))
        del self.pending_counts[key]
        return True


class TrafficStatistics(
    Struct, rename={"source_counts_by_cluster": "sources_of_cluster", "last_decay_time": "faded"}
):
    """Statistics for the whole stream, and by cluster, source and document type."""

    total: GroupStatistics = field(default_factory=GroupStatistics)
    clusters: dict[int, GroupStatistics] = field(default_factory=dict)
    sources: BoundedGroupStatistics = field(default_factory=lambda: BoundedGroupStatistics(MAX_SOURCES))
    doc_types: BoundedGroupStatistics = field(default_factory=lambda: BoundedGroupStatistics(MAX_DOC_TYPES))
    source_counts_by_cluster: dict[int, dict[str, int]] = field(default_factory=dict)
    last_decay_time: datetime | None = None

    def __iter__(self) -> Iterator[GroupStatistics]:
        yield self.total
        for rows in (self.clusters, self.sources.rows, self.doc_types.rows):
            yield from rows.values()

    def count_note(self, observation: Observation, cluster: int | None) -> str:
        """Count a note, and return the group name of its document type."""
        doc_type = observation.doc_type or NO_VALUE
        self.doc_types.try_add_group(doc_type)
        if self.sources.try_add_group(observation.source):
            self._merge_evicted_sources()
        for group in self._get_groups(observation, cluster):
            group.count_note(observation)
        if cluster is not None:
            sources = self.source_counts_by_cluster.setdefault(cluster, {})
            source = self.sources.get_group_name(observation.source)
            sources[source] = sources.get(source, 0) + 1
        return self.doc_types.get_group_name(doc_type)

    def update_weighted_statistics(
        self, observation: Observation, cluster: int | None, coverage: Coverage, *, is_duplicate: bool = False
    ) -> None:
        """Apply decay up to the observation's time, then add `coverage` to each of its groups.

        A near-duplicate adds no traffic. It is scored like any note, so that means agree with the results.
        """
        self._decay_until(observation.time)
        accuracy = AccuracySums.from_observation(observation)
        for group in self._get_groups(observation, cluster):
            group.update_weighted_statistics(coverage, accuracy, traffic=0 if is_duplicate else 1)

    def compute_share(self, group: GroupStatistics) -> float:
        return group.traffic / self.total.traffic if self.total.traffic else 0.0

    def compute_cluster_shares(self) -> dict[int, float]:
        """Return each cluster's fraction of the traffic, excluding retired clusters so that they sum to 1."""
        traffic = sum(group.traffic for group in self.clusters.values()) or 1
        return {cluster: group.traffic / traffic for cluster, group in self.clusters.items()}

    def compute_error_shares(self) -> dict[int, float]:
        """Return each cluster's fraction of the traffic times its error rate."""
        return {
            cluster: share * max(self.clusters[cluster].error_rate, _MIN_ERROR_RATE)
            for cluster, share in self.compute_cluster_shares().items()
        }

    def prune_clusters(self, cluster_ids: Iterable[int]) -> None:
        """Discard the statistics of clusters that are not in `cluster_ids`."""
        for cluster in self.clusters.keys() - cluster_ids:
            del self.clusters[cluster]
            self.source_counts_by_cluster.pop(cluster, None)

    def _get_groups(self, observation: Observation, cluster: int | None) -> list[GroupStatistics]:
        source = self.sources.get_statistics(observation.source)
        rows = [self.total, source, self.doc_types.get_statistics(observation.doc_type or NO_VALUE)]
        return rows if cluster is None else [*rows, self.clusters.setdefault(cluster, GroupStatistics())]

    def _decay_until(self, time: datetime) -> None:
        if self.last_decay_time is None:
            self.last_decay_time = time
        elif time - self.last_decay_time >= _DECAY_INTERVAL:
            factor = 0.5 ** ((time - self.last_decay_time) / HALF_LIFE)
            self.last_decay_time = time
            for group in self:
                group.apply_decay(factor)

    def _merge_evicted_sources(self) -> None:
        for sources in self.source_counts_by_cluster.values():
            for source in sources.keys() - self.sources.rows.keys():
                sources[OTHER_GROUP] = sources.get(OTHER_GROUP, 0) + sources.pop(source)
