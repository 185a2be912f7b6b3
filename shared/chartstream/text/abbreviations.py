"""Abbreviation detection (Schwartz and Hearst 2003): "Crohn disease (CD)" or "CD (Crohn disease)"."""

import re
from typing import NamedTuple

import numpy as np

from chartstream.core.arrays import CodePointArray, Int32Array, Int64Array, UInt8Array, jit_compile
from chartstream.text.characters import CHARACTER_CLASSES, DIGIT, FOLDED, UPPER
from chartstream.text.tokenizer import Tokens

NOT_DEFINED = -1

_OPEN, _CLOSE, _SEMICOLON, _COMMA = map(ord, "();,")
_MAX_SHORT_FORM_TOKENS, _MAX_SHORT_FORM_LENGTH = 4, 10


class TokenArrays(NamedTuple):
    """The arrays of `Tokens` and the character tables, as a tuple that Numba functions accept."""

    characters: CodePointArray
    starts: Int32Array
    ends: Int32Array
    orth_hashes: Int64Array
    norm_hashes: Int64Array
    character_classes: UInt8Array = CHARACTER_CLASSES
    folded: CodePointArray = FOLDED


@jit_compile
def find_definition(arrays: TokenArrays, bracket: int) -> tuple[int, int]:
    """Match "long form (short form)" at the token index `bracket`.

    Returns the long form's first token index, or `NOT_DEFINED`, and the short form's end token index.
    """
    if bracket > 0 and arrays.characters[arrays.starts[bracket]] == _OPEN:
        for end in range(bracket + 2, min(bracket + 2 + _MAX_SHORT_FORM_TOKENS, len(arrays.starts))):
            if arrays.characters[arrays.starts[end]] in (_OPEN, _CLOSE, _SEMICOLON, _COMMA):
                short_form = arrays.characters[arrays.starts[bracket + 1] : arrays.ends[end - 1]]
                if _is_short_form(arrays, short_form):
                    return _find_long_form_start(arrays, short_form, bracket), end
                break
    return NOT_DEFINED, bracket


@jit_compile
def _is_short_form(arrays: TokenArrays, short_form: CodePointArray) -> bool:
    if not 2 <= len(short_form) <= _MAX_SHORT_FORM_LENGTH:
        return False
    uppercase_count = 0
    for character in short_form:
        if character >= len(arrays.character_classes):
            return False
        uppercase_count += arrays.character_classes[character] == UPPER
    return uppercase_count > 0


@jit_compile
def _find_long_form_start(arrays: TokenArrays, short_form: CodePointArray, bracket: int) -> int:
    """Match the characters of `short_form` from right to left. The first must start a token."""
    short_index = len(short_form) - 1
    for token in range(bracket - 1, max(bracket - 2 * len(short_form) - 3, -1), -1):
        start = arrays.starts[token]
        for position in range(arrays.ends[token] - 1, start - 1, -1):
            while short_index > 0 and arrays.character_classes[short_form[short_index]] < DIGIT:
                short_index -= 1
            character = min(arrays.characters[position], len(arrays.folded) - 1)
            if arrays.folded[character] == arrays.folded[short_form[short_index]] and (
                short_index > 0 or position == start
            ):
                if short_index == 0:
                    return token
                short_index -= 1
    return NOT_DEFINED


_BRACKETS = re.compile(r"\(([^()]{2,80})\)")
_SHORT_FORM_BEFORE = re.compile(r"\b([A-Z]{2,6})s? $")


def find_abbreviations(tokens: Tokens) -> dict[str, str]:
    """Map each short form to the long form of its first definition."""
    text = tokens.text
    arrays = TokenArrays(
        tokens.characters, tokens.starts, tokens.ends, tokens.orth_hashes, tokens.norm_hashes
    )
    definitions: dict[str, str] = {}
    for brackets in _BRACKETS.finditer(text):
        opening, content = brackets.start(), brackets[1].strip()
        # A Python int would make NumPy convert the whole array on each call.
        first, _ = find_definition(arrays, int(tokens.starts.searchsorted(np.int32(opening))))
        if first != NOT_DEFINED:
            definitions.setdefault(strip_plural(content), text[tokens.starts[first] : opening].strip())
        elif (
            short_form := _SHORT_FORM_BEFORE.search(text, max(opening - 8, 0), opening)
        ) and _matches_long_form(content, short_form[1]):
            definitions.setdefault(short_form[1], content)
    return definitions


def strip_plural(short_form: str) -> str:
    return short_form[:-1] if short_form.endswith("s") and short_form[:-1].isupper() else short_form


def _matches_long_form(long_form: str, short_form: str) -> bool:
    letters = iter(long_form.upper())
    return long_form[:1].upper() == short_form[0] and all(letter in letters for letter in short_form)
