"""Create, rename and retire clusters as the traffic changes."""

from collections import Counter
from copy import replace
from datetime import datetime, timedelta
from typing import NamedTuple

from msgspec import Struct, field

from chartstream.clustering.centroids import NAME_TERM_COUNT, Centroids
from chartstream.clustering.online_kmeans import BATCH_SIZE, OnlineKMeans
from chartstream.core.arrays import Float32Array
from chartstream.monitoring.drift_detectors import compute_alarm_threshold
from chartstream.monitoring.emerging_clusters import detect_emerging_cluster
from chartstream.monitoring.window import (
    WINDOW_SIZE,
    Window,
    WindowEntry,
    count_notes_by_patient,
    dequantize_vectors,
)

MAX_CREATED_CLUSTERS = 32
EVALUATION_PERIOD = timedelta(days=14)
MIN_EVALUATION_NOTES = 2000
_MIN_PATIENTS = 6
_MAX_PATIENT_FRACTION = 0.4
_EARLY_RENAME_COUNTS = (WINDOW_SIZE // 8, WINDOW_SIZE // 4, WINDOW_SIZE // 2)
_MIN_RENAME_NOTES = 15


class ClusterCreation(Struct, array_like=True):
    """When a cluster was created. `snapshot` is the number of the first snapshot that contains it."""

    time: datetime
    snapshot: int


class NewCluster(NamedTuple):
    """A cluster created for a note type that appeared recently, and its earliest note."""

    cluster: int
    first_note: WindowEntry


class ClusterLifecycle(
    Struct, rename={"creations": "births", "period_start": "trial_start", "period_note_counts": "trial_notes"}
):
    """Track the clusters created from the stream. Cluster ids are never reused.

    The bundle's clusters are never retired, because they contain the annotated notes.
    """

    next_id: int
    creations: dict[int, ClusterCreation] = field(default_factory=dict)
    period_start: datetime | None = None
    period_note_counts: dict[int, int] = field(default_factory=dict)

    def update_clusters(self, kmeans: OnlineKMeans, window: Window, snapshot: int) -> NewCluster | None:
        """Update `kmeans` with the window's last batch, then retire and rename clusters that are due.

        Args:
            snapshot: The number of the next snapshot, recorded for a created cluster.

        Returns:
            The created cluster if its notes appeared recently, otherwise None.
        """
        vectors, now = dequantize_vectors(window.notes), window.notes[-1].time
        new_cluster = self._create_cluster(kmeans, window, vectors, ClusterCreation(now, snapshot))
        for cluster in kmeans.fit_batch(vectors[-BATCH_SIZE:]).tolist():
            self.period_note_counts[cluster] = self.period_note_counts.get(cluster, 0) + 1
        self._retire_inactive_clusters(kmeans, now)
        if window.added_count % WINDOW_SIZE == 0 or window.added_count in _EARLY_RENAME_COUNTS:
            kmeans.centroids = _rename_clusters(kmeans.centroids, window, vectors)
        return new_cluster

    def _create_cluster(
        self, kmeans: OnlineKMeans, window: Window, vectors: Float32Array, creation: ClusterCreation
    ) -> NewCluster | None:
        group = detect_emerging_cluster(
            vectors, BATCH_SIZE, kmeans.centroids, compute_alarm_threshold(window.added_count)
        )
        if group is None:
            return None
        notes = [window.notes[row] for row in group.rows]
        is_full = len(self.creations) >= MAX_CREATED_CLUSTERS
        if not _has_diverse_patients(notes) or (is_full and not group.is_new):
            return None
        if is_full:
            note_counts = Counter(kmeans.centroids.find_nearest_ids(vectors))
            self._retire_cluster(kmeans, min(self.creations, key=note_counts.__getitem__))
        cluster, self.next_id = self.next_id, self.next_id + 1
        self.creations[cluster] = creation
        centroid = vectors[group.rows].mean(axis=0)
        kmeans.centroids = kmeans.centroids.with_cluster(
            cluster, centroid, len(notes), window.get_top_terms(notes)
        )
        return NewCluster(cluster, notes[0]) if group.is_new else None

    def _retire_inactive_clusters(self, kmeans: OnlineKMeans, now: datetime) -> None:
        """Retire low-traffic clusters at the end of an evaluation period.

        A period needs both `EVALUATION_PERIOD` and `MIN_EVALUATION_NOTES`, so that a weekend or an outage
        retires nothing.
        """
        self.period_start = start = self.period_start or now
        note_count = sum(self.period_note_counts.values())
        if now - start < EVALUATION_PERIOD or note_count < MIN_EVALUATION_NOTES:
            return
        for cluster, creation in list(self.creations.items()):
            if (
                creation.time <= start
                and self.period_note_counts.get(cluster, 0) < note_count / MIN_EVALUATION_NOTES
            ):
                self._retire_cluster(kmeans, cluster)
        self.period_start, self.period_note_counts = now, {}

    def _retire_cluster(self, kmeans: OnlineKMeans, cluster: int) -> None:
        kmeans.centroids = kmeans.centroids.remove_cluster(cluster)
        del self.creations[cluster]
        self.period_note_counts.pop(cluster, None)


def _has_diverse_patients(notes: list[WindowEntry]) -> bool:
    """Reject groups dominated by one patient: a long stay also produces a burst of similar notes."""
    patient_note_counts = count_notes_by_patient(notes)
    max_notes_per_patient = _MAX_PATIENT_FRACTION * len(notes)
    return (
        len(patient_note_counts) >= _MIN_PATIENTS
        and max(patient_note_counts.values()) <= max_notes_per_patient
    )


def _rename_clusters(centroids: Centroids, window: Window, vectors: Float32Array) -> Centroids:
    """Keep names stable: replace a cluster's terms only if under two name terms are still top terms."""
    rows, terms = centroids.find_nearest_rows(vectors).tolist(), list(centroids.terms)
    for row, top_terms in window.get_top_terms_by_group(rows).items():
        retained_terms = set(terms[row][:NAME_TERM_COUNT]) & set(top_terms)
        if rows.count(row) >= _MIN_RENAME_NOTES and len(top_terms) >= 2 > len(retained_terms):
            terms[row] = top_terms
    return replace(centroids, terms=tuple(terms))
