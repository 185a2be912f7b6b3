"""Compute each token's scores: the emission scores of the tags, then the logits of the auxiliary heads.

The word graph encodes a word without context, so its output is cached. The window graph runs the BiLSTM over
windows of encoded words.
"""

import threading
from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import override

import numpy as np

from chartstream.core.arrays import Float32Array, Int32Array, Int64Array, UInt8Array, jit_compile
from chartstream.ner.config import INPUT_LAYER_FILE, WINDOW_GRAPH_FILE, TaggerConfig
from chartstream.ner.sessions import create_session
from chartstream.ner.token_features import FeaturizedNote
from chartstream.ner.word_encoder import CommonWords, WordCache, WordEncoder
from chartstream.text.heads import HEAD_CLASSES
from chartstream.text.tokenizer import Tokens

ZERO_POINT = 128
"""The uint8 value that represents 0 in the window graph's inputs and states."""

_WINDOWS_PER_LOOKUP = 256
_MAX_WINDOWS_PER_CALL = 192
_DYNAMIC_WINDOWS_PER_CALL = 32


class Encoder(ABC):
    """Thread-safe. A note's scores are bit-identical in any batch and any state of the cache."""

    def __init__(self, directory: Path, config: TaggerConfig) -> None:
        self._word_encoder = WordEncoder(directory)
        self._window_graph = create_session(directory / WINDOW_GRAPH_FILE)
        self._column_count = len(config.transitions) + sum(len(HEAD_CLASSES[name]) for name in config.heads)
        self._cache = WordCache(config.shape.width, common_words=CommonWords.load(directory))
        self._cache_lock = threading.Lock()

    @abstractmethod
    def compute_scores(self, notes: Sequence[FeaturizedNote]) -> list[Float32Array]:
        """Return for each note a matrix with one row per token."""

    def _lookup_words(self, tokens: Tokens, start: int, end: int) -> Int32Array:
        """Return the cache rows of a range of tokens. Hold `_cache_lock` until they have been read."""
        return self._cache.lookup_rows(
            tokens.orth_hashes[start:end],
            lambda new_indexes: self._word_encoder.encode_words(tokens, start + new_indexes),
        )


def load_encoder(directory: Path, config: TaggerConfig) -> Encoder:
    return (StaticScaleEncoder if config.static_scales else DynamicScaleEncoder)(directory, config)


class StaticScaleEncoder(Encoder):
    """Runs a graph with constant int8 scales, so that windows of different notes can share a call."""

    def __init__(self, directory: Path, config: TaggerConfig) -> None:
        super().__init__(directory, config)
        with np.load(directory / INPUT_LAYER_FILE) as arrays:
            self._feature_embeddings, self._inverse_scales = (
                arrays["feature_embeddings"],
                1 / arrays["scales"],
            )

    @override
    def compute_scores(self, notes: Sequence[FeaturizedNote]) -> list[Float32Array]:
        if not notes:
            return []
        offsets = np.cumsum([0, *(len(tokens) for tokens, _ in notes)], dtype=np.int32)
        starts = [
            features.windows[:-1] + offset for (_, features), offset in zip(notes, offsets, strict=False)
        ]
        bounds = np.concatenate([*starts, offsets[-1:]])
        inputs = self._build_inputs(notes, bounds)
        scores = np.empty((len(inputs), self._column_count), np.float32)
        # Sorting by length minimizes padding.
        by_length = np.argsort(np.diff(bounds))
        call_count = -(-len(by_length) // _MAX_WINDOWS_PER_CALL)
        for windows in np.array_split(by_length, call_count) if call_count else ():
            token_indexes, grids, cells = _build_directional_grids(bounds, windows)
            feed = {
                "inputs": inputs,
                "forward_grid": grids[0],
                "backward_grid": grids[1],
                "forward_cells": cells[0],
                "backward_cells": cells[1],
            }
            scores[token_indexes] = self._window_graph.run(None, feed)[0]
        return [scores[start:end] for start, end in pairwise(offsets.tolist())]

    def _build_inputs(self, notes: Sequence[FeaturizedNote], bounds: Int32Array) -> UInt8Array:
        """Return the quantized BiLSTM input of every token of `notes`."""
        tokens = _concatenate_tokens([tokens for tokens, _ in notes])
        feature_ids = np.concatenate([features.feature_ids for _, features in notes])
        inputs = np.empty((len(tokens), len(self._inverse_scales)), np.uint8)
        for start, end in pairwise([*bounds[:-1:_WINDOWS_PER_LOOKUP].tolist(), len(tokens)]):
            with self._cache_lock:
                _quantize_inputs(
                    self._cache.vectors,
                    self._lookup_words(tokens, start, end),
                    self._feature_embeddings,
                    feature_ids[start:end],
                    self._inverse_scales,
                    inputs[start:end],
                )
        return inputs


class DynamicScaleEncoder(Encoder):
    """Runs the graph of older bundles, one note per call, because its int8 scales depend on the batch."""

    @override
    def compute_scores(self, notes: Sequence[FeaturizedNote]) -> list[Float32Array]:
        note_scores = [np.empty((len(tokens), self._column_count), np.float32) for tokens, _ in notes]
        for (tokens, (feature_ids, bounds)), scores in zip(notes, note_scores, strict=True):
            for first in range(0, len(bounds) - 1, _DYNAMIC_WINDOWS_PER_CALL):
                windows = bounds[first : first + _DYNAMIC_WINDOWS_PER_CALL + 1]
                scores[windows[0] : windows[-1]] = self._score_windows(tokens, feature_ids, windows)
        return note_scores

    def _score_windows(self, tokens: Tokens, feature_ids: Int32Array, windows: Int32Array) -> Float32Array:
        start, end = windows[0], windows[-1]
        _, grids, cells = _build_directional_grids(windows - start, np.arange(len(windows) - 1))
        with self._cache_lock:
            feed = {
                "words": self._cache.vectors,
                "rows": self._lookup_words(tokens, start, end),
                "hints": feature_ids[start:end],
                "grid": grids[0],
                "lengths": np.diff(windows),
                "cells": cells[0],
            }
            scores: Float32Array = self._window_graph.run(None, feed)[0]
        return scores


def _concatenate_tokens(parts: Sequence[Tokens]) -> Tokens:
    if len(parts) == 1:
        return parts[0]
    offsets = np.cumsum([0, *(len(part.characters) for part in parts[:-1])], dtype=np.int32)
    shifts = offsets.repeat([len(part) for part in parts])
    return Tokens(
        "".join(part.text for part in parts),
        np.concatenate([part.characters for part in parts]),
        np.concatenate([part.starts for part in parts]) + shifts,
        np.concatenate([part.ends for part in parts]) + shifts,
        np.concatenate([part.character_classes for part in parts]),
        np.concatenate([part.newline_counts for part in parts]),
        np.concatenate([part.orth_hashes for part in parts]),
        np.concatenate([part.norm_hashes for part in parts]),
        np.concatenate([part.stem_hashes for part in parts]),
    )


@jit_compile
def _quantize_inputs(
    word_vectors: Float32Array,
    rows: Int32Array,
    feature_embeddings: Float32Array,
    feature_ids: Int32Array,
    inverse_scales: Float32Array,
    inputs: UInt8Array,
) -> None:
    """Write to `inputs` the sum of each token's word vector and feature embeddings, saturated to uint8."""
    width = len(inverse_scales)
    total = np.empty(width, np.float32)
    for token, row in enumerate(rows):
        for index in range(width):
            total[index] = word_vectors[row, index]
        for column in range(feature_ids.shape[1]):
            feature_id = feature_ids[token, column]
            for index in range(width):
                total[index] += feature_embeddings[feature_id, index]
        for index in range(width):
            level = np.int32(total[index] * inverse_scales[index] + np.float32(ZERO_POINT + 0.5))
            inputs[token, index] = min(max(level, np.int32(0)), np.int32(255))


@jit_compile
def _build_directional_grids(
    bounds: Int32Array, windows: Int64Array
) -> tuple[Int32Array, Int32Array, Int32Array]:
    """Lay out the windows at the indexes `windows` for both directions, with padding after each window.

    Returns:
        The windows' token indexes; those indexes by [direction, step, window]; and by [direction, token]
        each token's flat index in its direction's grid.
    """
    lengths = bounds[windows + 1] - bounds[windows]
    token_indexes = np.empty(lengths.sum(), np.int32)
    grids = np.zeros((2, lengths.max(), len(windows)), np.int32)
    cells = np.empty((2, len(token_indexes)), np.int32)
    count = 0
    for column, length in enumerate(lengths):
        for step in range(length):
            token, reverse_step = bounds[windows[column]] + step, length - 1 - step
            token_indexes[count] = grids[0, step, column] = grids[1, reverse_step, column] = token
            cells[0, count] = step * len(windows) + column
            cells[1, count] = reverse_step * len(windows) + column
            count += 1
    return token_indexes, grids, cells
