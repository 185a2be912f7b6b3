"""Detect a group of similar notes that no existing cluster fits."""

from typing import NamedTuple

import numpy as np

from chartstream.clustering.centroids import Centroids
from chartstream.core.arrays import Float32Array, Int64Array
from chartstream.core.storage import normalize_l2
from chartstream.monitoring.drift_detectors import compute_bernoulli_divergence

_NEIGHBORHOOD_SIZES = (16, 32, 64)
_MIN_GROUP_SIZE = 12
_CORE_SIZE = 8
_COMPACT_GROUP_SIZE = 32
# Groups that are both compact and far from every centroid are rare, so their threshold is lower.
_COMPACT_GROUP_THRESHOLD = 11
# Spans count as at least this fraction of the notes, so a short burst of a known type raises no alarm.
_MIN_SPAN_FRACTION = 1 / 8
# Upper limits on the cosine similarity between a group's mean and its nearest centroid.
_MAX_RECENT_GROUP_SIMILARITY = 0.85
_MAX_COMPACT_GROUP_SIMILARITY = 0.55
# The minimum norm of the mean of a compact group of unit vectors.
_MIN_MEAN_NORM = 0.7


class EmergingCluster(NamedTuple):
    """Row indexes of the group's notes. `is_new` is False if they are not concentrated in recent traffic."""

    rows: Int64Array
    is_new: bool


def detect_emerging_cluster(
    vectors: Float32Array, latest_count: int, centroids: Centroids, threshold: float
) -> EmergingCluster | None:
    """Search the neighborhoods of the latest vectors for a group that needs its own cluster.

    In stationary traffic, a note's nearest neighbors are uniformly distributed in time. If they are all
    recent, a new note type has appeared, whether or not it is covered.

    Args:
        vectors: One row per note, oldest first.
        latest_count: The number of final rows to use as seeds.
        centroids: The existing clusters. A group that is similar to one of them is ignored.
        threshold: The minimum recency statistic, a log-likelihood ratio.
    """
    if len(vectors) < 2 * max(_NEIGHBORHOOD_SIZES):
        return None
    seeds = len(vectors) - latest_count + np.flatnonzero(vectors[-latest_count:].any(axis=1))
    if not len(seeds):
        return None
    neighbors = _find_neighbors(vectors, seeds)
    recency_scores, span_starts = _compute_recency_scores(neighbors, len(vectors))
    if recency_scores.max() >= threshold:
        best_index = recency_scores.argmax()
        rows = np.append(
            neighbors[best_index][neighbors[best_index] >= span_starts[best_index]], seeds[best_index]
        )
        if _compute_max_similarity(vectors[rows].mean(axis=0), centroids) < _MAX_RECENT_GROUP_SIMILARITY:
            return EmergingCluster(np.sort(rows), is_new=True)
    groups = neighbors[:, :_COMPACT_GROUP_SIZE]
    means = vectors[groups].mean(axis=1)
    similarity = np.where(
        np.linalg.norm(means, axis=1) >= _MIN_MEAN_NORM, _compute_max_similarity(means, centroids), 1
    )
    best_index = similarity.argmin()
    if similarity[best_index] < _MAX_COMPACT_GROUP_SIMILARITY:
        return EmergingCluster(
            np.sort(groups[best_index]), is_new=bool(recency_scores[best_index] >= _COMPACT_GROUP_THRESHOLD)
        )
    return None


def _find_neighbors(vectors: Float32Array, seeds: Int64Array) -> Int64Array:
    """Return each seed's neighbors, nearest first.

    Similarity is to the mean of the seed's `_CORE_SIZE` nearest vectors, since a seed may be at its group's
    edge.
    """
    vectors = _apply_partial_whitening(vectors)
    cores = (vectors[seeds] @ vectors.T).argpartition(-_CORE_SIZE, axis=1)[:, -_CORE_SIZE:]
    similarity = vectors[cores].mean(axis=1) @ vectors.T + _generate_tie_breakers(len(vectors))
    similarity[np.arange(len(seeds)), seeds] = -2
    count = max(_NEIGHBORHOOD_SIZES)
    nearest = similarity.argpartition(-count, axis=1)[:, -count:]
    order = np.take_along_axis(-similarity, nearest, axis=1).argsort(axis=1)
    return np.take_along_axis(nearest, order, axis=1)


def _apply_partial_whitening(vectors: Float32Array) -> Float32Array:
    """Amplify the low-variance directions, in which a new note type differs from the usual traffic."""
    variances, axes = np.linalg.eigh(vectors.T @ vectors)
    return normalize_l2(
        np.asarray(vectors @ (axes / (variances + variances.mean() / 10) ** 0.25), np.float32)
    )


def _generate_tie_breakers(count: int) -> Float32Array:
    """Return small deterministic offsets. Breaking ties by row index would bias the recency statistic."""
    return (np.arange(count) * 0.6180339887 % 1 * 1e-4).astype(np.float32)


def _compute_recency_scores(neighbors: Int64Array, note_count: int) -> tuple[Float32Array, Int64Array]:
    """Return each seed's maximum statistic over spans of recent rows, and that span's first row.

    This is the Berk-Jones statistic, over spans that hold at least half of a neighborhood.
    """
    recency_scores, starts = [], []
    for count in _NEIGHBORHOOD_SIZES:
        recent_counts = np.arange(max(count // 2, _MIN_GROUP_SIZE), count + 1)
        rows = np.sort(neighbors[:, :count], axis=1)[:, count - recent_counts]
        observed, expected = (
            recent_counts / count,
            np.maximum((note_count - rows) / note_count, _MIN_SPAN_FRACTION),
        )
        recency_scores.append(
            count * compute_bernoulli_divergence(observed, expected) * (observed > expected)
        )
        starts.append(rows)
    span_scores = np.hstack(recency_scores)
    best_starts = np.hstack(starts)[np.arange(len(span_scores)), span_scores.argmax(axis=1)]
    return span_scores.max(axis=1).astype(np.float32), best_starts


def _compute_max_similarity(means: Float32Array, centroids: Centroids) -> Float32Array:
    similarity: Float32Array = (normalize_l2(means) @ normalize_l2(centroids.vectors).T).max(axis=-1)
    return similarity
