"""Subsampling and negative sampling (Mikolov et al. 2013), shared by word2vec, fastText and SkipNG."""

from collections.abc import Callable

import numpy as np

from chartstream.core.arrays import Float32Array, Int32Array, jit_compile_fast_math
from chartstream.embeddings.corpus import BREAK, RARE, Corpus
from chartstream.embeddings.settings import NEGATIVE_SAMPLE_COUNT, Settings
from chartstream.embeddings.sgd import run_sgd

_NOISE_POWER = 0.75
_NOISE_TABLE_SIZE = 1 << 20

type BlockTrainer = Callable[[Int32Array, Int32Array, float, np.random.Generator], None]
"""Takes subsampled tokens, a table of words drawn from the noise distribution, and the learning rate."""


def train_with_negative_sampling(train_block: BlockTrainer, corpus: Corpus, settings: Settings) -> None:
    """Call `train_block` on every subsampled block of `corpus`, once per epoch."""
    random = np.random.default_rng(settings.seed)
    weights = corpus.counts**_NOISE_POWER
    noise_table = random.choice(len(weights), _NOISE_TABLE_SIZE, p=weights / weights.sum()).astype(np.int32)
    keep_probabilities = _compute_keep_probabilities(corpus, settings.sample)

    def train_step(block: Int32Array, progress: float, random: np.random.Generator) -> None:
        tokens = block[random.random(len(block)) < keep_probabilities[block]]
        # A random rotation of the shuffled table is a fresh sample, and is read sequentially.
        noise = noise_table[random.integers(_NOISE_TABLE_SIZE // 2) :]
        train_block(tokens, noise, settings.compute_learning_rate(progress), random)

    run_sgd(train_step, corpus.split_blocks(), settings)


def _compute_keep_probabilities(corpus: Corpus, sample: float) -> Float32Array:
    ratios = sample * corpus.counts.sum() / corpus.counts
    probabilities = np.concatenate([np.sqrt(ratios) + ratios, np.zeros(2)]).astype(np.float32)
    probabilities[BREAK], probabilities[RARE] = 1, 0
    return probabilities


@jit_compile_fast_math
def predict_word(
    hidden: Float32Array,
    targets: Float32Array,
    word: int,
    noise: Int32Array,
    cursor: int,
    rate: float,
    gradient: Float32Array,
) -> int:
    """Update `targets` to tell `word` from the noise words at `cursor`, and return the next cursor.

    `gradient` is overwritten with the update for `hidden`.
    """
    gradient[:] = 0
    for draw in range(NEGATIVE_SAMPLE_COUNT + 1):
        target = noise[cursor + draw - 1] if draw else word
        if draw and target == word:
            continue
        logit = np.float32(0)
        for index in range(len(hidden)):
            logit += hidden[index] * targets[target, index]
        error = np.float32(rate) * (np.float32(draw == 0) - np.float32(1) / (np.float32(1) + np.exp(-logit)))
        for index in range(len(hidden)):
            gradient[index] += error * targets[target, index]
            targets[target, index] += error * hidden[index]
    return (cursor + NEGATIVE_SAMPLE_COUNT) % (len(noise) - NEGATIVE_SAMPLE_COUNT)


@jit_compile_fast_math
def add_scaled(total: Float32Array, vector: Float32Array, factor: float) -> None:
    for index in range(len(total)):
        total[index] += np.float32(factor) * vector[index]


@jit_compile_fast_math
def gather_context(tokens: Int32Array, center: int, window: int, positions: Int32Array) -> int:
    """Fill `positions` with those within `window` of `center` in the same text, and return their count."""
    count = 0
    for direction in (-1, 1):
        for distance in range(1, window + 1):
            position = center + direction * distance
            if not 0 <= position < len(tokens) or tokens[position] == BREAK:
                break
            positions[count] = position
            count += 1
    return count
