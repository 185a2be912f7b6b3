"""An inverted index of the annotated notes' words, for nearest-neighbor search."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from chartstream.core.arrays import Float32Array, Int32Array, Int64Array, UInt8Array, jit_compile
from chartstream.core.storage import Arrays, load_arrays, save_arrays
from chartstream.features.bags import SUBLINEAR_TF, Bag, compute_idf
from chartstream.features.vocabulary import Vocabulary
from chartstream.text.hashing import KeyTable, build_key_table, lookup_keys

# A search reads only each word's highest-weighted postings, so its cost does not grow with the index.
_MAX_POSTINGS_PER_WORD = 256
_FILE_NAME = "index.npz"


@dataclass(frozen=True, eq=False)
class InvertedIndex:
    """Posting lists in compressed sparse row form. Word order is not stored.

    Word `stems[i]` occurs `counts[j]` times in note `note_indexes[j]`, for j in `range(offsets[i], offsets[i
    + 1])`. `norms` are the L2 norms of the notes' tf-idf vectors.
    """

    stems: Int64Array
    offsets: Int64Array
    note_indexes: Int32Array
    counts: UInt8Array
    norms: Float32Array

    @classmethod
    def build(cls, bags: Sequence[Bag], vocabulary: Vocabulary) -> Self:
        note_indexes = np.repeat(np.arange(len(bags), dtype=np.int32), [len(bag.keys) for bag in bags])
        counts = np.concatenate([bag.counts for bag in bags])
        keys = np.concatenate([bag.keys for bag in bags])
        stems, frequencies = np.unique(keys, return_counts=True)
        word_indexes = lookup_keys(build_key_table(stems), keys)
        weights = compute_idf(frequencies, len(bags)) * vocabulary.get_term_weights(
            vocabulary.find_rows(stems)
        )
        squared_norms = np.bincount(
            note_indexes, (SUBLINEAR_TF[counts] * weights[word_indexes]) ** 2, len(bags)
        )
        norms = np.sqrt(squared_norms).astype(np.float32)
        order = np.lexsort((-SUBLINEAR_TF[counts] / norms[note_indexes], word_indexes))
        return cls(
            stems, np.concatenate([[0], frequencies.cumsum()]), note_indexes[order], counts[order], norms
        )

    def __len__(self) -> int:
        return len(self.norms)

    def to_bags(self) -> list[Bag]:
        """Reconstruct the bags that the index was built from."""
        order = np.argsort(self.note_indexes, kind="stable")
        boundaries = np.searchsorted(self.note_indexes[order], np.arange(1, len(self)))
        keys = np.repeat(self.stems, np.diff(self.offsets))[order]
        return list(
            map(Bag, np.split(keys, boundaries), np.split(self.counts[order], boundaries), strict=True)
        )

    def find_postings(self, stems: Int64Array) -> tuple[Int64Array, Int64Array]:
        """Return the start offset and the length of each stem's posting list."""
        rows = lookup_keys(self._key_table, stems)
        return self.offsets[rows], self._frequencies[rows]

    def find_nearest_notes(
        self, starts: Int64Array, frequencies: Int64Array, weights: Float32Array, limit: int
    ) -> tuple[Int32Array, Float32Array]:
        """Return the `limit` notes with the highest weighted sums over the postings, and those sums."""
        return _score_postings(
            starts, frequencies, weights, self.note_indexes, self._normalized_tf, len(self), limit
        )

    @cached_property
    def _key_table(self) -> KeyTable:
        return build_key_table(self.stems)

    @cached_property
    def _frequencies(self) -> Int64Array:
        return np.append(np.diff(self.offsets), 0)  # An absent word's row is -1.

    @cached_property
    def _normalized_tf(self) -> Float32Array:
        return SUBLINEAR_TF[self.counts] / self.norms[self.note_indexes]

    def save(self, directory: Path) -> None:
        note_indexes = self.note_indexes.astype(np.min_scalar_type(len(self)))
        arrays: Arrays = {
            "stems": self.stems,
            "notes": note_indexes,
            "counts": self.counts,
            "lengths": self.norms,
        }
        save_arrays(directory / _FILE_NAME, arrays | {"frequencies": np.diff(self.offsets).astype(np.int32)})

    @classmethod
    def load(cls, directory: Path) -> Self:
        arrays = load_arrays(directory / _FILE_NAME)
        offsets = np.concatenate([[0], arrays["frequencies"].cumsum()])
        return cls(
            arrays["stems"], offsets, arrays["notes"].astype(np.int32), arrays["counts"], arrays["lengths"]
        )


@jit_compile
def _score_postings(
    starts: Int64Array,
    frequencies: Int64Array,
    weights: Float32Array,
    note_indexes: Int32Array,
    normalized_tf: Float32Array,
    note_count: int,
    limit: int,
) -> tuple[Int32Array, Float32Array]:
    scores = np.zeros(note_count, np.float32)
    for word_index, start in enumerate(starts):
        for posting in range(start, start + min(frequencies[word_index], _MAX_POSTINGS_PER_WORD)):
            scores[note_indexes[posting]] += weights[word_index] * normalized_tf[posting]
    return _select_top_k(scores, limit)


@jit_compile
def _select_top_k(scores: Float32Array, limit: int) -> tuple[Int32Array, Float32Array]:
    """Select the top `limit` scores by partial insertion sort. Unfilled entries are zero."""
    rows, top_scores = np.zeros(limit, np.int32), np.zeros(limit, np.float32)
    for row, score in enumerate(scores):
        index = limit - 1
        if score > top_scores[index]:
            while index > 0 and score > top_scores[index - 1]:
                rows[index], top_scores[index] = rows[index - 1], top_scores[index - 1]
                index -= 1
            rows[index], top_scores[index] = row, score
    return rows, top_scores
