"""The keys under which word tables and embeddings store words."""

import numpy as np

from chartstream.core.arrays import Int32Array, Int64Array
from chartstream.text.characters import DIGIT
from chartstream.text.tokenizer import Tokens, tokenize

_NUMBER_KEY = 0


def compute_word_keys(tokens: Tokens, indexes: Int32Array | slice = slice(None)) -> Int64Array:
    """Return the table keys of the tokens at `indexes`. All numbers share one key."""
    return np.where(tokens.character_classes[indexes] == DIGIT, _NUMBER_KEY, tokens.norm_hashes[indexes])


def hash_words(words: list[str]) -> tuple[Int64Array, Int32Array]:
    """Return the keys of the single-token entries of `words`, and their indexes in `words`."""
    tokens = tokenize("\n".join(words))
    first_tokens = np.searchsorted(tokens.starts, np.cumsum([0, *(len(word) + 1 for word in words)]))
    word_indexes = np.flatnonzero(np.diff(first_tokens) == 1).astype(np.int32)
    return compute_word_keys(tokens)[first_tokens[word_indexes]], word_indexes
