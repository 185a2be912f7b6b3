"""Compare feature sets by how well their clusters match note subjects, for the paper's methods and ours."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import mean
from typing import NamedTuple

import numpy as np
from sklearn.metrics import normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix

from chartstream.clustering.batch import ClusteringConfig, fit_clustering
from chartstream.clustering.online_kmeans import OnlineKMeans
from chartstream.clustering.out_of_core import BaggedNote, compute_fit_size
from chartstream.core.progress import track_progress
from chartstream.experiments.paper import PaperFeatures, fit_paper_kmeans
from chartstream.features.extractor import DEFAULT_WEIGHTS, Block, FeatureExtractor

type ClusteringMethod = Callable[[int], Sequence[object]]
"""Maps a seed to each note's cluster."""

_PAPER_FEATURE_SETS: dict[str, tuple[Block, ...]] = {
    "unfiltered unigrams": ("words",),
    "medical unigrams": ("unigrams",),
    "unigrams and bigrams": ("unigrams", "bigrams"),
    "unigrams to trigrams": ("unigrams", "bigrams", "trigrams"),
    "headings": ("headings",),
    "concepts": ("concepts",),
    "unigrams and headings": ("unigrams", "headings"),
    "headings and concepts": ("headings", "concepts"),
    "every block": ("unigrams", "bigrams", "trigrams", "headings", "concepts"),
}


class PurityResult(NamedTuple):
    """`purity` and `nmi` are means over seeds; `min_purity` is the minimum."""

    method: str
    purity: float
    min_purity: float
    nmi: float


@dataclass(frozen=True)
class FeatureComparison:
    """`subjects` are used only to score the clusters, never as features."""

    notes: Sequence[BaggedNote]
    subjects: Sequence[str]
    extractor: FeatureExtractor
    cluster_count: int

    def run(self, seed_count: int) -> Iterator[PurityResult]:
        for name, method in track_progress(self._build_methods().items(), "Comparing"):
            assignments = [method(seed) for seed in range(seed_count)]
            purities = [compute_purity(self.subjects, each) for each in assignments]
            nmi = mean(float(normalized_mutual_info_score(self.subjects, each)) for each in assignments)
            yield PurityResult(name, mean(purities), min(purities), nmi)

    def _build_methods(self) -> dict[str, ClusteringMethod]:
        methods: dict[str, ClusteringMethod] = {"random": self._cluster_randomly}
        if len({note.source for note in self.notes}) > 1:
            methods["source system"] = lambda _: [note.source for note in self.notes]
        for name, blocks in _PAPER_FEATURE_SETS.items():
            if set(blocks) <= set(self.extractor.blocks):
                methods[f"paper: {name}"] = partial(self._cluster_as_paper, blocks)
        equal_weights = dict.fromkeys(self.extractor.blocks, 1.0)
        return methods | {
            "words": partial(self._cluster_batch, ClusteringConfig(weights={"words": 1})),
            "embeddings": partial(self._cluster_batch, ClusteringConfig(weights={"embeddings": 1})),
            "every block, equal weights": partial(
                self._cluster_batch, ClusteringConfig(weights=equal_weights)
            ),
            "every block, learned weights": partial(
                self._cluster_batch, ClusteringConfig(weights=equal_weights, learn_weights=True)
            ),
            "default": partial(self._cluster_batch, ClusteringConfig()),
            "default, online": self._cluster_online,
        }

    def _cluster_randomly(self, seed: int) -> list[int]:
        return list(np.random.default_rng(seed).integers(self.cluster_count, size=len(self.notes)))

    def _cluster_as_paper(self, blocks: Sequence[Block], seed: int) -> list[int]:
        bags = [note.bags for note in self.notes]
        matrix = PaperFeatures.fit(bags, blocks, self.extractor.vocabulary).build_matrix(bags)
        return (
            list(fit_paper_kmeans(matrix, self.cluster_count, seed).labels_)
            if matrix.nnz
            else [0] * len(bags)
        )

    def _cluster_batch(self, config: ClusteringConfig, seed: int) -> list[int]:
        config = replace(config, cluster_count=self.cluster_count, seed=seed)
        space, centroids, *_ = fit_clustering(self.notes, self.extractor, config)
        return list(centroids.find_nearest_rows(space.project_all(note.bags for note in self.notes)))

    def _cluster_online(self, seed: int) -> list[int]:
        fit_size = compute_fit_size(len(self.notes), self.cluster_count)
        config = ClusteringConfig(cluster_count=self.cluster_count, weights=DEFAULT_WEIGHTS, seed=seed)
        space, centroids, *_ = fit_clustering(self.notes[:fit_size], self.extractor, config)
        vectors = space.project_all(note.bags for note in self.notes)
        return [
            *centroids.find_nearest_rows(vectors[:fit_size]),
            *OnlineKMeans(centroids).fit_batch(vectors[fit_size:]),
        ]


def compute_purity(subjects: Sequence[str], clusters: Sequence[object]) -> float:
    """Return the fraction of notes whose subject is the most frequent one in their cluster."""
    return float(contingency_matrix(subjects, clusters).max(axis=0).sum()) / len(subjects)
