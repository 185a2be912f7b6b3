"""What is known about a word: how common it is, and whether it is a clinical term, a name or a place.

The lexicon stores truncated hashes and no words. `recipes/deid/lexicon.py` builds it.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from chartstream.core.arrays import Int32Array, Int64Array, UInt8Array, jit_compile
from chartstream.core.storage import load_arrays, save_arrays
from chartstream.deid.word_groups import DATA_DIRECTORY
from chartstream.text.characters import SYMBOL
from chartstream.text.hashing import extend_hash
from chartstream.text.tokenizer import Tokens, tokenize

# A word class packs these two-bit levels, each given as its bit offset. Level 0 means "not listed".
FREQUENCY = 0  # How often the word is written in lower case.
CLINICAL = 2  # 1: in a terminology; 2: common in notes, or an abbreviation; 3: a drug or a labelled entity.
GIVEN_NAME = 4
SURNAME = 6
TOPONYM = 8
CAPITALIZED = 10  # 1: usually written with a capital.

SPELLING_TABLE_SIZE = 1 << 17

_JOINERS = tokenize("- ' s .").norm_hashes


@jit_compile
def get_level(word_class: int, field: int) -> int:
    return (word_class >> field) & 3


@dataclass(frozen=True, eq=False, repr=False)
class Lexicon:
    """One language's word classes.

    Attributes:
        keys: The sorted low 32 bits of the hashes of words, and of pairs of adjacent words.
        classes: The word class of each key.
        spelling_weights: For each hashed character n-gram, the log odds of a name against another word.
    """

    keys: NDArray[np.uint32]
    classes: NDArray[np.uint16]
    spelling_weights: NDArray[np.int8]

    @classmethod
    def load(cls, path: Path) -> Lexicon:
        arrays = load_arrays(path)
        deltas = np.ascontiguousarray(arrays["key_deltas"].T).view("<u4").ravel()
        return cls(np.cumsum(deltas, dtype=np.uint32), arrays["classes"], arrays["spelling_weights"])

    def save(self, path: Path) -> None:
        # Deltas, stored one byte plane at a time, compress to half the size of the keys.
        deltas = np.diff(self.keys, prepend=0).astype("<u4").view(np.uint8).reshape(-1, 4).T.copy()
        save_arrays(
            path, {"key_deltas": deltas, "classes": self.classes, "spelling_weights": self.spelling_weights}
        )

    def get_classes(self, hashes: Int64Array) -> Int32Array:
        """Return the word class of each hash, or 0 if it is not listed."""
        keys = hashes.astype(np.uint32)
        indices = np.searchsorted(self.keys, keys) % len(self.keys)
        return np.where(self.keys[indices] == keys, self.classes[indices], 0).astype(np.int32)

    def get_pair_classes(self, tokens: Tokens) -> Int32Array:
        """Return, for each token, the classes of the listed word pairs that contain it."""
        first, second, hashes = hash_word_pairs(tokens)
        pair_classes = self.get_classes(hashes)
        classes = np.zeros(len(tokens), np.int32)
        classes[first] = pair_classes
        classes[second] |= pair_classes
        return classes


@cache
def load_lexicon(language: str) -> Lexicon:
    """Load the shipped lexicon for "en" or "es"."""
    return Lexicon.load(DATA_DIRECTORY / f"lexicon_{language}.npz")


def hash_word_pairs(tokens: Tokens) -> tuple[Int32Array, Int32Array, Int64Array]:
    """Return both token indices and the hash of each pair of adjacent words in a paragraph.

    Hyphens, periods and possessives are skipped, so "Graves' disease" and "Graves disease" are one pair.
    """
    return _hash_word_pairs(tokens.norm_hashes, tokens.character_classes, tokens.newline_counts, _JOINERS)


@jit_compile
def _hash_word_pairs(
    hashes: Int64Array, character_classes: UInt8Array, newline_counts: UInt8Array, joiners: Int64Array
) -> tuple[Int32Array, Int32Array, Int64Array]:
    first, second = np.empty(len(hashes), np.int32), np.empty(len(hashes), np.int32)
    pair_hashes = np.empty(len(hashes), np.int64)
    count, previous = 0, -1
    for index in range(len(hashes)):
        if newline_counts[index] > 1:
            previous = -1
        if hashes[index] in joiners:
            continue
        if character_classes[index] == SYMBOL:
            previous = -1
            continue
        if previous >= 0:
            first[count], second[count] = previous, index
            pair_hashes[count] = extend_hash(extend_hash(hashes[previous], 0), hashes[index])
            count += 1
        previous = index
    return first[:count], second[:count], pair_hashes[:count]
