"""SkipNG: CBOW that learns how much each word matters at each distance (Ling et al. 2015)."""

from typing import NamedTuple

import numpy as np

from chartstream.core.arrays import Float32Array, Int32Array, jit_compile
from chartstream.embeddings.corpus import BREAK, Corpus
from chartstream.embeddings.negative_sampling import (
    add_scaled,
    gather_context,
    predict_word,
    train_with_negative_sampling,
)
from chartstream.embeddings.settings import Settings
from chartstream.embeddings.sgd import initialize_vectors


class Weights(NamedTuple):
    """A slot is an index into the context window, from its left end."""

    vectors: Float32Array
    targets: Float32Array
    """Output vectors, used when a word is the prediction target."""
    attention: Float32Array
    """The attention logit of each word in each slot."""
    slot_bias: Float32Array


def train_skipng(corpus: Corpus, settings: Settings) -> Float32Array:
    return fit_skipng(corpus, settings).vectors


def fit_skipng(corpus: Corpus, settings: Settings) -> Weights:
    word_count, slot_count = len(corpus.words), 2 * settings.window + 1
    weights = Weights(
        initialize_vectors(word_count, settings.size, np.random.default_rng(settings.seed)),
        np.zeros((word_count, settings.size), np.float32),
        np.zeros((word_count, slot_count), np.float32),
        np.zeros(slot_count, np.float32),
    )
    train_with_negative_sampling(
        lambda tokens, noise, rate, _: _train_block(weights, tokens, noise, rate), corpus, settings
    )
    return weights


@jit_compile
def _train_block(weights: Weights, tokens: Int32Array, noise: Int32Array, rate: float) -> None:
    vectors, targets, attention, slot_bias = weights
    window, cursor = len(slot_bias) // 2, 0
    positions, scores = np.empty(len(slot_bias), np.int32), np.empty(len(slot_bias), np.float32)
    hidden, gradient = np.empty_like(vectors[0]), np.empty_like(vectors[0])
    for center, word in enumerate(tokens):
        count = gather_context(tokens, center, window, positions)
        if word == BREAK or count == 0:
            continue
        for index in range(count):
            slot = window + positions[index] - center
            scores[index] = attention[tokens[positions[index]], slot] + slot_bias[slot]
        _apply_softmax(scores[:count])
        hidden[:] = 0
        for index in range(count):
            add_scaled(hidden, vectors[tokens[positions[index]]], scores[index])

        cursor = predict_word(hidden, targets, word, noise, cursor, rate, gradient)

        baseline = np.dot(hidden, gradient)
        for index in range(count):
            neighbor, slot = tokens[positions[index]], window + positions[index] - center
            update = scores[index] * (np.dot(vectors[neighbor], gradient) - baseline)
            attention[neighbor, slot] += update
            slot_bias[slot] += update
            # Scaled by `count`, so that uniform attention takes the same step as word2vec's CBOW.
            add_scaled(vectors[neighbor], gradient, scores[index] * count)


@jit_compile
def _apply_softmax(scores: Float32Array) -> None:
    scores -= scores.max()
    np.exp(scores, scores)
    scores /= scores.sum()
