import numpy as np
import pytest
from sklearn.cluster import MiniBatchKMeans

from chartstream.clustering.centroids import Centroids
from chartstream.clustering.online_kmeans import BATCH_SIZE, MAX_CENTROID_WEIGHT, OnlineKMeans
from chartstream.clustering.projection import compute_map_positions


def test_updates_match_scikit_learn():
    rng = np.random.default_rng(0)
    centroids, weights = rng.normal(size=(5, 8)).astype(np.float32), np.arange(5.0, 10)
    vectors = rng.normal(size=(10 * BATCH_SIZE, 8)).astype(np.float32)
    reference = MiniBatchKMeans(5, init=centroids, n_init=1, reassignment_ratio=0)
    reference.partial_fit(centroids, sample_weight=weights)
    for batch in np.split(vectors, 10):
        reference.partial_fit(batch)

    kmeans = OnlineKMeans(Centroids.from_vectors(centroids, weights))
    kmeans.fit_batch(vectors)

    np.testing.assert_allclose(kmeans.centroids.vectors, reference.cluster_centers_, atol=1e-5)


def test_old_notes_decay_and_idle_cluster_is_unchanged():
    kmeans = OnlineKMeans(Centroids.from_vectors([[1, 0], [-1, 0]], [1e6, 50]))
    kmeans.fit_batch(np.tile(np.float32([0.8, 0.6]), (3 * MAX_CENTROID_WEIGHT, 1)))
    np.testing.assert_allclose(kmeans.centroids.vectors, [[0.8, 0.6], [-1, 0]], atol=0.04)


def test_zero_vectors_do_not_update_centroids():
    kmeans = OnlineKMeans(Centroids.from_vectors([[1, 0], [0, 1]], [0, 1]))
    assert len(kmeans.fit_batch(np.zeros((40, 2), np.float32))) == 40
    assert kmeans.centroids.vectors.tolist() == [[1, 0], [0, 1]]


def test_centroids_round_trip_ids_and_terms(tmp_path):
    vectors = np.float32([[3, 0], [0, 1]])
    Centroids(np.int32([7, 2]), vectors, np.float32([4, 5]), (("colon", "polyp"), ())).save(tmp_path / "c")
    loaded = Centroids.load(tmp_path / "c")
    assert [loaded.find_nearest_id(np.float32(vector)) for vector in ([3, 1], [1, 0])] == [7, 2]
    assert [loaded.get_name(0), loaded.get_name(1)] == ["colon, polyp", "cluster 2"]


@pytest.mark.parametrize("shape", [(1, 1), (1, 8), (2, 8), (30, 8)], ids=str)
def test_map_positions_are_within_unit_square(shape):
    centroids = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    positions = compute_map_positions(centroids, centroids)
    assert positions.shape == (len(centroids), 2)
    assert ((positions >= 0) & (positions <= 1)).all()


def test_map_positions_preserve_nearest_neighbors():
    rng = np.random.default_rng(0)
    centroids = (np.repeat(np.eye(16)[:3], 4, axis=0) + rng.normal(0, 0.05, (12, 16))).astype(np.float32)
    positions = compute_map_positions(centroids, centroids)
    distances = np.linalg.norm(positions[:, None] - positions, axis=2)
    assert (distances.argsort(axis=1)[:, :4] // 4 == np.arange(12)[:, None] // 4).all()
