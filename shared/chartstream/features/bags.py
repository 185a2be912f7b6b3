"""Bags of hashed terms."""

from typing import NamedTuple

import numpy as np

from chartstream.core.arrays import BoolArray, Float32Array, Int64Array, UInt8Array
from chartstream.text.characters import LOWER
from chartstream.text.tokenizer import Tokens

MAX_COUNT = 255

SUBLINEAR_TF: Float32Array = np.concatenate([[0], 1 + np.log(np.arange(1, MAX_COUNT + 1))]).astype(np.float32)
"""The term frequency weight, 1 + log(count), indexed by count."""


class Bag(NamedTuple):
    """Distinct term hashes in ascending order, and their counts, capped at `MAX_COUNT`."""

    keys: Int64Array
    counts: UInt8Array


def build_bag(keys: Int64Array) -> Bag:
    distinct, counts = np.unique(keys, return_counts=True)
    return Bag(distinct, np.minimum(counts, MAX_COUNT).astype(np.uint8))


def is_word(tokens: Tokens) -> BoolArray:
    """Return a mask that excludes numbers, symbols and single letters."""
    return (tokens.character_classes >= LOWER) & (tokens.ends - tokens.starts > 1)


def build_word_bag(tokens: Tokens) -> Bag:
    return build_bag(tokens.stem_hashes[is_word(tokens)])


def hash_pairs(first: Int64Array, second: Int64Array) -> Int64Array:
    """Return an order-dependent hash of each pair. The arithmetic wraps on overflow."""
    return first * 0x2545F4914F6CDD1D + second


def compute_idf(document_frequency: Int64Array | int, note_count: int) -> Float32Array:
    """Compute smoothed IDF, which is positive even for a term that occurs in every note."""
    return np.asarray(np.log((note_count + 2) / (document_frequency + 1)), np.float32)
