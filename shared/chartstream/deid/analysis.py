"""A tokenized text with the per-token facts that the patterns, the model and the allow-list share."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from chartstream.core.arrays import CodePointArray, Int32Array, UInt8Array, jit_compile
from chartstream.deid.lexicon import Lexicon
from chartstream.deid.word_groups import get_word_groups
from chartstream.text.characters import CHARACTER_CLASSES, DIGIT, FOLDED, LOWER, SYMBOL, UPPER, to_code_points
from chartstream.text.tokenizer import Tokens

# The case of a token. Lines use LOWER_CASE, UPPER_CASE and MIXED_CASE.
PUNCTUATION, NUMBER, ALPHANUMERIC, LOWER_CASE, MIXED_CASE, INITIAL, UPPER_CASE, TITLE_CASE = range(8)

_MIN_UNIFORM_LINE_WORDS = 3


@dataclass(frozen=True, eq=False, repr=False)
class AnalyzedText:
    """Parallel arrays with one element per token, and the text without case or accents.

    Attributes:
        folded_text: Has the same offsets as the original text.
        line_cases: The case of the token's line. Capitals are evidence of a name only in `MIXED_CASE`.
        groups: Bit masks of `Group` values.
        word_classes: The lexicon's class for the word.
        pair_classes: The lexicon's classes for the word pairs that contain the token.
    """

    tokens: Tokens
    folded_characters: CodePointArray
    folded_text: str
    cases: UInt8Array
    line_cases: UInt8Array
    groups: Int32Array
    word_classes: Int32Array
    pair_classes: Int32Array

    def get_folded_word(self, index: int) -> str:
        """Return the token without case or accents, or "" if `index` is out of range."""
        is_in_range = 0 <= index < len(self._starts)
        return self.folded_text[self._starts[index] : self._ends[index]] if is_in_range else ""

    def find_next_token(self, offset: int) -> int:
        """Return the index of the first token that starts at or after `offset`."""
        return bisect_left(self._starts, offset)

    def find_token_range(self, start: int, end: int) -> tuple[int, int]:
        """Return the first and the exclusive last index of the tokens that overlap the offsets."""
        return bisect_right(self._ends, start), self.find_next_token(end)

    # Lists, because `searchsorted` copies an int32 array each time that it is given a Python integer.
    @cached_property
    def _starts(self) -> list[int]:
        return list(self.tokens.starts.tolist())

    @cached_property
    def _ends(self) -> list[int]:
        return list(self.tokens.ends.tolist())


def analyze_text(tokens: Tokens, lexicon: Lexicon) -> AnalyzedText:
    folded = fold_characters(tokens.characters)
    cases = _classify_cases(tokens.characters, tokens.starts, tokens.ends, CHARACTER_CLASSES)
    return AnalyzedText(
        tokens,
        folded,
        _decode_characters(folded),
        cases,
        _classify_lines(cases, tokens.newline_counts),
        get_word_groups(tokens),
        lexicon.get_classes(tokens.norm_hashes),
        lexicon.get_pair_classes(tokens),
    )


def fold_characters(characters: CodePointArray) -> CodePointArray:
    """Remove case and accents, one character for one."""
    return np.where(characters < len(FOLDED), FOLDED.take(characters, mode="clip"), characters)


def fold_text(text: str) -> str:
    return _decode_characters(fold_characters(to_code_points(text)))


def _decode_characters(characters: CodePointArray) -> str:
    return characters.tobytes().decode("utf-32-le", "surrogatepass")


@jit_compile
def _classify_cases(
    characters: CodePointArray, starts: Int32Array, ends: Int32Array, table: UInt8Array
) -> UInt8Array:
    cases = np.empty(len(starts), np.uint8)
    for index in range(len(starts)):
        first = table[characters[starts[index]]] if characters[starts[index]] < len(table) else SYMBOL
        if first < LOWER:
            cases[index] = NUMBER if first == DIGIT else PUNCTUATION
            continue
        upper_count = lower_count = digit_count = 0
        for offset in range(starts[index], ends[index]):
            character_class = table[characters[offset]]
            upper_count += character_class == UPPER
            lower_count += character_class == LOWER
            digit_count += character_class == DIGIT
        if digit_count:
            cases[index] = ALPHANUMERIC
        elif not upper_count:
            cases[index] = LOWER_CASE
        elif not lower_count:
            cases[index] = INITIAL if upper_count == 1 else UPPER_CASE
        else:
            # "McDonald" is in title case; "pRBC" and "PEs" are not.
            cases[index] = TITLE_CASE if first == UPPER and lower_count >= upper_count else MIXED_CASE
    return cases


@jit_compile
def _classify_lines(cases: UInt8Array, newline_counts: UInt8Array) -> UInt8Array:
    line_cases = np.empty(len(cases), np.uint8)
    note_has_title_case = (cases == TITLE_CASE).any()
    start = 0
    for end in range(1, len(cases) + 1):
        if end < len(cases) and not newline_counts[end]:
            continue
        line = cases[start:end]
        lower_count, upper_count = (line == LOWER_CASE).sum(), (line == UPPER_CASE).sum()
        is_short = lower_count + upper_count < _MIN_UNIFORM_LINE_WORDS
        if (line == TITLE_CASE).any() or (is_short and note_has_title_case):
            line_cases[start:end] = MIXED_CASE
        else:
            line_cases[start:end] = UPPER_CASE if upper_count > lower_count else LOWER_CASE
        start = end
    return line_cases
