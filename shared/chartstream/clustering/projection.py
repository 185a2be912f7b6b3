"""A two-dimensional projection of the centroids."""

import numpy as np
from numpy.typing import NDArray

from chartstream.core.arrays import Float32Array

_ITERATION_COUNT = 60


def compute_map_positions(centroids: Float32Array, landmarks: Float32Array) -> Float32Array:
    """Project `centroids` to the unit square by multidimensional scaling (SMACOF).

    Initialization uses the first two principal axes of `landmarks`, so that the orientation is stable under
    small centroid updates.
    """
    axes = np.linalg.svd(landmarks - landmarks.mean(axis=0))[2]
    # A space fitted to very few notes may have one dimension.
    points: NDArray[np.floating] = centroids @ axes.take([0, 1], axis=0, mode="clip").T
    target_distances = _compute_distances(centroids)
    for _ in range(_ITERATION_COUNT):
        ratios = target_distances / np.maximum(_compute_distances(points), 1e-6)
        np.fill_diagonal(ratios, 0)
        points = (ratios.sum(axis=1, keepdims=True) * points - ratios @ points) / len(points)
    midpoint = (points.max(axis=0) + points.min(axis=0)) / 2
    positions = np.clip(0.5 + (points - midpoint) / np.maximum(np.ptp(points, axis=0), 1e-6), 0, 1)
    return np.asarray(positions, np.float32)


def _compute_distances(points: Float32Array) -> Float32Array:
    products = points @ points.T
    squared_norms = products.diagonal()
    distances: Float32Array = np.sqrt(np.maximum(squared_norms[:, None] + squared_norms - 2 * products, 0))
    return distances
