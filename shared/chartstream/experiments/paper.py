"""Haridas and Kim's (2020) clustering as published: sparse tf-idf blocks, concatenated, then k-means."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array, hstack
from sklearn.cluster import KMeans

from chartstream.core.arrays import Float32Array, Int64Array
from chartstream.features.bags import Bag, compute_idf
from chartstream.features.extractor import Bags, Block, get_input_block
from chartstream.features.space_fit import build_tf_idf_matrix, concatenate_bags, count_document_frequencies
from chartstream.features.vocabulary import Vocabulary
from chartstream.features.vocabulary_fit import get_stop_words
from chartstream.text.hashing import ABSENT

_FREQUENT_TERM_FRACTION = 0.001
_RARE_NGRAM_MAX_COUNT = 30


@dataclass(frozen=True)
class PaperFeatures:
    """Each block's terms and their weights. Here `words` are the paper's unfiltered unigrams."""

    columns: dict[Block, tuple[Int64Array, Float32Array]]

    @classmethod
    def fit(cls, notes: Sequence[Bags], blocks: Sequence[Block], vocabulary: Vocabulary) -> Self:
        return cls({block: _select_columns(block, _get_bags(notes, block), vocabulary) for block in blocks})

    def build_matrix(self, notes: Sequence[Bags]) -> csr_array:
        parts = [
            build_tf_idf_matrix(_get_bags(notes, block), *columns) for block, columns in self.columns.items()
        ]
        stacked = hstack(parts, format="csr")
        # scikit-learn takes only 32-bit indices.
        stacked.indices, stacked.indptr = stacked.indices.astype(np.int32), stacked.indptr.astype(np.int32)
        return stacked


def fit_paper_kmeans(matrix: csr_array, cluster_count: int, seed: int, restart_count: int = 10) -> KMeans:
    return KMeans(min(cluster_count, matrix.shape[0]), n_init=restart_count, random_state=seed).fit(matrix)


def _get_bags(notes: Sequence[Bags], block: Block) -> list[Bag]:
    return [note[get_input_block(block)] for note in notes]


def _select_columns(
    block: Block, bags: Sequence[Bag], vocabulary: Vocabulary
) -> tuple[Int64Array, Float32Array]:
    keys, frequencies = count_document_frequencies(bags)
    kept = np.ones(len(keys), np.bool_)
    if block in ("words", "unigrams"):
        kept = ~np.isin(keys, get_stop_words())
        kept[np.flatnonzero(kept)[: round(_FREQUENT_TERM_FRACTION * len(keys))]] = False
    if block == "unigrams":
        kept &= vocabulary.find_rows(keys) != ABSENT
    if block in ("bigrams", "trigrams"):
        ngrams, counts = np.unique(np.repeat(*concatenate_bags(bags)), return_counts=True)
        kept = np.isin(keys, ngrams[counts > _RARE_NGRAM_MAX_COUNT])
    return keys[kept], compute_idf(frequencies[kept], len(bags))
