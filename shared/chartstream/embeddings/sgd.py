"""Weight initialization and multithreaded stochastic gradient descent, shared by all vector methods."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from chartstream.core.arrays import Float32Array, Int32Array
from chartstream.core.progress import track_progress
from chartstream.embeddings.settings import Settings

type TrainStep = Callable[[Int32Array, float, np.random.Generator], None]
"""Trains on one block, given the completed fraction of training and a random generator."""


def initialize_vectors(count: int, size: int, random: np.random.Generator) -> Float32Array:
    return (random.random((count, size), np.float32) - np.float32(0.5)) / np.float32(size)


def run_sgd(train_step: TrainStep, blocks: Sequence[Int32Array], settings: Settings) -> None:
    """Call `train_step` on every block once per epoch, in shuffled order."""
    random = np.random.default_rng(settings.seed)
    with ThreadPoolExecutor(settings.workers) as pool:
        for epoch in track_progress(range(settings.epoch_count), "Learning vectors"):
            shuffled = [blocks[index] for index in random.permutation(len(blocks))]
            progress = (epoch + np.arange(len(blocks)) / len(blocks)) / settings.epoch_count
            list(pool.map(train_step, shuffled, progress.tolist(), random.spawn(len(blocks))))
