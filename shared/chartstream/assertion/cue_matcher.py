"""Cue phrase matching, with placeholders for numbers and dashes, and optional fillers inside a phrase."""

import re
from collections.abc import Sequence
from functools import cache

import numpy as np

from chartstream.core.arrays import CodePointArray, Int32Array, Int64Array, UInt8Array, jit_compile
from chartstream.text.characters import DIGIT, SYMBOL
from chartstream.text.hashing import (
    ABSENT,
    EMPTY_HASH,
    KeyTable,
    build_key_table,
    extend_hash,
    find_slot,
)
from chartstream.text.phrase_matcher import PREFIX_ONLY, Matches, PhraseMatcher
from chartstream.text.tokenizer import Tokens, tokenize

_MAX_FILLER_COUNT = 3
_SPANISH_YES = re.compile(r"\bsí\b", re.IGNORECASE)
_ZERO, _ONE, _TWO, _NINE, _EM_DASH, _BAR, _L, _Y = map(ord, "0129—|ly")
_ACCENTED_I = (ord("í"), ord("Í"))


def normalize_spanish_yes(phrase: str) -> str:
    """Replace "sí" (yes) with "yes". Matching ignores accents, so it would equal "si" (if)."""
    return _SPANISH_YES.sub("yes", phrase)


def compute_cue_hashes(tokens: Tokens) -> Int64Array:
    """Return the token hashes that cues match: `norm_hashes`, with placeholders substituted."""
    return _replace_placeholders(
        _hash_placeholders(),
        tokens.characters,
        tokens.starts,
        tokens.ends,
        tokens.character_classes,
        tokens.norm_hashes,
    )


@cache
def _hash_placeholders() -> Int64Array:
    return tokenize("1 0 2000 - : si yes").norm_hashes


class CueMatcher:
    def __init__(self, phrases: Sequence[str], values: Int32Array, fillers: Sequence[str]) -> None:
        self._phrases = PhraseMatcher.from_phrases(phrases, values).table
        self._fillers = build_key_table(tokenize(" ".join(fillers)).norm_hashes)

    def find_matches(self, tokens: Tokens, cue_hashes: Int64Array, ranges: Int64Array) -> Matches:
        """Return the leftmost-longest cues within `ranges`, which has a sorted row (first, end) for each."""
        return Matches(
            *_find_longest_cues(
                self._phrases, self._fillers, cue_hashes, tokens.characters, tokens.ends, ranges
            )
        )


@jit_compile
def _find_longest_cues(
    phrases: KeyTable,
    fillers: KeyTable,
    token_hashes: Int64Array,
    characters: CodePointArray,
    token_ends: Int32Array,
    ranges: Int64Array,
) -> tuple[Int32Array, Int32Array, Int32Array]:
    """Match at each token, skipping up to `_MAX_FILLER_COUNT` fillers and -ly adverbs inside a phrase."""
    first_tokens, ends, values = np.empty((3, len(token_hashes)), np.int32)
    match_count = 0
    for index in range(len(ranges)):
        start, limit = ranges[index, 0], ranges[index, 1]
        while start < limit:
            end, value, prefix, skipped_count = start + 1, ABSENT, EMPTY_HASH, 0
            for token in range(start, limit):
                extended_prefix = extend_hash(prefix, token_hashes[token])
                entry = phrases.values[find_slot(phrases, extended_prefix)]
                if entry != ABSENT:
                    prefix = extended_prefix
                    if entry != PREFIX_ONLY:
                        end, value = token + 1, entry
                    continue
                if token == start or skipped_count == _MAX_FILLER_COUNT:
                    break
                is_adverb = (
                    characters[token_ends[token] - 1] == _Y and characters[token_ends[token] - 2] == _L
                )
                if not _is_skippable(phrases, fillers, token_hashes[token], is_adverb):
                    break
                skipped_count += 1
            if value != ABSENT:
                first_tokens[match_count], ends[match_count], values[match_count] = start, end, value
                match_count += 1
            start = end
    return first_tokens[:match_count], ends[:match_count], values[:match_count]


@jit_compile
def _is_skippable(phrases: KeyTable, fillers: KeyTable, token_hash: int, is_adverb: bool) -> bool:
    """Return whether a token is a filler or an adverb, and not a cue itself like "possibly"."""
    if not is_adverb and fillers.values[find_slot(fillers, token_hash)] == ABSENT:
        return False
    return phrases.values[find_slot(phrases, extend_hash(EMPTY_HASH, token_hash))] in (ABSENT, PREFIX_ONLY)


@jit_compile
def _replace_placeholders(
    placeholders: Int64Array,
    characters: CodePointArray,
    starts: Int32Array,
    ends: Int32Array,
    classes: UInt8Array,
    norm_hashes: Int64Array,
) -> Int64Array:
    """Hash each year as "2000", any other number but 0 as "1", and a bar or non-hyphen dash as ":"."""
    number, zero, year, hyphen, colon, si, yes = placeholders
    token_hashes = norm_hashes.copy()
    for token in range(len(token_hashes)):
        start, end = starts[token], ends[token]
        if classes[token] == DIGIT and norm_hashes[token] != zero:
            century = (characters[start], characters[min(start + 1, end - 1)])
            is_year = end - start == 4 and (century == (_ONE, _NINE) or century == (_TWO, _ZERO))
            token_hashes[token] = year if is_year else number
        elif classes[token] == SYMBOL:
            is_spaced = token + 1 < len(token_hashes) and starts[token + 1] > end
            if characters[start] in (_EM_DASH, _BAR) or (norm_hashes[token] == hyphen and is_spaced):
                token_hashes[token] = colon
        elif norm_hashes[token] == si and characters[end - 1] in _ACCENTED_I:
            token_hashes[token] = yes
    return token_hashes
