"""Links two parallel lists by order, as in "AST and ALT were 40 and 55, respectively"."""

import numpy as np

from chartstream.core.arrays import Int64Array, jit_compile
from chartstream.modifiers.columns import GAP, KIND, SENTENCE_GAP, SYMBOL, TYPES
from chartstream.modifiers.grammar import hash_class
from chartstream.modifiers.types import ACCEPTED_TYPES, NOT_ENTITY, Overrides

_RESPECTIVELY = hash_class("respectively")
_SEPARATORS = (hash_class("comma"), hash_class("and"), hash_class("or"))
_MAX_DISTANCE = 60  # In items on each side of the cue, which keeps the time linear.


def link_parallel_lists(items: Int64Array) -> Overrides:
    overrides: Overrides = {}
    for cue in _find_cues(items).tolist():
        offset = max(cue - _MAX_DISTANCE, 0)
        for candidate, links in _link_sentence(
            items[offset : cue + _MAX_DISTANCE].tolist(), cue - offset
        ).items():
            overrides[offset + candidate] = [(offset + target, type_index) for target, type_index in links]
    return overrides


@jit_compile
def _find_cues(items: Int64Array) -> Int64Array:
    return np.flatnonzero(items[:, SYMBOL] == _RESPECTIVELY)


def _link_sentence(rows: list[list[int]], cue: int) -> Overrides:
    """Pair the candidates after the last entity before `cue` with as many entities, from the right."""
    start = next((index for index in range(cue, 0, -1) if rows[index][GAP] >= SENTENCE_GAP), 0)
    entities = [index for index in range(start, cue) if rows[index][KIND] != NOT_ENTITY]
    if not entities:
        return {}
    kind = rows[entities[-1]][KIND]
    stops = (
        index
        for index in range(cue + 1, len(rows))
        if rows[index][GAP] >= SENTENCE_GAP or rows[index][KIND] >= 0
    )
    before, after = range(entities[-1] + 1, cue), range(cue, next(stops, len(rows)))
    accepted = int(ACCEPTED_TYPES[kind])
    targets = _split_list(rows, [index for index in entities if rows[index][KIND] == kind])
    for indexes in (before, after):
        groups = _split_list(rows, [index for index in indexes if rows[index][TYPES] & accepted])
        if 1 < len(groups) <= len(targets):
            # The first allowed type is the usual one: a drug's dose, a test's value.
            return {
                candidate: [(target, (allowed & -allowed).bit_length() - 1) for target in names]
                for group, names in zip(groups, targets[-len(groups) :], strict=True)
                for candidate in group
                for allowed in [rows[candidate][TYPES] & accepted]
            }
    return {}


def _split_list(rows: list[list[int]], indexes: list[int]) -> list[list[int]]:
    """Group the items that no separator divides, such as a name and its abbreviation."""
    groups: list[list[int]] = []
    for index in indexes:
        if not groups or any(row[SYMBOL] in _SEPARATORS for row in rows[groups[-1][-1] : index]):
            groups.append([])
        groups[-1].append(index)
    return groups
