"""Encode words without context, and cache the result for each surface form."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from chartstream.core.arrays import Float32Array, Int32Array, Int64Array, jit_compile
from chartstream.ner.config import COMMON_WORDS_FILE, WORD_GRAPH_FILE
from chartstream.ner.sessions import create_session
from chartstream.ner.word_features import WordTable
from chartstream.text.hashing import ABSENT, KeyTable, find_slot
from chartstream.text.tokenizer import Tokens

WORD_CACHE_CAPACITY = 1 << 16
WORDS_PER_CALL = 16
"""Fixed batch size of the word graph, because matrix products of other heights can round differently."""

_ENCODING_SCALE = np.float32(127)  # Encodings lie between -1 and 1.


class WordEncoder:
    def __init__(self, directory: Path) -> None:
        self._words = WordTable.load(directory)
        self._session = create_session(directory / WORD_GRAPH_FILE)

    def encode_words(self, tokens: Tokens, token_indexes: Int32Array) -> Float32Array:
        padded = np.concatenate(
            [token_indexes, token_indexes[:1].repeat(-len(token_indexes) % WORDS_PER_CALL)]
        )
        rows, character_ids, cases = self._words.build_inputs(tokens, padded)
        columns = {
            "vectors": self._words.get_vectors(rows),
            "clusters": self._words.clusters[rows],
            "letters": character_ids,
            "cases": cases,
        }
        encoded = [
            self._session.run(
                None, {name: column[first : first + WORDS_PER_CALL] for name, column in columns.items()}
            )[0]
            for first in range(0, len(padded), WORDS_PER_CALL)
        ]
        return np.concatenate(encoded)[: len(token_indexes)]


class CommonWords(NamedTuple):
    """Precomputed int8 encodings of frequent surface forms, so that a process starts with a warm cache."""

    orth_hashes: Int64Array
    quantized_encodings: NDArray[np.int8]

    @classmethod
    def from_encodings(cls, orth_hashes: Int64Array, encodings: Float32Array) -> Self:
        return cls(orth_hashes, np.rint(encodings * _ENCODING_SCALE).astype(np.int8))

    @classmethod
    def load(cls, directory: Path) -> Self | None:
        """Return None if the bundle has no common words."""
        if not (directory / COMMON_WORDS_FILE).exists():
            return None
        with np.load(directory / COMMON_WORDS_FILE) as arrays:
            return cls(**arrays)

    def save(self, directory: Path) -> None:
        np.savez(directory / COMMON_WORDS_FILE, **self._asdict())


class WordCache:
    """A bounded cache of one vector per surface form, cleared when full.

    `common_words` are in addition to `capacity` and are never evicted, so a word always has the same vector.
    """

    def __init__(
        self, width: int, capacity: int = WORD_CACHE_CAPACITY, common_words: CommonWords | None = None
    ) -> None:
        self._pinned_count = 0 if common_words is None else len(common_words.orth_hashes)
        self._size = self._pinned_count
        self.vectors: Float32Array = np.zeros((self._pinned_count + capacity, width), np.float32)
        slot_count = 1 << (2 * len(self.vectors) - 1).bit_length()
        self._table = KeyTable(np.zeros(slot_count, np.int64), np.full(slot_count, ABSENT, np.int32))
        if common_words is not None:
            rows, _ = _assign_rows(self._table, common_words.orth_hashes, 0)
            self.vectors[rows] = common_words.quantized_encodings / _ENCODING_SCALE

    def lookup_rows(
        self, orth_hashes: Int64Array, encode: Callable[[Int32Array], Float32Array]
    ) -> Int32Array:
        """Return the row in `vectors` of each of at most `capacity` hashes, valid until the next call.

        `encode` is called with the indexes into `orth_hashes` of the uncached words.
        """
        if self._size + len(orth_hashes) > len(self.vectors):
            self.clear()
        try:
            rows, new_indexes = _assign_rows(self._table, orth_hashes, self._size)
            if len(new_indexes):
                self.vectors[self._size : self._size + len(new_indexes)] = encode(new_indexes)
                self._size += len(new_indexes)
        except BaseException:
            self.clear()  # Otherwise the new hashes would map to uninitialized rows.
            raise
        return rows

    def clear(self) -> None:
        # Pinned words were inserted first, so their probe sequences contain no other word.
        self._table.values[self._table.values >= self._pinned_count] = ABSENT
        self._size = self._pinned_count


@jit_compile
def _assign_rows(table: KeyTable, orth_hashes: Int64Array, size: int) -> tuple[Int32Array, Int32Array]:
    rows, new_indexes = np.empty(len(orth_hashes), np.int32), np.empty(len(orth_hashes), np.int32)
    count = 0
    for index, orth_hash in enumerate(orth_hashes):
        slot = find_slot(table, orth_hash)
        if table.values[slot] == ABSENT:
            table.keys[slot], table.values[slot] = orth_hash, size + count
            new_indexes[count] = index
            count += 1
        rows[index] = table.values[slot]
    return rows, new_indexes[:count]
