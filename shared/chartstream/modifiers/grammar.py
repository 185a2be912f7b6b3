"""Compiles the pattern files to one phrase table over token hashes."""

import re
from collections import defaultdict
from functools import cache
from typing import NamedTuple

import numpy as np

from chartstream.core.arrays import BoolArray, CodePointArray, Int32Array, Int64Array, UInt8Array, jit_compile
from chartstream.modifiers.types import build_type_mask
from chartstream.modifiers.units import DATA_DIRECTORY, load_units
from chartstream.text.characters import DIGIT, FOLDED, LOWER
from chartstream.text.hashing import EMPTY_HASH, KeyTable, build_key_table, extend_hash, lookup_keys
from chartstream.text.phrase_matcher import PREFIX_ONLY
from chartstream.text.rule_files import read_groups
from chartstream.text.tokenizer import tokenize

LEVEL_COUNT = 5

_CLASS_REFERENCE = re.compile(r"\$(\w+)")
_ZERO, _NINE = map(ord, "09")


class Grammar(NamedTuple):
    """A cascade of phrase matchers, in which each level rewrites the output of the previous one.

    Attributes:
        table: Maps the hash of a level and a phrase's symbols to a class index, as in `PhraseMatcher`.
        start_levels: Maps a symbol to the mask of the levels at which it starts a phrase.
        class_symbols: Each class's symbol, which depends only on its name.
        class_levels: Each class's entry in `start_levels`.
        class_types: Each class's mask of modifier types.
    """

    table: KeyTable
    start_levels: KeyTable
    class_symbols: Int64Array
    class_levels: Int32Array
    class_types: Int32Array


def hash_class(name: str) -> int:
    """Return the symbol of the class `name`, which is the same in every language."""
    return hash_word(_spell_class(name))


def hash_word(word: str) -> int:
    """Return the symbol of one lowercase token without accents."""
    # Modules call this on import, where it must not load compiled code.
    symbol = np.array([EMPTY_HASH])
    for character in word:
        symbol = extend_hash.py_func(symbol, ord(character))  # type: ignore[attr-defined]
    return int(symbol[0])


def _spell_class(name: str) -> str:
    """Spell a class as a single token that is not a word."""
    return "qq" + name.replace("_", "")


NUMBER_SYMBOL = hash_word("0")


@cache
def load_grammar(language: str) -> Grammar:
    """Compile the patterns of `language`. A language without a word list gets numbers and units only."""
    paths = (DATA_DIRECTORY / f"{language}.txt", DATA_DIRECTORY / "patterns.txt")
    groups = [(group.name, group.phrases) for path in paths if path.exists() for group in read_groups(path)]
    groups += [(("1", unit.class_name), unit.spellings) for unit in load_units()]
    type_masks: defaultdict[str, int] = defaultdict(int)
    for (_, name, *types), _ in groups:
        type_masks[name] |= build_type_mask(types)
    names = list(type_masks)
    counts = [len(phrases) for _, phrases in groups]
    levels = np.repeat([int(header[0]) for header, _ in groups], counts)
    classes = np.repeat([names.index(header[1]) for header, _ in groups], counts).astype(np.int32)
    text = "\n".join(phrase for _, phrases in groups for phrase in phrases)
    tokens = tokenize(_CLASS_REFERENCE.sub(lambda match: _spell_class(match[1]), text))
    symbols = compute_symbols(
        tokens.characters, tokens.starts, tokens.ends, tokens.character_classes, tokens.norm_hashes, FOLDED
    )
    is_first = tokens.newline_counts > 0
    keys, is_last = _hash_prefixes(symbols, is_first, levels), np.roll(is_first, -1)
    # A duplicate key keeps its first value, so phrases go before prefixes.
    prefixes = np.unique(keys[~is_last])
    table = build_key_table(
        np.concatenate([keys[is_last], prefixes]),
        np.concatenate([classes, np.full(len(prefixes), PREFIX_ONLY, np.int32)]),
    )
    class_symbols = tokenize(" ".join(map(_spell_class, names))).norm_hashes
    first_symbols, inverse = np.unique(symbols[is_first], return_inverse=True)
    level_masks = np.zeros(len(first_symbols), np.int32)
    np.bitwise_or.at(level_masks, inverse, 1 << levels)
    start_levels = build_key_table(first_symbols, level_masks)
    class_types = np.array(list(type_masks.values()), np.int32)
    return Grammar(table, start_levels, class_symbols, lookup_keys(start_levels, class_symbols), class_types)


@jit_compile
def compute_symbols(
    characters: CodePointArray,
    starts: Int32Array,
    ends: Int32Array,
    character_classes: UInt8Array,
    norm_hashes: Int64Array,
    folded: CodePointArray,
) -> Int64Array:
    """Return `norm_hashes`, but with each number, and each run of digits in a word, hashed as 0."""
    symbols = norm_hashes.copy()
    for token in range(len(starts)):
        if character_classes[token] == DIGIT:
            symbols[token] = NUMBER_SYMBOL
        elif character_classes[token] >= LOWER:
            has_digit = False
            for position in range(starts[token] + 1, ends[token]):
                has_digit |= _ZERO <= characters[position] <= _NINE
            if has_digit:
                symbol, follows_digit = EMPTY_HASH, False
                for position in range(starts[token], ends[token]):
                    is_digit = _ZERO <= characters[position] <= _NINE
                    if not (is_digit and follows_digit):
                        symbol = extend_hash(symbol, _ZERO if is_digit else folded[characters[position]])
                    follows_digit = is_digit
                symbols[token] = symbol
    return symbols


@jit_compile
def _hash_prefixes(symbols: Int64Array, is_first: BoolArray, levels: Int64Array) -> Int64Array:
    """Return, for each symbol, the hash of its phrase's level and of the phrase up to that symbol."""
    keys = symbols.copy()
    phrase, prefix = -1, 0
    for index in range(len(symbols)):
        if is_first[index]:
            phrase += 1
            prefix = levels[phrase]
        keys[index] = prefix = extend_hash(prefix, symbols[index])
    return keys
