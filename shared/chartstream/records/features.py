"""The featurizer's output, used for clustering, coverage and cluster names."""

import numpy as np

from chartstream.core.arrays import Float32Array
from chartstream.records.base import FrozenStruct


class NoteFeatures(FrozenStruct, frozen=True, kw_only=True):
    """A note in one bundle's feature space. Arrays are little-endian bytes.

    `vector` is float32 and has unit length, or is all zeros if the space knows none of the note's words.
    `terms` are its top-weighted words, best first: only medical vocabulary, spelled as the bundle spells it.
    `sketch` finds near-duplicates. `stems` (int64 hashes) and `counts` (uint8) are its bag of words.
    """

    vector: bytes
    terms: tuple[str, ...]
    words: int
    sketch: bytes
    stems: bytes
    counts: bytes

    @property
    def dense(self) -> Float32Array:
        return np.frombuffer(self.vector, np.float32)

    def __repr__(self) -> str:
        return f"<NoteFeatures of {self.words} words>"


class Domain(FrozenStruct, frozen=True):
    """Whether a note is the kind of text that a bundle is for.

    Attributes:
        is_clinical: Whether it is clinical text in the bundle's language.
        language_score: 1 for text in the bundle's language, and towards 0 for other text.
    """

    is_clinical: bool
    language_score: float
