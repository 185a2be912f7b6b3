"""Phrase matching for concept codes, gazetteer features, feature blocks and cues."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np

from chartstream.core.arrays import Int32Array, Int64Array, jit_compile
from chartstream.text.hashing import ABSENT, EMPTY_HASH, KeyTable, build_key_table, extend_hash, find_slot
from chartstream.text.tokenizer import Tokens, tokenize

MatchAttribute = Literal["orth_hashes", "norm_hashes", "stem_hashes"]

MAX_PHRASE_TOKENS = 32  # Bounds the work per token, so matching is linear in the token count.

PREFIX_ONLY = np.iinfo(np.int32).max


class Matches(NamedTuple):
    """Sorted token ranges, end exclusive, and the value of each matched phrase."""

    starts: Int32Array
    ends: Int32Array
    values: Int32Array


@dataclass(frozen=True, eq=False)
class PhraseMatcher:
    """A trie of phrases, flattened into a table of the hashes of their prefixes."""

    table: KeyTable
    match: MatchAttribute

    @classmethod
    def from_phrases(
        cls, phrases: Sequence[str], values: Int32Array | None = None, match: MatchAttribute = "norm_hashes"
    ) -> Self:
        """Build a matcher from `phrases`.

        Args:
            phrases: Empty phrases and those over `MAX_PHRASE_TOKENS` are skipped. Of duplicates, the first is
                kept.
            values: Each phrase's value; by default its index.
            match: The `Tokens` attribute to compare.
        """
        if values is None:
            values = np.arange(len(phrases), dtype=np.int32)
        phrase_hashes, prefix_hashes = hash_phrases(phrases, match)
        is_valid = phrase_hashes != EMPTY_HASH
        prefix_hashes = np.setdiff1d(prefix_hashes, phrase_hashes)
        sentinels = np.full(len(prefix_hashes), PREFIX_ONLY, np.int32)
        table = build_key_table(
            np.concatenate([phrase_hashes[is_valid], prefix_hashes]),
            np.concatenate([values[is_valid], sentinels]),
        )
        return cls(table, match)

    def find_matches(self, tokens: Tokens) -> Matches:
        """Return the leftmost-longest non-overlapping matches."""
        return Matches(*_find_matches(self.table, getattr(tokens, self.match)))


def hash_phrases(phrases: Sequence[str], match: MatchAttribute) -> tuple[Int64Array, Int64Array]:
    """Return each phrase's hash (`EMPTY_HASH` if empty or too long) and the hashes of all prefixes."""
    tokens = tokenize("\n".join(phrases))
    offsets = np.cumsum([0, *(len(phrase) + 1 for phrase in phrases)])
    return _hash_ranges(getattr(tokens, match), np.searchsorted(tokens.starts, offsets))


@jit_compile
def _find_longest_match(table: KeyTable, token_hashes: Int64Array, start: int, limit: int) -> tuple[int, int]:
    """Return the end and value of the longest phrase that starts at `start`. The value may be `ABSENT`."""
    end, value, prefix = start, ABSENT, EMPTY_HASH
    for position in range(start, limit):
        prefix = extend_hash(prefix, token_hashes[position])
        entry = table.values[find_slot(table, prefix)]
        if entry == ABSENT:
            break
        if entry != PREFIX_ONLY:
            end, value = position + 1, entry
    return end, value


@jit_compile
def _find_matches(table: KeyTable, token_hashes: Int64Array) -> tuple[Int32Array, Int32Array, Int32Array]:
    starts, ends, values = np.empty((3, len(token_hashes)), np.int32)
    count = start = 0
    while start < len(token_hashes):
        end, value = start, ABSENT
        # Most tokens start no phrase, and the call costs several times more than this lookup.
        if table.values[find_slot(table, extend_hash(EMPTY_HASH, token_hashes[start]))] != ABSENT:
            end, value = _find_longest_match(table, token_hashes, start, len(token_hashes))
        if value != ABSENT:
            starts[count], ends[count], values[count] = start, end, value
            count += 1
        start = max(end, start + 1)
    return starts[:count], ends[:count], values[:count]


@jit_compile
def _hash_ranges(token_hashes: Int64Array, bounds: Int64Array) -> tuple[Int64Array, Int64Array]:
    phrase_hashes = np.full(len(bounds) - 1, EMPTY_HASH)
    prefix_hashes = np.empty(len(token_hashes), np.int64)
    count = 0
    for phrase_index in range(len(phrase_hashes)):
        if bounds[phrase_index + 1] - bounds[phrase_index] <= MAX_PHRASE_TOKENS:
            for token_hash in token_hashes[bounds[phrase_index] : bounds[phrase_index + 1]]:
                phrase_hashes[phrase_index] = prefix_hashes[count] = extend_hash(
                    phrase_hashes[phrase_index], token_hash
                )
                count += 1
    return phrase_hashes, prefix_hashes[:count]
