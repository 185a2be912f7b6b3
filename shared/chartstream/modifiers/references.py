"""Finds the reference ranges that have no cue word, by their position beside a test's value."""

from chartstream.core.arrays import Int64Array, jit_compile
from chartstream.modifiers.columns import (
    END,
    ENTITY,
    FIRST,
    GAP,
    KIND,
    LINE_GAP,
    ORIGIN,
    PARAGRAPH_GAP,
    SENTENCE_GAP,
    SYMBOL,
    TYPES,
)
from chartstream.modifiers.grammar import NUMBER_SYMBOL, hash_class, hash_word
from chartstream.modifiers.types import PROCEDURE, VALUE

REFERENCE = hash_class("reference")

_BOUNDS = tuple(map(hash_word, "<>≤≥"))
_RANGE_SEPARATORS = tuple(map(hash_word, ("-", "to", "a")))
_OPENING_BRACKETS = tuple(map(hash_word, "(["))
_WORD_RESULTS = tuple(map(hash_class, ("result", "normal")))
_UNIT_CLASSES = "mass volume_word activity unit percent length rate concentration time_unit reference"
# What may separate a value from its range: punctuation, a flag or a unit.
ROW_FILLERS = (
    *map(hash_word, [*"|()[]*!:↑↓^", "hh", "ll", "hi", "lo", "a", "n", "final"]),
    *map(hash_class, [*_UNIT_CLASSES.split(), "article", "level", "normal", "trend"]),
)
_NOT_NUMERIC, _NUMBER, _BOUND, _RANGE = range(4)


@jit_compile
def mark_reference_ranges(items: Int64Array, symbols: Int64Array) -> None:
    """Turn the ranges in "138 (135-145)" and "(135-145) 138" into `REFERENCE` items, in place.

    A single line break does not end the row, since some exports put each cell on its own line.
    """
    follows_test, previous, previous_shape = False, -1, _NOT_NUMERIC
    for index in range(len(items)):
        if items[index, ORIGIN] == ENTITY or items[index, GAP] in (SENTENCE_GAP, PARAGRAPH_GAP):
            follows_test, previous = items[index, KIND] == PROCEDURE, -1
            continue
        if not follows_test:
            continue
        first, end, symbol = items[index, FIRST], items[index, END], items[index, SYMBOL]
        is_value = items[index, TYPES] >> VALUE & 1
        shape = _get_shape(symbols, first, end) if is_value else _NOT_NUMERIC
        is_bracketed = items[index - 1, SYMBOL] in _OPENING_BRACKETS
        reference = -1
        if previous >= 0 and previous_shape == _NOT_NUMERIC:
            if is_bracketed and symbol in _WORD_RESULTS and items[previous, SYMBOL] in _WORD_RESULTS:
                reference = index
        elif previous >= 0 and shape >= _BOUND:
            reference = index
        elif previous >= 0 and shape == _NUMBER and previous_shape >= _BOUND:
            is_reference = previous_shape == _RANGE or items[previous - 1, SYMBOL] in _OPENING_BRACKETS
            reference = previous if is_reference else -1
        if reference >= 0:
            items[reference, SYMBOL], items[reference, TYPES] = REFERENCE, 0
        if reference != index and is_value and (shape != _NOT_NUMERIC or previous < 0):
            previous, previous_shape = index, shape
        elif reference != index and symbol not in ROW_FILLERS:
            follows_test = items[index, GAP] != LINE_GAP
            previous = -1


@jit_compile
def _get_shape(symbols: Int64Array, first: int, end: int) -> int:
    if symbols[first] in _BOUNDS:
        return _BOUND
    if symbols[first] != NUMBER_SYMBOL:
        return _NOT_NUMERIC
    is_range = (
        end - first > 2 and symbols[first + 1] in _RANGE_SEPARATORS and symbols[first + 2] == NUMBER_SYMBOL
    )
    return _RANGE if is_range else _NUMBER
