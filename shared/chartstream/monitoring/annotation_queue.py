"""Rank notes by annotation priority. The queue stores note offsets, never note text."""

import heapq
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from itertools import islice
from typing import NamedTuple

from msgspec import Struct, field

from chartstream.clustering.centroids import Centroids
from chartstream.features.minhash import SketchSet
from chartstream.monitoring.window import resolve_clusters
from chartstream.records.notes import PartitionOffset
from chartstream.sampling.priority import compute_priority

MAX_QUEUE_SIZE = 200
# Candidates are ranked and pruned only at this size, which amortizes the cost of ranking.
_PRUNE_THRESHOLD = 360
_KEY_BITS = 48


class QueueCandidate(Struct, frozen=True, array_like=True, kw_only=True):
    """A note that may be selected for annotation. Snapshots store the fields by position."""

    key: int
    revision: int
    partition_offset: PartitionOffset | None
    position: int
    time: datetime
    source: str
    doc_type: str | None
    coverage: float
    word_count: int
    entity_count: int
    vector: bytes
    sketch: bytes
    estimated_f1: float | None = None
    cluster: int | None = None
    patient_group: int | None = None

    @property
    def patient_key(self) -> int:
        """`key`, extended so that two patients' notes with the same id differ."""
        return self.key if self.patient_group is None else self.key | (self.patient_group + 1) << _KEY_BITS

    def get_priority(self, share: float = 1, selected_count: int = 0) -> float:
        f1 = self.coverage if self.estimated_f1 is None else self.estimated_f1
        return compute_priority(share, f1, self.entity_count, self.word_count, selected_count)


class RankedCandidate(NamedTuple):
    """A selected candidate. `cluster_rank` counts the higher-ranked selections from the same cluster."""

    note: QueueCandidate
    cluster: int
    cluster_rank: int


class AnnotationQueue(Struct, rename={"candidates": "held"}):
    """A bounded set of annotation candidates, by `patient_key`."""

    candidates: dict[int, QueueCandidate] = field(default_factory=dict)

    @property
    def needs_pruning(self) -> bool:
        return len(self.candidates) >= _PRUNE_THRESHOLD

    def add_candidate(self, note: QueueCandidate) -> None:
        """Add `note`, unless a higher revision of it is queued."""
        if self.candidates.get(note.patient_key, note).revision <= note.revision:
            self.candidates[note.patient_key] = note

    def remove_candidates(self, key: int, up_to_revision: int, patient_group: int | None) -> None:
        """Remove the candidates with `key`, except higher revisions and those of another patient."""
        for note in [note for note in self.candidates.values() if note.key == key]:
            is_same_patient = patient_group is None or note.patient_group in (None, patient_group)
            if is_same_patient and note.revision <= up_to_revision:
                del self.candidates[note.patient_key]

    def prune_candidates(self, ranking: Sequence[RankedCandidate]) -> None:
        """Discard every candidate that is not in `ranking`."""
        self.candidates = {ranked.note.patient_key: ranked.note for ranked in ranking}

    def rank_candidates(
        self, centroids: Centroids, shares: Mapping[int, float], expiry_cutoff: datetime
    ) -> list[RankedCandidate]:
        """Return up to `MAX_QUEUE_SIZE` candidates by descending priority, without near-duplicates.

        Args:
            centroids: Assigns the candidates whose cluster is unknown or retired.
            shares: Each cluster's fraction of the traffic times its error rate. Each selection lowers the
                priority of its cluster.
            expiry_cutoff: Candidates at or before this time are excluded.
        """
        notes = [note for note in self.candidates.values() if note.time > expiry_cutoff]
        return (
            list(islice(_iter_ranked_candidates(notes, centroids, shares), MAX_QUEUE_SIZE)) if notes else []
        )


def _iter_ranked_candidates(
    notes: Sequence[QueueCandidate], centroids: Centroids, shares: Mapping[int, float]
) -> Iterator[RankedCandidate]:
    # Ties go to the latest note, which has the most Kafka retention left.
    notes = sorted(notes, key=lambda note: (note.get_priority(), note.position))
    candidates_by_cluster: dict[int, list[QueueCandidate]] = {}
    for note, cluster in zip(notes, resolve_clusters(notes, centroids), strict=True):
        candidates_by_cluster.setdefault(cluster, []).append(note)

    def build_heap_entry(cluster: int, selected_count: int) -> tuple[float, int, int]:
        return (
            -candidates_by_cluster[cluster][-1].get_priority(shares.get(cluster, 0), selected_count),
            cluster,
            selected_count,
        )

    heap = sorted(build_heap_entry(cluster, 0) for cluster in candidates_by_cluster)
    sketches = SketchSet()
    while heap:
        _, cluster, selected_count = heapq.heappop(heap)
        note = candidates_by_cluster[cluster].pop()
        if note.sketch not in sketches:
            sketches.add(note.sketch)
            yield RankedCandidate(note, cluster, selected_count)
            selected_count += 1
        if candidates_by_cluster[cluster]:
            heapq.heappush(heap, build_heap_entry(cluster, selected_count))
