"""The tokenizer for training and inference.

A token is a word, a number or a single symbol. Tokens are arrays of offsets and 64-bit hashes rather than
strings, so later steps can be Numba loops and bundle tables need not store words as text. Bundles store these
hashes: changing the hash function changes the bundle format.
"""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from chartstream.core.arrays import CodePointArray, Int32Array, Int64Array, UInt8Array, jit_compile
from chartstream.text.characters import (
    ACCENT,
    CHARACTER_CLASSES,
    DIGIT,
    FOLDED,
    LOWER,
    NEWLINE,
    SPACE,
    SYMBOL,
    to_code_points,
)
from chartstream.text.hashing import EMPTY_HASH, KeyTable, build_key_table, extend_hash, lookup_keys
from chartstream.text.sentences import WORDS_BY_ROLE, SentenceInputs, find_sentence_bounds

_CR, _LF, _COMMA, _DOT = map(ord, "\r\n,.")
_E, _I, _S, _U, _Y = map(ord, "eisuy")


@dataclass(frozen=True, eq=False, repr=False)
class Tokens:
    """A text's tokens, as parallel arrays."""

    text: str
    characters: CodePointArray
    starts: Int32Array
    ends: Int32Array
    character_classes: UInt8Array
    """The class of the first character: SYMBOL, DIGIT, LOWER or UPPER."""
    newline_counts: UInt8Array
    """Line breaks before the token: 0, 1, or 2 for a blank line and for the first token."""
    orth_hashes: Int64Array
    """A hash of the token as written."""
    norm_hashes: Int64Array
    """A hash of the token without case or accents."""
    stem_hashes: Int64Array
    """Like `norm_hashes`, but equal for a word and its regular plural."""

    def __len__(self) -> int:
        return len(self.starts)

    @cached_property
    def sentences(self) -> Int32Array:
        """The index of each sentence's first token, then the number of tokens."""
        roles = lookup_keys(_build_role_table(), self.norm_hashes)
        return find_sentence_bounds(
            SentenceInputs(
                self.characters, self.starts, self.ends, self.character_classes, self.newline_counts, roles
            )
        )

    def find_token_range(self, start: int, end: int) -> tuple[int, int]:
        """Return the first and the exclusive last index of the tokens that overlap the offsets."""
        # With a key of any other type, `searchsorted` converts the whole array on every call.
        first = self.ends.searchsorted(np.int32(start), "right")
        return int(first), int(self.starts.searchsorted(np.int32(end)))

    def get_word(self, index: int) -> str:
        return self.text[self.starts[index] : self.ends[index]]


def tokenize(text: str) -> Tokens:
    characters = to_code_points(text)
    starts, ends, classes, newline_counts = _split_tokens(characters, CHARACTER_CLASSES)
    return Tokens(
        text,
        characters,
        starts,
        ends,
        classes,
        newline_counts,
        *_hash_tokens(characters, starts, ends, CHARACTER_CLASSES, FOLDED),
    )


@cache
def _build_role_table() -> KeyTable:
    keys = {role: tokenize(words).norm_hashes for role, words in WORDS_BY_ROLE.items()}
    roles = [role for role, words in keys.items() for _ in words]
    return build_key_table(np.concatenate(list(keys.values())), np.array(roles, np.int32))


@jit_compile
def _get_character_class(characters: CodePointArray, position: int, class_table: UInt8Array) -> int:
    if position >= len(characters):
        return SPACE
    return int(class_table[characters[position]]) if characters[position] < len(class_table) else SYMBOL


@jit_compile
def _find_token_end(characters: CodePointArray, start: int, class_table: UInt8Array) -> int:
    """Return the end offset. Words include digits (HbA1c); numbers include separators (2.5), not units."""
    character_class = _get_character_class(characters, start, class_table)
    end = start + 1
    if character_class >= LOWER:
        while _get_character_class(characters, end, class_table) >= DIGIT:
            end += 1
    elif character_class == DIGIT:
        while _get_character_class(characters, end, class_table) == DIGIT or (
            _get_character_class(characters, end + 1, class_table) == DIGIT
            and characters[end] in (_DOT, _COMMA)
        ):
            end += 1
    return end


@jit_compile
def _split_tokens(
    characters: CodePointArray, class_table: UInt8Array
) -> tuple[Int32Array, Int32Array, UInt8Array, UInt8Array]:
    character_count = len(characters)
    starts, ends = np.empty(character_count, np.int32), np.empty(character_count, np.int32)
    classes, newline_counts = np.empty(character_count, np.uint8), np.empty(character_count, np.uint8)
    token_count, position, newline_count = 0, 0, 2
    while position < character_count:
        character_class = _get_character_class(characters, position, class_table)
        if character_class in (SPACE, NEWLINE, ACCENT):
            ends_crlf = position > 0 and characters[position] == _LF and characters[position - 1] == _CR
            newline_count += character_class == NEWLINE and not ends_crlf
            position += 1
            continue
        starts[token_count], classes[token_count], newline_counts[token_count] = (
            position,
            character_class,
            min(newline_count, 2),
        )
        position = _find_token_end(characters, position, class_table)
        ends[token_count] = position
        token_count, newline_count = token_count + 1, 0
    return (
        starts[:token_count].copy(),
        ends[:token_count].copy(),
        classes[:token_count].copy(),
        newline_counts[:token_count].copy(),
    )


@jit_compile
def _compute_stem_length(letters: CodePointArray, length: int) -> int:
    """Strip a plural s, then a final e, so that "rashes" matches "rash" and "dolores" matches "dolor"."""
    if length > 3 and letters[length - 1] == _S and letters[length - 2] not in (_S, _U, _I):
        length -= 1
    if length > 4 and letters[length - 1] == _E:
        length -= 1
    return length


@jit_compile
def _hash_tokens(
    characters: CodePointArray,
    starts: Int32Array,
    ends: Int32Array,
    class_table: UInt8Array,
    folded: CodePointArray,
) -> tuple[Int64Array, Int64Array, Int64Array]:
    orth_hashes, norm_hashes, stem_hashes = np.full((3, len(starts)), EMPTY_HASH)
    letters = np.empty(len(characters), np.uint32)
    for token in range(len(starts)):
        length = 0
        for position in range(starts[token], ends[token]):
            character = characters[position]
            orth_hashes[token] = extend_hash(orth_hashes[token], character)
            if _get_character_class(characters, position, class_table) != ACCENT:
                letters[length] = folded[character] if character < len(folded) else character
                norm_hashes[token] = extend_hash(norm_hashes[token], letters[length])
                length += 1
        length = _compute_stem_length(letters, length)
        if length > 3 and letters[length - 1] == _Y:
            letters[length - 1] = _I  # "allergy" matches "allergies"
        for position in range(length):
            stem_hashes[token] = extend_hash(stem_hashes[token], letters[position])
    return orth_hashes, norm_hashes, stem_hashes
