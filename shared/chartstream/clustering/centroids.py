"""Cluster centroids, and the matching of cluster ids across feature spaces."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress, count
from pathlib import Path
from typing import Self

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from chartstream.core.arrays import Float32Array, Int32Array, Int64Array
from chartstream.records.monitoring import PackedCentroids

NAME_TERM_COUNT = 3
_MIN_SHARED_TERMS = 3
_FILE_NAME = "centroids.json"


@dataclass(frozen=True, eq=False)
class Centroids:
    """Parallel arrays with one row per cluster.

    Attributes:
        ids: Stable when rows are added or removed.
        weights: The effective note count of each centroid, which sets its online learning rate.
        terms: The top terms of each cluster, best first.
    """

    ids: Int32Array
    vectors: Float32Array
    weights: Float32Array
    terms: tuple[tuple[str, ...], ...]

    @classmethod
    def from_vectors(
        cls, vectors: ArrayLike, weights: ArrayLike, terms: Sequence[Sequence[str]] | None = None
    ) -> Self:
        """Create centroids with consecutive ids from 0."""
        rows = np.asarray(vectors, np.float32)
        cluster_terms = ((),) * len(rows) if terms is None else tuple(map(tuple, terms))
        return cls(np.arange(len(rows), dtype=np.int32), rows, np.asarray(weights, np.float32), cluster_terms)

    def __len__(self) -> int:
        return len(self.ids)

    def __contains__(self, cluster_id: int) -> bool:
        return cluster_id in self.ids.tolist()

    def get_row(self, cluster_id: int) -> int:
        return int(np.flatnonzero(self.ids == cluster_id)[0])

    def get_name(self, row: int) -> str:
        return ", ".join(self.terms[row][:NAME_TERM_COUNT]) or f"cluster {self.ids[row]}"

    def find_nearest_id(self, vector: Float32Array) -> int:
        return int(self.ids[self.find_nearest_rows(vector)])

    def find_nearest_ids(self, vectors: Float32Array) -> list[int]:
        ids: list[int] = self.ids[self.find_nearest_rows(vectors)].tolist()
        return ids

    def find_nearest_rows(self, vectors: Float32Array) -> Int64Array:
        """Return the row of the nearest centroid to each vector, by Euclidean distance."""
        rows: Int64Array = (vectors @ self.vectors.T - self._half_squared_norms).argmax(axis=-1)
        return rows

    @cached_property
    def _half_squared_norms(self) -> Float32Array:
        norms: Float32Array = np.square(self.vectors).sum(axis=1) / 2
        return norms

    def with_cluster(
        self, cluster_id: int, vector: Float32Array, weight: float, terms: tuple[str, ...]
    ) -> Self:
        ids, weights = np.append(self.ids, np.int32(cluster_id)), np.append(self.weights, np.float32(weight))
        return type(self)(ids, np.vstack([self.vectors, vector]), weights, (*self.terms, terms))

    def remove_cluster(self, cluster_id: int) -> Self:
        keep_mask = self.ids != cluster_id
        return type(self)(
            self.ids[keep_mask],
            self.vectors[keep_mask],
            self.weights[keep_mask],
            tuple(compress(self.terms, keep_mask)),
        )

    def to_record(self) -> PackedCentroids:
        return PackedCentroids(
            tuple(self.ids.tolist()), self.vectors.tobytes(), tuple(self.weights.tolist()), self.terms
        )

    @classmethod
    def from_record(cls, record: PackedCentroids) -> Self:
        vectors = np.frombuffer(record.vectors, np.float32).reshape(len(record.ids), -1)
        return cls(
            np.array(record.ids, np.int32), vectors, np.array(record.weights, np.float32), record.terms
        )

    def save(self, directory: Path) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        (directory / _FILE_NAME).write_bytes(msgspec.json.encode(self.to_record()))

    @classmethod
    def load(cls, directory: Path) -> Self:
        return cls.from_record(
            msgspec.json.decode((directory / _FILE_NAME).read_bytes(), type=PackedCentroids)
        )


def match_cluster_ids(old: Centroids, new: Centroids, unused_id: int) -> Centroids:
    """Return `new` with the ids of the `old` clusters that share the most terms.

    Terms are compared because vectors from different spaces are not comparable. Unmatched clusters get
    consecutive ids from `unused_id`.
    """
    pairs = [
        (len(set(old_terms) & set(new_terms)), row, cluster_id)
        for row, new_terms in enumerate(new.terms)
        for cluster_id, old_terms in zip(old.ids.tolist(), old.terms, strict=True)
    ]
    matched_ids: dict[int, int] = {}
    for shared_count, row, cluster_id in sorted(pairs, key=lambda pair: -pair[0]):
        if (
            shared_count >= _MIN_SHARED_TERMS
            and row not in matched_ids
            and cluster_id not in matched_ids.values()
        ):
            matched_ids[row] = cluster_id
    new_ids = count(unused_id)
    ids = [matched_ids[row] if row in matched_ids else next(new_ids) for row in range(len(new))]
    return replace(new, ids=np.array(ids, np.int32))
