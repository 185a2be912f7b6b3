"""Aggregate observations into clusters, drift events, an annotation queue and an overview."""

import zlib
from collections.abc import Callable, Iterable
from copy import replace
from datetime import UTC, datetime, timedelta

import numpy as np

from chartstream.bundles.bundle import Bundle
from chartstream.clustering.centroids import match_cluster_ids
from chartstream.clustering.online_kmeans import BATCH_SIZE, OnlineKMeans
from chartstream.core.arrays import Float32Array
from chartstream.monitoring.accuracy import AccuracySums
from chartstream.monitoring.annotation_queue import AnnotationQueue, QueueCandidate, RankedCandidate
from chartstream.monitoring.cluster_lifecycle import ClusterLifecycle
from chartstream.monitoring.drift_events import DriftContext
from chartstream.monitoring.overview import Overview
from chartstream.monitoring.overview_builder import build_overview
from chartstream.monitoring.state import MonitorState, decode_snapshot, encode_snapshot
from chartstream.monitoring.window import Window, WindowEntry, quantize_vector
from chartstream.records.monitoring import DriftEvent, Observation, Snapshot
from chartstream.records.results import Coverage

_MAX_REGIONS = 256
_MAX_CLOCK_SKEW = timedelta(hours=1)


class Monitor:
    """Track coverage, clusters and drift in a stream of observations. Not thread-safe.

    The output depends only on the observations and their order, not on batch sizes or snapshot restores.

    Args:
        bundle: The bundle that is being served.
        snapshot: The state to resume from. By default, start from the bundle's centroids.
        retention: The retention of the `notes` topic, after which queue entries expire.
        target_f1: The pipeline's override of the bundle's target, which the overview reports.
        clock: Returns the current time.

    Raises:
        SnapshotError: If `snapshot` is corrupt.
    """

    def __init__(
        self,
        bundle: Bundle,
        snapshot: Snapshot | None = None,
        *,
        retention: timedelta = timedelta(days=7),
        target_f1: float | None = None,
        clock: Callable[[], datetime] = lambda: datetime.now(UTC),
    ) -> None:
        self._bundle, self._retention, self._clock = bundle, retention, clock
        self._target_f1 = target_f1
        if snapshot is None:
            centroids = bundle.centroids
            lifecycle = ClusterLifecycle(next_id=int(centroids.ids.max()) + 1)
            self._state = MonitorState(bundle.manifest.model, _compute_space_checksum(bundle), lifecycle)
        else:
            self._state, centroids = decode_snapshot(snapshot)
        self._kmeans = OnlineKMeans(centroids)
        self.adopt(bundle)

    def observe(self, observations: Iterable[Observation]) -> list[DriftEvent]:
        """Process `observations` in order, and return the drift events that they raise."""
        return [event for observation in observations for event in self._process_observation(observation)]

    def adopt(self, bundle: Bundle) -> None:
        """Switch to `bundle` after a promotion or a rollback.

        Note counts are kept. Coverage statistics, drift baselines and the annotation queue are reset.
        """
        state, self._bundle = self._state, bundle
        if bundle.manifest.model == state.model:
            return
        state.model = bundle.manifest.model
        state.window, state.queue, state.drift = Window(), AnnotationQueue(), state.drift.reset_detectors()
        state.deduplicator.reset_for_new_model()
        for group_statistics in state.statistics:
            group_statistics.apply_score_decay(0)
        space_checksum = _compute_space_checksum(bundle)
        if space_checksum != state.space_checksum:
            centroids = match_cluster_ids(self._kmeans.centroids, bundle.centroids, state.lifecycle.next_id)
            self._kmeans = OnlineKMeans(centroids)
            state.space_checksum, state.space_first_snapshot = space_checksum, state.snapshot_number + 1
            state.lifecycle = ClusterLifecycle(
                next_id=max(state.lifecycle.next_id, int(centroids.ids.max()) + 1)
            )
            state.statistics.prune_clusters(centroids.ids.tolist())

    def snapshot(self) -> Snapshot:
        """Serialize the state. Each call increments the snapshot number."""
        self._state.snapshot_number += 1
        return encode_snapshot(self._state, self._kmeans.centroids)

    def overview(self) -> Overview:
        """Build the overview for the clock's current time."""
        now = self._clock()
        return build_overview(
            self._state, self._kmeans.centroids, self._rank_queue(now), self._bundle, now, self._target_f1
        )

    def _process_observation(self, observation: Observation) -> list[DriftEvent]:
        state, coverage = self._state, observation.coverage
        state.observation_count += 1
        if observation.time > (now := self._clock()) + _MAX_CLOCK_SKEW:
            # A future timestamp would evict the whole timeline and suspend decay until that time.
            observation = replace(observation, time=now)
        result = state.deduplicator.register_observation(observation)
        if result != "new":
            state.not_counted[result] = state.not_counted.get(result, 0) + 1
        if result in ("redelivered", "stale"):
            return []
        if result != "new":
            state.queue.remove_candidates(observation.key, observation.revision, observation.patient_group)
        if coverage is None:
            return []

        vector = self._decode_vector(observation)
        cluster = self._resolve_cluster(observation, vector)
        if result == "new":
            self._count_note(observation, cluster, coverage)
        if vector is None:
            return []
        events: list[DriftEvent] = []
        if result != "edited":
            events = self._update_statistics_and_drift(observation, cluster, vector, coverage)
        self._enqueue_candidate(observation, cluster, vector, coverage)
        return events

    def _decode_vector(self, observation: Observation) -> Float32Array | None:
        """Return None for another model's observation, whose vector and score are not comparable."""
        expected_bytes = self._kmeans.centroids.vectors[0].nbytes
        if observation.model != self._state.model or len(observation.vector) != expected_bytes:
            return None
        return np.frombuffer(observation.vector, np.float32)

    def _resolve_cluster(self, observation: Observation, vector: Float32Array | None) -> int | None:
        """Return the published cluster, so that counts match the results, or None if it is retired."""
        centroids, published = self._kmeans.centroids, observation.cluster
        # Until the first snapshot of a new feature space, published ids are not yet matched to the monitor's.
        if vector is not None and (
            published is None or published.snapshot < self._state.space_first_snapshot
        ):
            return centroids.find_nearest_id(vector)
        return published.id if published is not None and published.id in centroids else None

    def _count_note(self, observation: Observation, cluster: int | None, coverage: Coverage) -> None:
        state = self._state
        state.yields.add(state.statistics.count_note(observation, cluster), observation.concepts)
        if not observation.backfill:
            accuracy = AccuracySums.from_observation(observation)
            state.timeline.add_note(observation.time, state.statistics.total.note_count, coverage, accuracy)

    def _update_statistics_and_drift(
        self, observation: Observation, cluster: int | None, vector: Float32Array, coverage: Coverage
    ) -> list[DriftEvent]:
        state = self._state
        if observation.backfill:
            state.statistics.update_weighted_statistics(observation, cluster, coverage)
            return []
        score = coverage.score if coverage.estimated_f1 is None else coverage.estimated_f1
        note = WindowEntry(
            number=state.statistics.total.note_count,
            time=observation.time,
            source=state.statistics.sources.get_group_name(observation.source),
            patient_group=observation.patient_group,
            score_percent=min(max(round(100 * score), 0), 100),
            covered=coverage.covered,
            region=int(self._bundle.centroids.find_nearest_rows(vector)) % _MAX_REGIONS,
            vector=quantize_vector(vector),
            terms=observation.terms,
            is_estimate=coverage.estimated_f1 is not None,
            cluster=cluster,
        )
        is_duplicate = not state.window.add_note(note, observation.sketch)
        state.statistics.update_weighted_statistics(observation, cluster, coverage, is_duplicate=is_duplicate)
        if is_duplicate:
            state.duplicate_count += 1
            return []
        new_cluster = None
        if state.window.added_count % BATCH_SIZE == 0:
            new_cluster = state.lifecycle.update_clusters(
                self._kmeans, state.window, state.snapshot_number + 1
            )
            state.statistics.prune_clusters(self._kmeans.centroids.ids.tolist())
            state.drift.prune_sources(state.statistics.sources.rows)
        return state.drift.detect_events(
            note, new_cluster, DriftContext(state.model, state.window, self._kmeans.centroids)
        )

    def _enqueue_candidate(
        self, observation: Observation, cluster: int | None, vector: Float32Array, coverage: Coverage
    ) -> None:
        state = self._state
        if state.deduplicator.is_possibly_retracted(observation):
            return
        state.queue.add_candidate(
            QueueCandidate(
                key=observation.key,
                revision=observation.revision,
                partition_offset=observation.partition_offset,
                position=state.observation_count,
                time=observation.time,
                source=observation.source,
                doc_type=observation.doc_type,
                coverage=coverage.score,
                word_count=observation.words,
                entity_count=observation.entity_count,
                vector=quantize_vector(vector),
                sketch=observation.sketch,
                estimated_f1=coverage.estimated_f1,
                cluster=cluster,
                patient_group=observation.patient_group,
            )
        )
        if state.queue.needs_pruning:
            state.queue.prune_candidates(self._rank_queue(observation.time))

    def _rank_queue(self, now: datetime) -> list[RankedCandidate]:
        shares = self._state.statistics.compute_error_shares()
        return self._state.queue.rank_candidates(self._kmeans.centroids, shares, now - self._retention)


def _compute_space_checksum(bundle: Bundle) -> int:
    """Identify the feature space by its initial centroids, which are unique to it and survive fine-tuning."""
    return zlib.crc32(bundle.centroids.vectors.tobytes())
