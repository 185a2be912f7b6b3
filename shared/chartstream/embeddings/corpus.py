"""Unlabelled text as one array of vocabulary indexes, at four bytes per token."""

from array import array
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from chartstream.core.arrays import Int32Array, Int64Array
from chartstream.core.errors import ChartstreamError
from chartstream.text.characters import ACCENT, CHARACTER_CLASSES, DIGIT, FOLDED
from chartstream.text.tokenizer import Tokens, tokenize
from chartstream.text.word_keys import compute_word_keys

BREAK, RARE = -1, -2
BLOCK_TOKENS = 10_000

_NUMBER_TOKEN = "0"
_NORMALIZATION_TABLE: dict[int, int | None] = {
    **{
        int(code_point): int(FOLDED[code_point])
        for code_point in np.flatnonzero(np.arange(len(FOLDED)) != FOLDED)
    },
    **dict.fromkeys(np.flatnonzero(CHARACTER_CLASSES == ACCENT).tolist()),
}


@dataclass(frozen=True, eq=False, repr=False)
class Corpus:
    """Words are normalized as in the tagger: case and accents are folded, and every number is "0"."""

    words: list[str]
    """In descending frequency."""
    counts: Int64Array
    tokens: Int32Array
    """Indexes into `words`. BREAK delimits each text, and RARE replaces a word below `min_count`."""

    @classmethod
    def from_texts(cls, texts: Iterable[str], min_count: int) -> Self:
        """Tokenize `texts`. Raise `ChartstreamError` if fewer than two words occur `min_count` times."""
        spellings, token_indexes = _index_words(texts)
        counts = np.zeros(len(spellings) + 1, np.int64)  # The last element counts BREAK.
        np.add.at(counts, token_indexes, 1)
        kept = np.argsort(-counts[:-1], kind="stable")[: np.count_nonzero(counts[:-1] >= min_count)]
        if len(kept) < 2:
            raise ChartstreamError(
                f"too little text: {len(kept)} words occur at least {min_count} times, and 2 are required. "
                "Add text or lower --min-count"
            )
        indexes = np.full(len(counts), RARE, np.int32)
        indexes[kept], indexes[BREAK] = np.arange(len(kept)), BREAK
        return cls([spellings[index] for index in kept], counts[kept], indexes[token_indexes])

    def split_blocks(self, size: int = BLOCK_TOKENS) -> list[Int32Array]:
        return [self.tokens[start : start + size] for start in range(0, len(self.tokens), size)]


def _index_words(texts: Iterable[str]) -> tuple[list[str], Int32Array]:
    """Return the normalized words in order of first occurrence, and each token's index among them."""
    index_by_key: dict[int, int] = {}
    spellings: list[str] = []
    token_indexes = array("i", [BREAK])
    for tokens in map(tokenize, texts):
        for index, key in enumerate(compute_word_keys(tokens).tolist()):
            if key not in index_by_key:
                index_by_key[key] = len(spellings)
                spellings.append(_normalize_token(tokens, index))
            token_indexes.append(index_by_key[key])
        token_indexes.append(BREAK)
    return spellings, np.frombuffer(token_indexes, np.int32)


def _normalize_token(tokens: Tokens, index: int) -> str:
    return (
        _NUMBER_TOKEN
        if tokens.character_classes[index] == DIGIT
        else tokens.get_word(index).translate(_NORMALIZATION_TABLE)
    )
