"""Brown clustering (Brown et al. 1992): greedily merge the cluster pair that loses the least likelihood.

Words are added in descending frequency, each as a singleton cluster followed by one merge (Liang 2005).
Words not yet added belong to the cluster `_REST`, which is never merged.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array, csr_array

from chartstream.core.arrays import BoolArray, Int64Array, jit_compile
from chartstream.core.progress import track_progress
from chartstream.embeddings.brown import BrownClusters
from chartstream.embeddings.corpus import Corpus

_REST = 0
_AFTER, _BEFORE = 0, 1
_N_LOG_N_TABLE = np.arange(4096) * np.log(np.arange(4096).clip(1))


class _MergeTable(NamedTuple):
    """The log likelihood is the sum of n log n over bigram counts, minus twice that over cluster sizes."""

    bigrams: Int64Array
    """The count of cluster bigram (a, b), at [_AFTER, a, b] and at [_BEFORE, b, a]."""
    sizes: Int64Array
    in_use: BoolArray
    neighbor_gains: NDArray[np.float64]
    """Per cluster pair, the likelihood gain from pooling their counts with every neighbor."""
    pair_gains: NDArray[np.float64]
    """Per cluster pair, the remaining merge gain, which depends only on those two clusters."""


def train_brown_clusters(corpus: Corpus, cluster_count: int) -> BrownClusters:
    """Partition the vocabulary of `corpus` into at most `cluster_count` clusters."""
    clusters = _ClusteringState(corpus, slot_count=min(cluster_count, len(corpus.words)) + 2)
    for word in track_progress(range(len(corpus.words)), "Clustering words"):
        clusters.add_word(word)
        if word >= cluster_count:
            clusters.merge_clusters(*clusters.find_best_pair())
    leaves = clusters.cluster_by_word[:-1].tolist()
    paths = _build_leaf_paths(clusters)
    return BrownClusters(
        {word: paths[leaf] for word, leaf in zip(corpus.words, leaves, strict=True)},
        dict(zip(corpus.words, corpus.counts.tolist(), strict=True)),
    )


class _ClusteringState:
    def __init__(self, corpus: Corpus, slot_count: int) -> None:
        bigram_counts = _count_bigrams(corpus)
        self._neighbors = {_AFTER: bigram_counts, _BEFORE: bigram_counts.T.tocsr()}
        self._counts = corpus.counts
        self._table = _MergeTable(
            np.zeros((2, slot_count, slot_count), np.int64),
            np.zeros(slot_count, np.int64),
            np.zeros(slot_count, np.bool_),
            np.zeros((slot_count, slot_count)),
            np.zeros((slot_count, slot_count)),
        )
        self._table.bigrams[:, _REST, _REST] = bigram_counts.sum()
        self._free_slots = [slot for slot in range(slot_count) if slot != _REST]
        self.members: dict[int, list[int]] = {}
        self.cluster_by_word = np.full(len(corpus.words) + 1, _REST)

    def add_word(self, word: int) -> None:
        cluster = self._free_slots.pop()
        self.members[cluster] = [word]
        _move_counts(self._table, _AFTER, _REST, cluster, self._count_neighbors_by_cluster(_AFTER, word))
        # Assign between the two moves; otherwise the bigram (word, word) is miscounted.
        self.cluster_by_word[word] = cluster
        _move_counts(self._table, _BEFORE, _REST, cluster, self._count_neighbors_by_cluster(_BEFORE, word))
        self._table.sizes[cluster], self._table.in_use[cluster] = self._counts[word], True
        _update_pair_gains(self._table, cluster)

    def find_best_pair(self) -> tuple[int, int]:
        """Return the best pair to merge, larger cluster first, since the smaller is cheaper to move."""
        first, second = _find_best_pair(self._table)
        return (first, second) if self._table.sizes[first] >= self._table.sizes[second] else (second, first)

    def merge_clusters(self, kept: int, absorbed: int) -> None:
        for direction in (_AFTER, _BEFORE):
            _move_counts(
                self._table, direction, absorbed, kept, self._table.bigrams[direction, absorbed].copy()
            )
        self._table.sizes[kept] += self._table.sizes[absorbed]
        self._table.in_use[absorbed] = False
        _update_pair_gains(self._table, kept)
        self.cluster_by_word[self.members[absorbed]] = kept
        self.members[kept] += self.members.pop(absorbed)
        self._free_slots.append(absorbed)

    def _count_neighbors_by_cluster(self, direction: int, word: int) -> Int64Array:
        neighbors = self._neighbors[direction]
        row = slice(neighbors.indptr[word], neighbors.indptr[word + 1])
        return np.bincount(self.cluster_by_word[neighbors.indices[row]], neighbors.data[row]).astype(np.int64)


def _count_bigrams(corpus: Corpus) -> csr_array:
    """Count word bigrams. An extra last index represents BREAK and RARE, and stays in `_REST`."""
    other = len(corpus.words)
    tokens = np.where(corpus.tokens < 0, other, corpus.tokens)
    ones = np.ones(len(tokens) - 1, np.int64)
    return coo_array((ones, (tokens[:-1], tokens[1:])), (other + 1, other + 1)).tocsr()


def _build_leaf_paths(clusters: _ClusteringState) -> dict[int, str]:
    """Merge until one cluster remains, then assign bit paths from the root down."""
    merges = []
    while len(clusters.members) > 1:
        merges.append(clusters.find_best_pair())
        clusters.merge_clusters(*merges[-1])
    paths = dict.fromkeys(clusters.members, "")
    for kept, absorbed in reversed(merges):
        paths[kept], paths[absorbed] = paths[kept] + "0", paths[kept] + "1"
    return paths


@jit_compile
def _compute_n_log_n(count: int) -> float:
    return float(_N_LOG_N_TABLE[count] if count < len(_N_LOG_N_TABLE) else count * np.log(count))


@jit_compile
def _compute_pooling_gain(first: int, second: int) -> float:
    return _compute_n_log_n(first + second) - _compute_n_log_n(first) - _compute_n_log_n(second)


@jit_compile
def _move_counts(table: _MergeTable, direction: int, source: int, target: int, neighbors: Int64Array) -> None:
    """Transfer the bigram counts `neighbors`, in one `direction`, from cluster `source` to `target`."""
    for neighbor, amount in enumerate(neighbors):
        if amount:
            for cluster, change in ((source, -amount), (target, amount)):
                _update_count(table.bigrams[direction, cluster], table.neighbor_gains, neighbor, change)
                _update_count(table.bigrams[1 - direction, neighbor], table.neighbor_gains, cluster, change)


@jit_compile
def _update_count(counts: Int64Array, neighbor_gains: NDArray[np.float64], cluster: int, change: int) -> None:
    """Add `change` to `counts[cluster]`, and update the gains against clusters with a nonzero count."""
    old, new = counts[cluster], counts[cluster] + change
    base_change = _compute_n_log_n(new) - _compute_n_log_n(old)
    for other, count in enumerate(counts):
        if count:
            neighbor_gains[cluster, other] += (
                _compute_n_log_n(new + count) - _compute_n_log_n(old + count) - base_change
            )
            neighbor_gains[other, cluster] = neighbor_gains[cluster, other]
    counts[cluster] = new


@jit_compile
def _update_pair_gains(table: _MergeTable, cluster: int) -> None:
    """Recompute `pair_gains` for `cluster`. A merge pools the pair's four internal counts into one."""
    after = table.bigrams[_AFTER]
    for other in range(len(after)):
        within, outgoing = after[cluster, cluster], after[cluster, other]
        incoming, within_other = after[other, cluster], after[other, other]
        table.pair_gains[cluster, other] = table.pair_gains[other, cluster] = (
            _compute_pooling_gain(within + incoming, outgoing + within_other)
            - _compute_pooling_gain(within, outgoing)
            - _compute_pooling_gain(incoming, within_other)
            - 2 * _compute_pooling_gain(table.sizes[cluster], table.sizes[other])
        )


@jit_compile
def _find_best_pair(table: _MergeTable) -> tuple[int, int]:
    best, best_gain = (_REST, _REST), -np.inf
    for first in np.flatnonzero(table.in_use):
        neighbor_gains, pair_gains = table.neighbor_gains[first], table.pair_gains[first]
        for second in range(first):
            if neighbor_gains[second] + pair_gains[second] > best_gain and table.in_use[second]:
                best, best_gain = (int(first), second), neighbor_gains[second] + pair_gains[second]
    return best
