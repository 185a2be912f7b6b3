"""Nearest-neighbor comparison of a note with the annotated notes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from chartstream.core.arrays import Float32Array, Int32Array
from chartstream.core.storage import (
    dequantize_unit_vectors,
    load_arrays,
    normalize_l2,
    quantize_unit_vectors,
    save_arrays,
)
from chartstream.coverage.inverted_index import InvertedIndex
from chartstream.coverage.register import RegisterCounts, count_register_words
from chartstream.features.bags import SUBLINEAR_TF, Bag, compute_idf
from chartstream.features.vocabulary import Vocabulary
from chartstream.text.hashing import ABSENT

NEIGHBOR_COUNT = 6

_CANDIDATE_COUNT = 32
_BASELINE_UNKNOWN_FRACTION = 0.05  # The typical fraction of names and typos among a clinical note's words.
_FILE_NAME = "topics.npz"


class SimilarityFeatures(NamedTuple):
    """The inputs of a coverage score.

    Attributes:
        similarities: For each neighbor, tf-idf cosine times topic similarity. A word that is in no annotated
            note has the highest IDF and matches nothing.
        familiar: The fraction of the note's words that occur in annotated notes.
        clinical: The ratio of strongly clinical words to words that are neither medical nor in annotated
            notes.
    """

    neighbor_indexes: Int32Array
    similarities: Float32Array
    familiar: float
    clinical: float
    distinct_word_count: int
    register: RegisterCounts

    @property
    def similarity(self) -> float:
        return float(self.similarities.sum()) / len(self.similarities)


@dataclass(frozen=True, eq=False)
class ReferenceCorpus:
    """The annotated notes' words and topics. It is independent of the feature space, so a refit keeps it."""

    vocabulary: Vocabulary
    index: InvertedIndex
    mean_topic: Float32Array
    topics: NDArray[np.int8]

    @classmethod
    def build(cls, bags: Sequence[Bag], vocabulary: Vocabulary) -> Self:
        index = InvertedIndex.build(bags, vocabulary)

        def compute_bag_topic(bag: Bag) -> Float32Array:
            weights = SUBLINEAR_TF[bag.counts] * compute_idf(index.find_postings(bag.keys)[1], len(index))
            return _compute_topic(vocabulary, vocabulary.find_rows(bag.keys), weights)

        topics = np.array([compute_bag_topic(bag) for bag in bags])
        # Shrink the mean towards zero, or centering a few notes on one subject would remove that subject.
        mean = np.asarray(topics.sum(axis=0) / (len(topics) + 20), np.float32)
        return cls(vocabulary, index, mean, quantize_unit_vectors(topics - mean))

    def compute_similarity(self, bag: Bag, excluded_row: int | None = None) -> SimilarityFeatures:
        """Compare `bag` with the annotated notes.

        Args:
            excluded_row: The annotated note that `bag` was taken from, for leave-one-out comparison.
        """
        rows = self.vocabulary.find_rows(bag.keys)
        starts, frequencies = self.index.find_postings(bag.keys)
        other_frequencies = frequencies if excluded_row is None else frequencies - 1
        idf = compute_idf(other_frequencies, len(self.index))
        term_weights = idf * self.vocabulary.get_term_weights(rows)
        tf = SUBLINEAR_TF[bag.counts]
        query = normalize_l2(tf * term_weights) * term_weights
        note_indexes, overlaps = self.index.find_nearest_notes(starts, frequencies, query, _CANDIDATE_COUNT)
        if excluded_row is not None:
            overlaps[note_indexes == excluded_row] = 0

        topic = normalize_l2(_compute_topic(self.vocabulary, rows, tf * idf) - self.mean_topic)
        similarities = overlaps * np.square(
            (1 + dequantize_unit_vectors(self.topics[note_indexes]) @ topic) / 2
        )
        top_indexes = np.argsort(-similarities)[:NEIGHBOR_COUNT]
        word_counts = bag.counts.astype(np.float32)
        unknown_fraction = float((rows == ABSENT) @ (1 / (other_frequencies + 1))) / max(len(rows), 1)
        return SimilarityFeatures(
            note_indexes[top_indexes],
            similarities[top_indexes],
            familiar=float(word_counts @ (other_frequencies / (other_frequencies + 1)))
            / max(float(word_counts.sum()), 1),
            clinical=self.vocabulary.compute_clinical_fraction(rows)
            / (unknown_fraction + _BASELINE_UNKNOWN_FRACTION),
            distinct_word_count=len(rows),
            register=count_register_words(bag.keys, other_frequencies / len(self.index)),
        )

    def save(self, directory: Path) -> None:
        self.index.save(directory)
        save_arrays(directory / _FILE_NAME, {"mean_topic": self.mean_topic, "topics": self.topics})

    @classmethod
    def load(cls, directory: Path, vocabulary: Vocabulary) -> Self:
        arrays = load_arrays(directory / _FILE_NAME)
        return cls(
            vocabulary,
            InvertedIndex.load(directory),
            mean_topic=arrays["mean_topic"],
            topics=arrays["topics"],
        )


def _compute_topic(vocabulary: Vocabulary, rows: Int32Array, weights: Float32Array) -> Float32Array:
    known = vocabulary.has_topic(rows)
    return normalize_l2(weights[known] @ vocabulary.topics.take(rows[known], axis=0))
