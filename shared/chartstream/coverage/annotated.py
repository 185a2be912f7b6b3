"""The vector and metadata that a bundle stores for each annotated note."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from chartstream.core.arrays import Float32Array, Int32Array, Int64Array
from chartstream.core.storage import (
    Arrays,
    dequantize_unit_vectors,
    load_arrays,
    quantize_unit_vectors,
    save_arrays,
)

_FILE_NAME = "annotated.npz"


class AnnotationCounts(NamedTuple):
    notes: int
    entities: int


@dataclass(frozen=True, eq=False)
class AnnotatedNotes:
    """One row per note. `vectors` are in the bundle's feature space; a missing document type is empty."""

    vectors: Float32Array
    entities: Int32Array
    sources: NDArray[np.str_]
    doc_types: NDArray[np.str_]

    def __len__(self) -> int:
        return len(self.entities)

    def count_by_cluster(self, cluster_indexes: Int64Array, cluster_count: int) -> list[AnnotationCounts]:
        """Count the annotated notes of each cluster, given the cluster index of each note."""
        return self._count_by_group(cluster_indexes, cluster_count)

    def count_by_source(self) -> dict[str, AnnotationCounts]:
        return self._count_by_name(self.sources)

    def count_by_doc_type(self) -> dict[str, AnnotationCounts]:
        return {name: counts for name, counts in self._count_by_name(self.doc_types).items() if name}

    def _count_by_name(self, names: NDArray[np.str_]) -> dict[str, AnnotationCounts]:
        distinct, groups = np.unique(names, return_inverse=True)
        return dict(
            zip(distinct.tolist(), self._count_by_group(groups.astype(np.int32), len(distinct)), strict=True)
        )

    def _count_by_group(self, groups: Int32Array | Int64Array, group_count: int) -> list[AnnotationCounts]:
        notes, entities = (
            np.bincount(groups, minlength=group_count),
            np.bincount(groups, self.entities, group_count),
        )
        return list(map(AnnotationCounts, notes.tolist(), entities.astype(int).tolist(), strict=True))

    def save(self, directory: Path) -> None:
        arrays: Arrays = {
            "vectors": quantize_unit_vectors(self.vectors),
            "entities": self.entities,
            "sources": self.sources,
            "doc_types": self.doc_types,
        }
        save_arrays(directory / _FILE_NAME, arrays)

    @classmethod
    def load(cls, directory: Path) -> Self:
        arrays = load_arrays(directory / _FILE_NAME)
        return cls(
            vectors=dequantize_unit_vectors(arrays["vectors"]),
            entities=arrays["entities"],
            sources=arrays["sources"],
            doc_types=arrays["doc_types"],
        )
