"""Mini-batch k-means over a stream (Sculley 2010), with a warm start and exponential forgetting."""

from dataclasses import replace

import numpy as np

from chartstream.clustering.centroids import Centroids
from chartstream.core.arrays import Float32Array, Int32Array

BATCH_SIZE = 32
MAX_CENTROID_WEIGHT = 2000


class OnlineKMeans:
    """Each centroid is the running mean of its notes until its weight reaches `MAX_CENTROID_WEIGHT`.

    After that, older notes decay exponentially. A cluster that receives no notes is unchanged. The update
    equals that of scikit-learn's `MiniBatchKMeans`, which supports neither decay nor a changing cluster
    count.
    """

    def __init__(self, centroids: Centroids) -> None:
        self.centroids = centroids

    def fit_batch(self, vectors: Float32Array) -> Int32Array:
        """Update the centroids. Return each vector's cluster id from before its mini-batch's update."""
        ids = np.empty(len(vectors), np.int32)
        for start in range(0, len(vectors), BATCH_SIZE):
            ids[start : start + BATCH_SIZE] = self._update_centroids(vectors[start : start + BATCH_SIZE])
        return ids

    def _update_centroids(self, batch: Float32Array) -> Int32Array:
        previous = self.centroids
        rows = previous.find_nearest_rows(batch)
        # Exclude zero vectors (notes with no known term), which would only shrink a centroid.
        membership = ((rows == np.arange(len(previous))[:, None]) & batch.any(axis=1)).astype(np.float32)
        member_counts = membership.sum(axis=1)
        weights = np.minimum(previous.weights + member_counts, MAX_CENTROID_WEIGHT)
        residuals = membership @ batch - member_counts[:, None] * previous.vectors
        vectors = previous.vectors + residuals / np.maximum(weights, 1)[:, None]
        self.centroids = replace(previous, vectors=vectors, weights=weights)
        return previous.ids[rows]
