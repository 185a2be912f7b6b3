"""GloVe: vectors whose dot products fit log co-occurrence counts (Pennington et al. 2014)."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array, csr_array

from chartstream.core.arrays import Float32Array, Int32Array, jit_compile
from chartstream.embeddings.corpus import BREAK, Corpus
from chartstream.embeddings.settings import Settings
from chartstream.embeddings.sgd import initialize_vectors, run_sgd

_FULL_WEIGHT_COUNT = 10  # The paper's 100 is for billions of words.
_WEIGHT_POWER = 0.75
_TOKENS_PER_COUNT_BLOCK, _PAIRS_PER_BLOCK = 4_000_000, 100_000


class _Parameters(NamedTuple):
    """The word or context parameters, and AdaGrad's sums of squared gradients."""

    vectors: Float32Array
    vector_squares: Float32Array
    biases: Float32Array
    bias_squares: Float32Array


def train_glove(corpus: Corpus, settings: Settings) -> Float32Array:
    random = np.random.default_rng(settings.seed)
    pairs = count_cooccurrences(corpus, settings.window).tocoo()
    words, contexts = (_create_parameters(len(corpus.words), settings.size, random) for _ in range(2))

    def train_step(pair_indexes: Int32Array, _progress: float, _random: np.random.Generator) -> None:
        _train_pairs(
            words,
            contexts,
            pairs.row[pair_indexes],
            pairs.col[pair_indexes],
            pairs.data[pair_indexes],
            settings.learning_rate,
        )

    run_sgd(
        train_step, np.array_split(random.permutation(pairs.nnz), 1 + pairs.nnz // _PAIRS_PER_BLOCK), settings
    )
    return words.vectors + contexts.vectors


def count_cooccurrences(corpus: Corpus, window: int) -> csr_array:
    """Build the symmetric co-occurrence matrix within `window`, weighting each pair by 1 / distance."""
    shape = (len(corpus.words), len(corpus.words))
    counts = csr_array(shape, dtype=np.float32)
    for block in corpus.split_blocks(_TOKENS_PER_COUNT_BLOCK):
        text_indexes = np.cumsum(block == BREAK)[block >= 0]
        tokens = block[block >= 0]
        for distance in range(1, window + 1):
            first_indexes = np.flatnonzero(text_indexes[:-distance] == text_indexes[distance:])
            weights = np.full(len(first_indexes), 1 / distance, np.float32)
            counts += coo_array((weights, (tokens[first_indexes], tokens[first_indexes + distance])), shape)
    return counts + counts.T


def _create_parameters(count: int, size: int, random: np.random.Generator) -> _Parameters:
    vectors, biases = initialize_vectors(count, size, random), np.zeros(count, np.float32)
    return _Parameters(vectors, np.ones_like(vectors), biases, np.ones_like(biases))


@jit_compile
def _train_pairs(
    words: _Parameters,
    contexts: _Parameters,
    first_indexes: Int32Array,
    second_indexes: Int32Array,
    counts: Float32Array,
    learning_rate: float,
) -> None:
    for pair, count in enumerate(counts):
        word, context = first_indexes[pair], second_indexes[pair]
        product = np.dot(words.vectors[word], contexts.vectors[context])
        error = product + words.biases[word] + contexts.biases[context] - np.log(count)
        error *= min(count / _FULL_WEIGHT_COUNT, 1) ** _WEIGHT_POWER
        _apply_adagrad(words, word, contexts.vectors[context], error, learning_rate)
        _apply_adagrad(contexts, context, words.vectors[word], error, learning_rate)


@jit_compile
def _apply_adagrad(
    parameters: _Parameters, row: int, other: Float32Array, error: float, learning_rate: float
) -> None:
    vector, squares = parameters.vectors[row], parameters.vector_squares[row]
    for index in range(len(vector)):
        gradient = np.float32(error) * other[index]
        squares[index] += gradient * gradient
        # With `/`, Numba checks for zero, and the loop is no longer vectorized.
        vector[index] -= np.float32(learning_rate) * np.divide(gradient, np.sqrt(squares[index]))
    parameters.bias_squares[row] += error * error
    parameters.biases[row] -= learning_rate * error / np.sqrt(parameters.bias_squares[row])
