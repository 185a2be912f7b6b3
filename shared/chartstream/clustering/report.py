"""Statistics of clustered notes: top terms, source by cluster, and duplicate document types."""

import re
from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

import numpy as np

from chartstream.clustering.out_of_core import BaggedNote
from chartstream.core.arrays import Float32Array
from chartstream.core.storage import normalize_l2
from chartstream.features.top_terms import MIN_NOTES, TermCounter

MAX_NAMES = 50_000
"""The limit on distinct sources, and on document types. Further names are omitted from their table."""

_MAX_TERM_NOTES_PER_TYPE = 500
_DUPLICATE_COSINE, _MIN_CANDIDATE_COSINE = 0.9, 0.7
_MIN_TERM_OVERLAP, _MIN_NAME_SIMILARITY = 0.3, 0.6
_TOP_TERM_COUNT = 15
_MAX_CANDIDATES_PER_TYPE = 5


class DuplicateDocTypes(NamedTuple):
    """Two document types and three similarity measures, each from 0 to 1."""

    first: str
    second: str
    cosine: float
    term_overlap: float
    name_similarity: float


class ClusterReport:
    def __init__(self) -> None:
        self.clusters: TermCounter[int] = TermCounter()
        self.doc_types: TermCounter[str] = TermCounter()
        self.sources: dict[str, Counter[int]] = {}
        self._vector_sums: dict[str, Float32Array] = {}

    def add_note(self, note: BaggedNote, vector: Float32Array, cluster_id: int) -> None:
        self.clusters.add(cluster_id, note.terms)
        if note.source in self.sources or len(self.sources) < MAX_NAMES:
            self.sources.setdefault(note.source, Counter())[cluster_id] += 1
        if (name := note.doc_type) and (name in self._vector_sums or len(self._vector_sums) < MAX_NAMES):
            self._vector_sums[name] = self._vector_sums.get(name, 0) + vector
            # Count terms only in a type's first notes, to bound memory.
            self.doc_types.add(
                name, note.terms if self.doc_types.note_counts[name] < _MAX_TERM_NOTES_PER_TYPE else ()
            )

    def find_duplicate_doc_types(self) -> list[DuplicateDocTypes]:
        """Find types with similar mean vectors, confirmed by term overlap or name similarity if marginal."""
        return sorted(self._iter_duplicate_doc_types(), key=lambda pair: -pair.cosine)

    def _iter_duplicate_doc_types(self) -> Iterator[DuplicateDocTypes]:
        names = sorted(name for name, count in self.doc_types.note_counts.items() if count >= MIN_NOTES)
        means = np.array([normalize_l2(self._vector_sums[name]) for name in names])
        terms = [set(self.doc_types.get_top_terms(name, _TOP_TERM_COUNT)) for name in names]
        for first in range(len(names) - 1):
            cosines = means[first + 1 :] @ means[first]
            candidates = np.flatnonzero(cosines >= _MIN_CANDIDATE_COSINE)
            for offset in candidates[np.argsort(-cosines[candidates])[:_MAX_CANDIDATES_PER_TYPE]].tolist():
                second = first + 1 + offset
                term_overlap = len(terms[first] & terms[second]) / max(
                    min(len(terms[first]), len(terms[second])), 1
                )
                name_similarity = SequenceMatcher(
                    None, _normalize_name(names[first]), _normalize_name(names[second])
                ).ratio()
                if (
                    cosines[offset] >= _DUPLICATE_COSINE
                    or term_overlap >= _MIN_TERM_OVERLAP
                    or name_similarity >= _MIN_NAME_SIMILARITY
                ):
                    yield DuplicateDocTypes(
                        names[first], names[second], float(cosines[offset]), term_overlap, name_similarity
                    )


def _normalize_name(name: str) -> str:
    return " ".join(sorted(re.findall(r"[^\W_]+", name[:200].casefold())))
