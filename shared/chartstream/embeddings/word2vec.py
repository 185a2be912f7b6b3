"""CBOW and skip-gram (Mikolov et al. 2013), and fastText (Bojanowski et al. 2017)."""

import numpy as np
from scipy.sparse import csr_array

from chartstream.core.arrays import Float32Array, Int32Array, jit_compile_fast_math
from chartstream.embeddings.corpus import BREAK, Corpus
from chartstream.embeddings.negative_sampling import (
    add_scaled,
    gather_context,
    predict_word,
    train_with_negative_sampling,
)
from chartstream.embeddings.settings import Settings
from chartstream.embeddings.sgd import initialize_vectors

_NGRAM_LENGTHS = (4, 5)


def train_word2vec(corpus: Corpus, settings: Settings) -> Float32Array:
    """Return one vector per word of `corpus`, trained by `settings.method`: cbow, skipgram or fasttext."""
    subwords = _index_subwords(corpus.words, _NGRAM_LENGTHS if settings.method == "fasttext" else ())
    inputs = initialize_vectors(subwords.shape[1], settings.size, np.random.default_rng(settings.seed))
    targets = np.zeros((len(corpus.words), settings.size), np.float32)

    def train_block(tokens: Int32Array, noise: Int32Array, rate: float, random: np.random.Generator) -> None:
        # A random window size per token gives nearer words more weight.
        windows = random.integers(1, settings.window + 1, len(tokens), np.int32)
        if settings.method == "cbow":
            _train_cbow(inputs, targets, tokens, windows, noise, rate)
        else:
            _train_skipgram(inputs, subwords.indptr, subwords.indices, targets, tokens, windows, noise, rate)

    train_with_negative_sampling(train_block, corpus, settings)
    vectors: Float32Array = subwords @ inputs
    return vectors


def _index_subwords(words: list[str], lengths: tuple[int, ...]) -> csr_array:
    """Build the matrix that averages each word's input rows: its own, and its character n-grams'."""
    ngram_rows: dict[str, int] = {}
    rows, starts = [], [0]
    for index, word in enumerate(f"<{word}>" for word in words):
        ngrams = (word[start : start + size] for size in lengths for start in range(len(word) - size + 1))
        rows += [index, *(len(words) + ngram_rows.setdefault(ngram, len(ngram_rows)) for ngram in ngrams)]
        starts.append(len(rows))
    counts = np.diff(starts)
    return csr_array((np.repeat(1 / counts, counts).astype(np.float32), rows, starts))


@jit_compile_fast_math
def _train_cbow(
    inputs: Float32Array,
    targets: Float32Array,
    tokens: Int32Array,
    windows: Int32Array,
    noise: Int32Array,
    rate: float,
) -> None:
    hidden, gradient = np.empty_like(inputs[0]), np.empty_like(inputs[0])
    positions, cursor = np.empty(2 * len(tokens), np.int32), 0
    for center, word in enumerate(tokens):
        count = gather_context(tokens, center, windows[center], positions)
        if word == BREAK or count == 0:
            continue
        hidden[:] = 0
        for position in positions[:count]:
            add_scaled(hidden, inputs[tokens[position]], 1 / count)
        cursor = predict_word(hidden, targets, word, noise, cursor, rate, gradient)
        for position in positions[:count]:
            add_scaled(inputs[tokens[position]], gradient, 1.0)


@jit_compile_fast_math
def _train_skipgram(
    inputs: Float32Array,
    starts: Int32Array,
    rows: Int32Array,
    targets: Float32Array,
    tokens: Int32Array,
    windows: Int32Array,
    noise: Int32Array,
    rate: float,
) -> None:
    """`rows[starts[word] : starts[word + 1]]` index the inputs whose mean represents `word`."""
    hidden, gradient, total = np.empty_like(inputs[0]), np.empty_like(inputs[0]), np.empty_like(inputs[0])
    positions, cursor = np.empty(2 * len(tokens), np.int32), 0
    for center, word in enumerate(tokens):
        if word == BREAK:
            continue
        word_rows = rows[starts[word] : starts[word + 1]]
        hidden[:] = 0
        total[:] = 0
        for row in word_rows:
            add_scaled(hidden, inputs[row], 1 / len(word_rows))
        # Every input row takes the same update, so only their mean is updated until the window ends.
        for position in positions[: gather_context(tokens, center, windows[center], positions)]:
            cursor = predict_word(hidden, targets, tokens[position], noise, cursor, rate, gradient)
            add_scaled(hidden, gradient, 1.0)
            add_scaled(total, gradient, 1.0)
        for row in word_rows:
            add_scaled(inputs[row], total, 1.0)
