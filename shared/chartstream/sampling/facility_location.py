"""Greedy facility location: select the note that most improves the representation of the pool."""

import heapq
from collections.abc import Callable, Iterator

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from chartstream.core.arrays import BoolArray, Float32Array, Int32Array

_MAX_REFERENCE_POINTS = 4_000
_HALF_WEIGHT_STRATUM_SIZE = 2
_BASE_GAIN = 0.2  # The gain from a note itself. Representing a whole large stratum gains about 1.


class FacilityLocationSelector:
    """Facility location over a sample of reference points, partitioned into strata.

    A stratum's weight saturates with its size, so that one large feed cannot take the whole budget and an
    outlier has little weight. A selected note represents only reference points of its own stratum.
    Only the notes in the mask `eligible` have weight.
    """

    def __init__(self, vectors: Float32Array, eligible: BoolArray, stratum_count: int, seed: int) -> None:
        self._vectors, self._eligible = vectors, eligible
        reference_rows = (
            np.random.default_rng(seed).permutation(len(vectors))[:_MAX_REFERENCE_POINTS].astype(np.int32)
        )
        labels = _assign_strata(vectors[reference_rows], stratum_count)
        self._strata = [
            _Stratum(reference_rows[labels == stratum], vectors, eligible) for stratum in np.unique(labels)
        ]
        centroids = np.array([stratum.vectors.mean(axis=0) for stratum in self._strata])
        self._stratum_indexes = (vectors @ centroids.T).argmax(axis=1)
        self._stratum_indexes[reference_rows] = np.unique(labels, return_inverse=True)[1]

    def iter_by_gain(self, compute_utility: Callable[[int], float]) -> Iterator[int]:
        """Yield each eligible row once, in descending order of marginal gain times utility.

        Call `mark_selected` on each accepted row before requesting the next. Neither gains nor utilities may
        increase, since only the top of the heap is recomputed (lazy greedy).
        """
        heap = [(-np.inf, row) for row in np.flatnonzero(self._eligible).tolist()]
        while heap:
            _, row = heapq.heappop(heap)
            gain = self._strata[self._stratum_indexes[row]].compute_gain(row, self._vectors[row])
            entry = -float((gain + _BASE_GAIN) * compute_utility(row)), row
            if heap and entry > heap[0]:
                heapq.heappush(heap, entry)
            else:
                yield row

    def mark_selected(self, row: int) -> None:
        self._strata[self._stratum_indexes[row]].mark_selected(row, self._vectors[row])


class _Stratum:
    """Reference points, each with a weight and its highest similarity to any selected note."""

    def __init__(self, rows: Int32Array, vectors: Float32Array, eligible: BoolArray) -> None:
        self._rows, self.vectors = rows, vectors[rows]
        max_total_similarity = max(
            self._compute_similarities(row, vectors[row]).sum() for row in rows.tolist()
        )
        self._weights = (
            eligible[rows]
            * len(rows)
            / (len(rows) + _HALF_WEIGHT_STRATUM_SIZE)
            / (max_total_similarity + 1e-3)
        )
        self._best_similarities = np.zeros(len(rows), np.float32)

    def compute_gain(self, row: int, vector: Float32Array) -> float:
        return float(
            np.maximum(self._compute_similarities(row, vector) - self._best_similarities, 0) @ self._weights
        )

    def mark_selected(self, row: int, vector: Float32Array) -> None:
        self._best_similarities = np.maximum(
            self._best_similarities, self._compute_similarities(row, vector) + (self._rows == row)
        )

    def _compute_similarities(self, row: int, vector: Float32Array) -> Float32Array:
        """Compute the squared positive cosine to each reference point, excluding `row` itself."""
        similarities: Float32Array = np.square(np.maximum(self.vectors @ vector, 0)) * (self._rows != row)
        return similarities


def _assign_strata(vectors: Float32Array, stratum_count: int) -> Int32Array:
    """Cluster by average linkage, which, unlike k-means, keeps small groups separate and large ones whole."""
    if len(vectors) < 2:
        return np.zeros(len(vectors), np.int32)
    distances = squareform(1 - vectors @ vectors.T, checks=False).clip(min=0)
    labels: Int32Array = fcluster(linkage(distances, "average"), stratum_count, "maxclust")
    return labels
