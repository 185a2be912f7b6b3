"""Batch k-means: fit a feature space and centroids, select k, and learn block weights."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls
from sklearn.cluster import AgglomerativeClustering, KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import silhouette_score

from chartstream.clustering.centroids import Centroids
from chartstream.clustering.out_of_core import BaggedNote
from chartstream.core.arrays import Float32Array
from chartstream.core.errors import ChartstreamError
from chartstream.core.storage import normalize_l2
from chartstream.features.extractor import DEFAULT_WEIGHTS, Bags, Block, FeatureExtractor, get_input_block
from chartstream.features.space import FeatureSpace
from chartstream.features.space_fit import fit_space
from chartstream.features.top_terms import compute_top_terms
from chartstream.records.notes import Note
from chartstream.sections.detector import SectionDetector
from chartstream.text.document import Document

DEFAULT_CLUSTER_COUNT = 30

_INITIALIZATION_COUNT = 10
_MAX_WARD_NOTES_PER_CLUSTER = 20
_MAX_WARD_NOTES = 2_000
_CANDIDATE_CLUSTER_COUNTS = (2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 25, 30, 40, 50, 60)
_MAX_SILHOUETTE_NOTES = 3_000
_MIN_NOTES_PER_CLUSTER = 3
_MAX_WEIGHT_FIT_NOTES = 2_000
_WEIGHT_FIT_PAIR_COUNT = 50_000


def fit_centroids(
    vectors: Float32Array, cluster_count: int, seed: int, initialization_count: int = _INITIALIZATION_COUNT
) -> Centroids:
    """Fit centroids in descending order of size: fewer than `cluster_count` if few vectors are distinct."""
    cluster_count = min(cluster_count, len(vectors))
    kmeans = KMeans(cluster_count, n_init=initialization_count, random_state=seed)
    if 1 < len(vectors) < min(_MAX_WARD_NOTES_PER_CLUSTER * cluster_count, _MAX_WARD_NOTES):
        kmeans.set_params(init=_compute_ward_centroids(vectors, cluster_count), n_init=1)
    with warnings.catch_warnings(category=ConvergenceWarning, action="ignore"):
        kmeans.fit(vectors)
    sizes = np.bincount(kmeans.labels_)
    order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    return Centroids.from_vectors(kmeans.cluster_centers_[order], sizes[order])


def _compute_ward_centroids(vectors: Float32Array, cluster_count: int) -> Float32Array:
    """Initialize by Ward linkage: on small samples, random initialization assigns clusters to outliers."""
    labels = AgglomerativeClustering(cluster_count).fit_predict(vectors)
    return np.array([vectors[labels == label].mean(axis=0) for label in range(cluster_count)])


def compute_silhouettes(vectors: Float32Array, seed: int) -> dict[int, float]:
    """Compute the mean silhouette for each candidate cluster count that the sample size supports."""
    sample = np.random.default_rng(seed).permutation(vectors)[:_MAX_SILHOUETTE_NOTES]
    scores = {}
    for cluster_count in _CANDIDATE_CLUSTER_COUNTS:
        if cluster_count * _MIN_NOTES_PER_CLUSTER <= len(sample):
            centroids = fit_centroids(sample, cluster_count, seed, initialization_count=3)
            if len(centroids) == cluster_count:
                scores[cluster_count] = float(silhouette_score(sample, centroids.find_nearest_rows(sample)))
    return scores


def fit_block_weights(
    notes: Sequence[Bags], extractor: FeatureExtractor, cluster_count: int, seed: int
) -> dict[Block, float]:
    """Learn block weights without labels.

    Clusters with equal weights, then regresses whether two notes share a cluster on their cosine similarity
    in each block.
    """
    rng = np.random.default_rng(seed)
    notes = [notes[row] for row in rng.permutation(len(notes))[:_MAX_WEIGHT_FIT_NOTES]]
    equal_weights = dict.fromkeys(extractor.blocks, 1.0)
    space = fit_space(notes, extractor, equal_weights, cluster_count, seed)
    vectors = space.project_all(notes)
    rows = fit_centroids(vectors, cluster_count, seed).find_nearest_rows(vectors)

    first, second = rng.integers(len(notes), size=(2, _WEIGHT_FIT_PAIR_COUNT))
    cosines = []
    for block, table in space.tables.items():
        block_vectors = np.array([table.project(note[get_input_block(block)]) for note in notes])
        block_vectors = normalize_l2(block_vectors - block_vectors.mean(axis=0))
        cosines.append(np.vecdot(block_vectors[first], block_vectors[second]))
    same_cluster = rows[first] == rows[second]
    squared_weights, _ = nnls(np.transpose(cosines), same_cluster - same_cluster.mean())
    if not squared_weights.any():
        return equal_weights
    return dict(
        zip(space.tables, np.sqrt(squared_weights / squared_weights.max()).round(2).tolist(), strict=True)
    )


@dataclass(frozen=True, kw_only=True)
class ClusteringConfig:
    """Parameters of `fit_clustering`.

    Attributes:
        cluster_count: None selects it by mean silhouette.
        learn_weights: Replace `weights` with learned ones.
    """

    cluster_count: int | None = DEFAULT_CLUSTER_COUNT
    weights: Mapping[Block, float] = field(default_factory=lambda: DEFAULT_WEIGHTS)
    learn_weights: bool = False
    seed: int = 0


class Clustering(NamedTuple):
    space: FeatureSpace
    centroids: Centroids
    weights: Mapping[Block, float]
    silhouettes: dict[int, float]


def extract_bags(
    notes: Iterable[Note], extractor: FeatureExtractor, language: str = "en"
) -> Iterator[BaggedNote]:
    """Yield the bags of each active note. `language` affects only the detection of headings."""
    detector = SectionDetector(language) if "headings" in extractor.blocks else None
    for note in notes:
        if note.status == "active":
            document = Document(note, language)
            tokens = document.tokens
            bags = extractor.extract_bags(tokens, detector.detect_sections(document) if detector else ())
            yield BaggedNote(
                note.id, note.source, note.doc_type, extractor.vocabulary.extract_terms(tokens), bags
            )


def fit_clustering(
    notes: Sequence[BaggedNote], extractor: FeatureExtractor, config: ClusteringConfig
) -> Clustering:
    """Fit a feature space and centroids to `notes`.

    Raises:
        ChartstreamError: If `notes` is empty.
    """
    if not notes:
        raise ChartstreamError("there are no notes to cluster; the input needs at least 1 active note")
    bags = [note.bags for note in notes]
    weights, cluster_count, silhouettes = config.weights, config.cluster_count, {}
    if config.learn_weights:
        weights = fit_block_weights(bags, extractor, cluster_count or DEFAULT_CLUSTER_COUNT, config.seed)
    if cluster_count is None:
        # Silhouettes are comparable only within one space, so fit one that removes no terms or layout.
        unadjusted_space = fit_space(bags, extractor, weights, 1, config.seed)
        silhouettes = compute_silhouettes(unadjusted_space.project_all(bags), config.seed)
        cluster_count = max(silhouettes, key=silhouettes.__getitem__, default=1)
    space = fit_space(bags, extractor, weights, min(cluster_count, len(notes)), config.seed)
    vectors = space.project_all(bags)
    centroids = fit_centroids(vectors, cluster_count, config.seed)
    terms = compute_top_terms(
        centroids.find_nearest_rows(vectors).tolist(), (note.terms for note in notes), len(centroids)
    )
    return Clustering(space, replace(centroids, terms=terms), weights, silhouettes)
