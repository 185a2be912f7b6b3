"""Fit a feature space to a sample of notes. Inference must not import this module: SciPy loads slowly."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from sklearn.utils.extmath import randomized_svd

from chartstream.core.arrays import BoolArray, Float32Array, Int64Array
from chartstream.features.bags import SUBLINEAR_TF, Bag, compute_idf
from chartstream.features.extractor import BLOCKS, Bags, Block, FeatureExtractor, get_input_block
from chartstream.features.space import FeatureSpace, TermTable
from chartstream.features.vocabulary import Vocabulary
from chartstream.text.hashing import ABSENT, build_key_table, lookup_keys

DIMENSIONS = 48

_MAX_TERMS = 12_000
_MIN_NOTES_TO_PRUNE_SINGLETONS = 50
# SVD components from few notes are noisy, so their weight relative to the embeddings is halved at this count.
_SHRINKAGE_NOTE_COUNT = 400
_FREQUENT_TERM_CLUSTER_SPAN = 3
_MIN_FREQUENCY_CUTOFF = 10
_MAX_BOILERPLATE_CLINICAL_FRACTION = 0.6
_CLUSTERS_PER_LAYOUT_DIRECTION = 10
_MAX_LAYOUT_DIRECTIONS = 3


def count_document_frequencies(bags: Sequence[Bag]) -> tuple[Int64Array, Int64Array]:
    """Return every term and its document frequency, in descending order of frequency."""
    keys, frequencies = np.unique(concatenate_bags(bags).keys, return_counts=True)
    order = np.argsort(-frequencies, kind="stable")
    return keys[order], frequencies[order]


def concatenate_bags(bags: Sequence[Bag]) -> Bag:
    """Concatenate `bags` without merging repeated keys."""
    return Bag(
        np.concatenate([np.empty(0, np.int64), *(bag.keys for bag in bags)]),
        np.concatenate([np.empty(0, np.uint8), *(bag.counts for bag in bags)]),
    )


def build_tf_idf_matrix(bags: Sequence[Bag], keys: Int64Array, weights: Float32Array) -> csr_array:
    """Build a sparse matrix with one L2-normalized row per bag and one column per key."""
    terms = concatenate_bags(bags)
    rows = np.repeat(np.arange(len(bags), dtype=np.int32), [len(bag.keys) for bag in bags])
    columns = lookup_keys(build_key_table(keys), terms.keys)
    known = columns != ABSENT
    rows, columns = rows[known], columns[known]
    values = SUBLINEAR_TF[terms.counts[known]] * weights[columns]
    values /= np.sqrt(np.bincount(rows, values**2, len(bags))).clip(min=1e-12)[rows]
    return csr_array((values, (rows, columns)), shape=(len(bags), len(keys)))


def compute_svd_components(matrix: csr_array | Float32Array, component_count: int, seed: int) -> Float32Array:
    """Return up to `component_count` right singular vectors as columns, by truncated SVD."""
    component_count = min(component_count, *matrix.shape)
    if component_count == 0:
        return np.zeros((matrix.shape[1], 0), np.float32)
    _, singular_values, directions = randomized_svd(matrix, component_count, n_iter=4, random_state=seed)
    return np.ascontiguousarray(directions[singular_values > singular_values[0] * 1e-3].T, np.float32)


def fit_space(
    notes: Sequence[Bags],
    extractor: FeatureExtractor,
    weights: Mapping[Block, float],
    cluster_count: int,
    seed: int,
    dimensions: int = DIMENSIONS,
) -> FeatureSpace:
    """Fit a space in which clusters follow subject rather than format.

    Args:
        weights: The blocks to use, and the weight of each.
        cluster_count: The expected number of clusters. It sets the boilerplate frequency cutoff and the
            number of layout directions: a word in 10% of the notes is boilerplate among 30 clusters, but may
            define one of 3.
    """
    frequency_cutoff = max(
        len(notes) * max(0.1, _FREQUENT_TERM_CLUSTER_SPAN / cluster_count), _MIN_FREQUENCY_CUTOFF
    )
    fitter = _SpaceFitter(extractor.vocabulary, frequency_cutoff, dimensions, seed)
    tables, block_vectors, scales = {}, [], []
    for block in filter(weights.__contains__, BLOCKS):
        bags = [note[get_input_block(block)] for note in notes]
        tables[block] = fitter.fit_topics(bags) if block == "embeddings" else fitter.fit_terms(block, bags)
        block_vectors.append(_project_bags(tables[block], bags))
        shrinkage = 1 if block == "embeddings" else len(notes) / (len(notes) + _SHRINKAGE_NOTE_COUNT)
        scales += [shrinkage * weights[block] / _compute_scale(block_vectors[-1])] * block_vectors[-1].shape[
            1
        ]
    words = [note["words"] for note in notes]
    layout = fitter.fit_layout(
        words, min(cluster_count // _CLUSTERS_PER_LAYOUT_DIRECTION, _MAX_LAYOUT_DIRECTIONS)
    )
    projection, bias = fitter.fit_projection(
        np.hstack(block_vectors), np.array(scales), _project_bags(layout, words)
    )
    return FeatureSpace(extractor, tables, layout, projection, bias)


@dataclass(frozen=True)
class _SpaceFitter:
    vocabulary: Vocabulary
    frequency_cutoff: float
    dimensions: int
    seed: int

    def fit_terms(self, block: Block, bags: Sequence[Bag]) -> TermTable:
        keys, frequencies = count_document_frequencies(bags)
        selected = frequencies >= (1 if len(bags) < _MIN_NOTES_TO_PRUNE_SINGLETONS else 2)
        if block != "headings":
            selected &= ~self._is_boilerplate(keys, frequencies)
        if block == "unigrams":
            selected &= self.vocabulary.find_rows(keys) != ABSENT
        keys, frequencies = keys[selected][:_MAX_TERMS], frequencies[selected][:_MAX_TERMS]
        weights = compute_idf(frequencies, len(bags))
        if block == "words":
            weights *= self.vocabulary.get_term_weights(self.vocabulary.find_rows(keys))
        return self._fit_table(bags, keys, weights, self.dimensions)

    def fit_topics(self, bags: Sequence[Bag]) -> TermTable:
        """Weight every vocabulary topic, even of words absent from `bags`, to represent new subjects."""
        keys, frequencies = count_document_frequencies(bags)
        stems = self.vocabulary.stems[: len(self.vocabulary.topics)]
        frequencies = np.append(frequencies, 0)[lookup_keys(build_key_table(keys), stems)]
        weights = compute_idf(frequencies, len(bags)) * ~self._is_boilerplate(stems, frequencies)
        return TermTable(stems, weights, self.vocabulary.topics)

    def fit_layout(self, bags: Sequence[Bag], component_count: int) -> TermTable:
        """Fit on frequent words with no medical topic, so that a large subject is not removed as format."""
        keys, frequencies = count_document_frequencies(bags)
        selected = (frequencies > self.frequency_cutoff) & ~self.vocabulary.has_topic(
            self.vocabulary.find_rows(keys)
        )
        return self._fit_table(
            bags, keys[selected], compute_idf(frequencies[selected], len(bags)), component_count
        )

    def fit_projection(
        self, blocks: Float32Array, scales: Float32Array, layout: Float32Array
    ) -> tuple[Float32Array, Float32Array]:
        """Fit one affine map that scales the blocks, regresses out `layout`, and reduces by SVD."""
        stacked = np.hstack([blocks, layout]).astype(np.float64)
        mean = stacked.mean(axis=0)
        centered = stacked - mean
        width = blocks.shape[1]
        coefficients = np.linalg.lstsq(centered[:, width:], centered[:, :width] * scales, rcond=1e-3)[0]
        residual = np.vstack([np.diag(scales), -coefficients])
        directions = compute_svd_components(centered @ residual, self.dimensions, self.seed)
        projection = np.pad(residual @ directions, [(0, 0), (0, self.dimensions - directions.shape[1])])
        return projection.astype(np.float32), (-mean @ projection).astype(np.float32)

    def _is_boilerplate(self, keys: Int64Array, frequencies: Int64Array) -> BoolArray:
        """Mask frequent terms, except strongly clinical ones such as "cataract" at an eye hospital."""
        clinical = np.append(self.vocabulary.clinical_fractions, 0)[self.vocabulary.find_rows(keys)]
        boilerplate: BoolArray = (frequencies > self.frequency_cutoff) & (
            clinical < _MAX_BOILERPLATE_CLINICAL_FRACTION
        )
        return boilerplate

    def _fit_table(
        self, bags: Sequence[Bag], keys: Int64Array, weights: Float32Array, component_count: int
    ) -> TermTable:
        return TermTable.from_loadings(
            keys,
            weights,
            compute_svd_components(build_tf_idf_matrix(bags, keys, weights), component_count, self.seed),
        )


def _project_bags(table: TermTable, bags: Sequence[Bag]) -> Float32Array:
    return np.array([table.project(bag) for bag in bags])


def _compute_scale(vectors: Float32Array) -> float:
    """Return the divisor that equalizes block variance, with a floor for near-constant blocks."""
    return max(float(np.sqrt(vectors.var(axis=0).sum())), 0.3)
