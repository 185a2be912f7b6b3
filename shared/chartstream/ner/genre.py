"""Classify a note's genre, which selects one of two span annotation conventions.

Corpora disagree: one marks "chest pain" where another marks "pain". A window is too short to identify the
genre, so a model trained on both would otherwise mix conventions within one note.
"""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from chartstream.core.arrays import Float32Array, Int64Array
from chartstream.ner.config import GENRE_FILE
from chartstream.text.hashing import ABSENT, KeyTable, build_key_table, lookup_keys
from chartstream.text.tokenizer import Tokens

_MIN_TOKENS = 100


@dataclass(frozen=True, eq=False)
class GenreClassifier:
    """A linear bag-of-words classifier. A text under `_MIN_TOKENS` tokens gets the default genre."""

    keys: Int64Array
    weights: Float32Array
    threshold: float

    @classmethod
    def create_default(cls) -> Self:
        """Create a classifier that always predicts the default genre."""
        return cls(np.zeros(0, np.int64), np.zeros(0, np.float32), 0.0)

    @classmethod
    def load(cls, directory: Path) -> Self:
        with np.load(directory / GENRE_FILE) as arrays:
            return cls(arrays["keys"], arrays["weights"], float(arrays["threshold"]))

    def save(self, directory: Path) -> None:
        np.savez_compressed(
            directory / GENRE_FILE, keys=self.keys, weights=self.weights, threshold=self.threshold
        )

    def is_other_genre(self, tokens: Tokens) -> bool:
        if len(tokens) < _MIN_TOKENS or not len(self.keys):
            return False
        indexes = lookup_keys(self._key_table, tokens.norm_hashes)
        return bool(self.weights[indexes[indexes != ABSENT]].sum() > self.threshold * len(tokens) ** 0.5)

    @cached_property
    def _key_table(self) -> KeyTable:
        return build_key_table(self.keys)
