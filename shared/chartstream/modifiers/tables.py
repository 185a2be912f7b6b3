"""Links by position in a table, which overrides the scorer: by column under a header, and along a row."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from chartstream.core.arrays import Int32Array, Int64Array, UInt8Array, jit_compile
from chartstream.modifiers.columns import (
    ENTITY,
    FIRST,
    GAP,
    KIND,
    ORIGIN,
    SENTENCE_GAP,
    SYMBOL,
    TYPES,
    WIDE_GAP,
)
from chartstream.modifiers.grammar import hash_class, hash_word
from chartstream.modifiers.references import REFERENCE, ROW_FILLERS
from chartstream.modifiers.scorer import LINK_CANDIDATE, LINK_TARGET, LINK_TYPE
from chartstream.modifiers.types import ACCEPTED_TYPES, MODIFIER_TYPES, PROCEDURE, VALUE, Overrides
from chartstream.modifiers.units import DATA_DIRECTORY
from chartstream.text.characters import DIGIT, LOWER
from chartstream.text.layout.layout import Layout
from chartstream.text.rule_files import read_groups
from chartstream.text.tokenizer import Tokens

type _Cells = list[tuple[int, int]]

_BAR, _COMMA = hash_word("|"), hash_class("comma")
_SPACED_CELL = re.compile(r"\S++(?: \S++)*+")
_WORD = re.compile(r"\S++")
_HORIZONTAL_RULE = re.compile(r"[-=+|: \t]++")
_EXCLUDED = -1
_MAX_READING_ITEMS = 4
_MAX_SUBJECTS = 4  # Bounds the links per cell, which keeps the output linear.


class _Column(NamedTuple):
    """`type_index` is a modifier type, `_EXCLUDED` or None. `test` is the header's entity item."""

    type_index: int | None
    test: int | None


@cache
def _load_column_types() -> dict[str, int]:
    return {
        phrase: _EXCLUDED if group.label == "excluded" else MODIFIER_TYPES.index(group.label)
        for group in read_groups(DATA_DIRECTORY / "headers.txt")
        for phrase in group.phrases
    }


def link_columns(layout: Layout, tokens: Tokens, items: Int64Array) -> Overrides:
    """Link the cells under each header that names a modifier type or a test."""
    offsets = _find_flowsheet_headers(items, tokens.newline_counts, tokens.character_classes, tokens.starts)
    headers = {row.start for row in layout.table_rows if row.is_header}
    headers.update(tokens.text.rfind("\n", 0, offset) + 1 for offset in offsets.tolist())
    return _ColumnLinker(layout, tokens, items, headers).link_tables() if headers else {}


class _ColumnLinker:
    def __init__(self, layout: Layout, tokens: Tokens, items: Int64Array, headers: set[int]) -> None:
        self._text, self._headers = tokens.text, headers
        self._cells_by_line = {row.start: [cell[:2] for cell in row.cells] for row in layout.table_rows}
        self._starts: list[int] = tokens.starts[items[:, FIRST]].tolist()
        self._kinds: list[int] = items[:, KIND].tolist()
        self._types: list[int] = items[:, TYPES].tolist()
        self._symbols: list[int] = items[:, SYMBOL].tolist()
        self._overrides: Overrides = {}

    def link_tables(self) -> Overrides:
        for header_start in self._headers:
            lines = self._iter_lines(header_start)
            header = self._split_cells(*next(lines))
            if len(header) == 1:
                header = [each.span() for each in _WORD.finditer(self._text, *header[0])]
            columns = [self._parse_column(*cell) for cell in header]
            for start, end in lines:
                if _HORIZONTAL_RULE.fullmatch(self._text, start, end):
                    continue
                cells = self._split_cells(start, end)
                if len(cells) < len(header) == len(words := list(_WORD.finditer(self._text, start, end))):
                    cells = cells if self._is_delimited(start, end) else [each.span() for each in words]
                if len(cells) < 2 or start in self._headers:
                    break
                if len(cells) == len(header) or self._is_delimited(start, end):
                    self._link_row(list(zip(cells, columns, strict=False)))
                else:  # Spaces cannot show an empty cell, so match by alignment.
                    edges = [cell_start - header_start for cell_start, _ in header[1:]]
                    indexes = (
                        bisect_right(edges, (first + min(last, first + 6)) / 2 - start)
                        for first, last in cells
                    )
                    self._link_row(
                        [(cell, columns[index]) for cell, index in zip(cells, indexes, strict=True)]
                    )
        return self._overrides

    def _iter_lines(self, start: int) -> Iterator[tuple[int, int]]:
        while (end := self._text.find("\n", start)) >= 0:
            yield start, end
            start = end + 1
        yield start, len(self._text)

    def _is_delimited(self, start: int, end: int) -> bool:
        return "|" in self._text[start:end] or "\t" in self._text[start:end]

    def _split_cells(self, start: int, end: int) -> _Cells:
        return self._cells_by_line.get(start) or [
            each.span() for each in _SPACED_CELL.finditer(self._text, start, end)
        ]

    def _get_items(self, start: int, end: int) -> range:
        return range(bisect_left(self._starts, start), bisect_left(self._starts, end))

    def _parse_column(self, start: int, end: int) -> _Column:
        if (
            type_index := _load_column_types().get(self._text[start:end].lower().strip("*_:.# "))
        ) is not None:
            return _Column(type_index, None)
        test = next((each for each in self._get_items(start, end) if self._kinds[each] == PROCEDURE), None)
        return _Column(None if test is None else VALUE, test)

    def _link_row(self, row: list[tuple[tuple[int, int], _Column]]) -> None:
        contents = [(self._get_items(*cell), column) for cell, column in row]
        entity_cells = (
            [each for each in indexes if self._kinds[each] >= 0]
            for indexes, column in contents
            if column.type_index is None
        )
        subjects = next(filter(None, entity_cells), [])[:_MAX_SUBJECTS]
        # A line of prose under "CBC and BMP ordered" is not a flowsheet row, nor is one about another entity.
        readings = [indexes[0] for indexes, column in contents if indexes and column.test is not None]
        value_count = sum(self._types[each] >> VALUE & 1 for each in readings)
        is_flowsheet_row = 2 * value_count > len(readings) and not (
            subjects and subjects[0] in contents[0][0]
        )
        for indexes, (type_index, test) in contents:
            if type_index is None or (
                test is not None and (not is_flowsheet_row or len(indexes) > _MAX_READING_ITEMS)
            ):
                continue
            for candidate in indexes:
                # The header outranks the position, by which ">190" after "<100" is a reference range.
                is_result = (
                    type_index == VALUE and candidate == indexes[0] and self._symbols[candidate] == REFERENCE
                )
                if type_index == _EXCLUDED:
                    self._overrides[candidate] = []
                elif is_result or self._types[candidate] >> type_index & 1:
                    targets = subjects if test is None else [test]
                    if links := [
                        (each, type_index)
                        for each in targets
                        if ACCEPTED_TYPES[self._kinds[each]] >> type_index & 1
                    ]:
                        self._overrides[candidate] = links


@jit_compile
def _find_flowsheet_headers(
    items: Int64Array, newline_counts: UInt8Array, classes: UInt8Array, starts: Int32Array
) -> Int32Array:
    """Return the offset of each line that has several tests, few other words, no number and no comma."""
    offsets = np.empty(len(items), np.int32)
    count = line_start = test_count = word_count = prose_count = 0
    for index in range(len(items)):
        token = items[index, FIRST]
        if newline_counts[token]:
            if test_count > 1 and word_count <= test_count + 2 and not prose_count:
                offsets[count] = line_start
                count += 1
            line_start, test_count, word_count, prose_count = starts[token], 0, 0, 0
        is_test = items[index, KIND] == PROCEDURE
        test_count += is_test
        word_count += not is_test and classes[token] >= LOWER
        prose_count += not is_test and (classes[token] == DIGIT or items[index, SYMBOL] == _COMMA)
    return offsets[:count]


@jit_compile
def extend_rows(items: Int64Array, links: Int32Array) -> Int32Array:
    """Return `links`, with each test's value link repeated for the like cells that follow it in its row."""
    tests = np.full(len(items), -1, np.int32)
    is_linked = np.zeros(len(items), np.bool_)
    for link in range(len(links)):
        candidate = links[link, LINK_CANDIDATE]
        is_linked[candidate] = True
        if links[link, LINK_TYPE] == VALUE and tests[candidate] < links[link, LINK_TARGET] < candidate:
            tests[candidate] = links[link, LINK_TARGET]
    extended = np.empty((len(links) + len(items), 3), np.int32)
    count = link = 0
    test, value_symbol = -1, 0
    for index in range(len(items)):
        symbol = items[index, SYMBOL]
        if items[index, ORIGIN] == ENTITY or items[index, GAP] >= SENTENCE_GAP:
            test = -1
        if tests[index] >= 0:
            test, value_symbol = tests[index], symbol
        elif test >= 0 and symbol == value_symbol:
            if not is_linked[index] and (items[index, GAP] == WIDE_GAP or items[index - 1, SYMBOL] == _BAR):
                extended[count, LINK_CANDIDATE], extended[count, LINK_TARGET] = index, test
                extended[count, LINK_TYPE] = VALUE
                count += 1
        elif test >= 0 and symbol not in ROW_FILLERS:
            test = -1
        while link < len(links) and links[link, LINK_CANDIDATE] == index:
            for column in range(3):
                extended[count, column] = links[link, column]
            count, link = count + 1, link + 1
    return extended[:count]
