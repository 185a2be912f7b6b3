"""Context-independent word features: embedding, Brown cluster, characters and case."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from chartstream.core.arrays import (
    CodePointArray,
    Float32Array,
    Int32Array,
    Int64Array,
    UInt8Array,
    jit_compile,
)
from chartstream.ner.config import WORDS_FILE
from chartstream.text.characters import ACCENT, CHARACTER_CLASSES, DIGIT, FOLDED, UPPER
from chartstream.text.hashing import KeyTable, build_key_table, lookup_keys
from chartstream.text.tokenizer import Tokens
from chartstream.text.word_keys import compute_word_keys

UNKNOWN_ROW = 0
QUANTIZATION_STEP = 0.25
"""Quantization step of the unit-variance embeddings, which compress to four bits per value."""

WORD_CHARACTER_COUNT = 18
ALPHABET_SIZE = 256
CASE_COUNT = 4

_LOWER_CASE, _TITLE_CASE, _UPPER_CASE, _MIXED_CASE = range(CASE_COUNT)
_WORD_BOUNDARY = 1
_PREFIX_LENGTH, _SUFFIX_LENGTH = 6, 10


class WordInputs(NamedTuple):
    """One row per word. `rows` index the `WordTable`, and `character_ids` are zero-padded."""

    rows: Int32Array
    character_ids: Int32Array
    cases: Int32Array


@dataclass(frozen=True, eq=False)
class WordTable:
    """Word embeddings and Brown clusters. Row 0 is the unknown word, and cluster 0 means none."""

    keys: Int64Array
    """The key of each row after the first."""
    quantized_vectors: NDArray[np.int8]
    clusters: Int32Array

    @classmethod
    def load(cls, directory: Path) -> Self:
        with np.load(directory / WORDS_FILE) as arrays:
            return cls(arrays["keys"], arrays["steps"], arrays["clusters"])

    def save(self, directory: Path) -> None:
        np.savez_compressed(
            directory / WORDS_FILE, keys=self.keys, steps=self.quantized_vectors, clusters=self.clusters
        )

    def get_vectors(self, rows: Int32Array | slice) -> Float32Array:
        return self.quantized_vectors[rows] * np.float32(QUANTIZATION_STEP)

    def lookup_rows(self, keys: Int64Array) -> Int32Array:
        return lookup_keys(self._key_table, keys) + 1

    def build_inputs(self, tokens: Tokens, token_indexes: Int32Array) -> WordInputs:
        character_features = _encode_characters(
            tokens.characters,
            tokens.starts[token_indexes],
            tokens.ends[token_indexes],
            CHARACTER_CLASSES,
            FOLDED,
        )
        return WordInputs(self.lookup_rows(compute_word_keys(tokens, token_indexes)), *character_features)

    @cached_property
    def _key_table(self) -> KeyTable:
        return build_key_table(self.keys)


@jit_compile
def _classify_case(uppercase_count: int, length: int, starts_uppercase: bool) -> int:
    if uppercase_count == 0:
        return _LOWER_CASE
    if uppercase_count == length:
        return _UPPER_CASE
    return _TITLE_CASE if uppercase_count == 1 and starts_uppercase else _MIXED_CASE


@jit_compile
def _encode_characters(
    characters: CodePointArray,
    starts: Int32Array,
    ends: Int32Array,
    character_classes: UInt8Array,
    folded: CodePointArray,
) -> tuple[Int32Array, Int32Array]:
    """Return case- and accent-folded character ids between boundary markers, and each word's case.

    A long word keeps only its prefix and suffix.
    """
    character_ids = np.zeros((len(starts), WORD_CHARACTER_COUNT), np.int32)
    cases = np.empty(len(starts), np.int32)
    for word in range(len(starts)):
        start, end = starts[word], ends[word]
        length = uppercase_count = digit_count = 0
        for offset in range(start, end):
            character = min(characters[offset], len(character_classes) - 1)
            kept = offset < start + _PREFIX_LENGTH or offset >= end - _SUFFIX_LENGTH
            if kept and character_classes[character] != ACCENT:
                length += 1
                uppercase_count += character_classes[character] == UPPER
                digit_count += character_classes[character] == DIGIT
                code_point = folded[character]
                character_ids[word, length] = code_point if code_point < 128 else 128 + code_point % 128
        character_ids[word, 0] = character_ids[word, length + 1] = _WORD_BOUNDARY
        first = min(characters[start], len(character_classes) - 1)
        cases[word] = _classify_case(uppercase_count, length - digit_count, character_classes[first] == UPPER)
    return character_ids, cases
