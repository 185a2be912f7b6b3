"""Corrects typing errors, conservatively enough to keep look-alike drugs and opposites apart."""

from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache
from os.path import commonprefix
from typing import Literal

from chartstream.concepts.words import compute_stem, get_word_ids

type _Edit = Literal["transposition", "typing error", "other consonant"]

_MIN_WORD_LENGTH, _CACHE_SIZE = 6, 50_000
_SIMILAR_LETTERS = (frozenset("aeiou"), frozenset("csz"), frozenset("mn"))


class SpellingCorrector:
    """Replaces an unknown word by the one dictionary word within one edit of it.

    The first two letters and the last letter of the stem must be right, since they distinguish opposites
    (micro-, macro-) and salts (sulfate, sulfide). A consonant is replaced only by one that sounds the same.

    Args:
        words_by_stem: The dictionary. It should omit short words, which have too many neighbors.
        known_word_ids: The ids of real words, which are never corrected.
    """

    def __init__(self, words_by_stem: Mapping[str, str], known_word_ids: frozenset[int]) -> None:
        self._words_by_stem = words_by_stem
        self._known_word_ids = known_word_ids
        self.correct_word = lru_cache(maxsize=_CACHE_SIZE)(self._find_correction)
        self._stems_by_ends: dict[str, list[str]] = defaultdict(list)
        for stem in words_by_stem:
            self._stems_by_ends[stem[:2] + stem[-1]].append(stem)

    def _find_correction(self, word: str) -> str:
        """Return the correction of `word`, or `word` itself if it is known or has no unique correction."""
        if len(word) < _MIN_WORD_LENGTH or not word.isalpha():
            return word
        if self._known_word_ids.issuperset(get_word_ids(word)):
            return word
        stem = compute_stem(word)
        # The second and third letters may be transposed.
        ends = dict.fromkeys((stem[:2] + stem[-1], stem[:3:2] + stem[-1]))
        neighbors = [
            (candidate, edit)
            for key in ends
            for candidate in self._stems_by_ends.get(key, ())
            if -1 <= len(candidate) - len(stem) <= 1 and (edit := _classify_edit(stem, candidate))
        ]
        if len(neighbors) != 1:
            return word
        candidate, edit = neighbors[0]
        is_safe = edit == "transposition" or (edit == "typing error" and candidate[1] == stem[1])
        return self._words_by_stem[candidate] if is_safe else word


def _classify_edit(typed: str, intended: str) -> _Edit | None:
    """Return the single edit that turns `intended` into `typed`, or None if it takes more."""
    prefix_length = len(commonprefix((typed, intended)))  # noqa: RUF071
    typed, intended = typed[prefix_length:], intended[prefix_length:]
    if len(typed) != len(intended):
        return "typing error" if typed[1:] == intended or typed == intended[1:] else None
    if typed[1:] == intended[1:]:
        letters = {typed[0], intended[0]}
        return "typing error" if any(letters <= group for group in _SIMILAR_LETTERS) else "other consonant"
    return "transposition" if typed[:2] == intended[1::-1] and typed[2:] == intended[2:] else None
