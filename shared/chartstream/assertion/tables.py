"""Applies the cells of a table row to its entity. A cell means what its column header says."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence

import numpy as np

from chartstream.assertion.cues import ALLERGEN, EXPERIENCER, FIELD_BY_VALUE, NEGATION, STATUS, AssertionField
from chartstream.assertion.form_markers import FormMarker
from chartstream.assertion.mentions import EntityKind, Mention, ModifierValue, Source
from chartstream.core.errors import ChartstreamError
from chartstream.text.layout.tables import Cell, TableRow
from chartstream.text.rule_files import RuleGroup
from chartstream.text.tokenizer import Tokens

_SUBJECT_ROLES = ("subject", "allergen", "vaccine")
_MAX_PHRASE_WORDS = 4
_PUNCTUATION = ".,;:()*"


class TableInterpreter:
    """Interprets rows, given one language's `[VALUE cell]`, `[VALUE answer]` and `[VALUE person]` groups."""

    def __init__(self, groups: Sequence[RuleGroup]) -> None:
        self._values: dict[str, dict[str, str]] = {"cell": {}, "answer": {}, "person": {}}
        for group in groups:
            if group.name[-1] in self._values:
                if len(group.name) != 2 or group.name[0] not in FIELD_BY_VALUE:
                    raise ChartstreamError(
                        f"{group.location}: expected [VALUE {group.name[-1]}], "
                        f"with VALUE in {', '.join(FIELD_BY_VALUE)}"
                    )
                self._values[group.name[1]] |= dict.fromkeys(map(str.lower, group.phrases), group.name[0])

    def apply_rows(self, tokens: Tokens, rows: Sequence[TableRow], mentions: Sequence[Mention]) -> None:
        """Update the `modifiers` of `mentions`, which must be sorted by first token."""
        firsts = [mention.first for mention in mentions]
        for row in rows:
            bounds = tokens.starts.searchsorted(np.array([cell[:2] for cell in row.cells], np.int32)).tolist()
            contents = [
                mentions[bisect_left(firsts, first) : bisect_left(firsts, end)] for first, end in bounds
            ]
            occupied = [index for index, content in enumerate(contents) if content]
            if row.is_header or not occupied:
                continue
            subject = next((each for each in occupied if row.cells[each].role in _SUBJECT_ROLES), occupied[0])
            role = row.cells[subject].role
            if role == "allergen":
                for mention in contents[subject]:
                    mention.modifiers[ALLERGEN] = ModifierValue("allergen", source=Source.FORM)
            modifiers = {
                (field, kind): ModifierValue(value, bounds[index][0], bounds[index][1], Source.FORM)
                for index, cell in enumerate(row.cells)
                if index != subject
                for kind in {mention.kind for mention in contents[subject]}
                for field, value in self._interpret_cell(tokens.text, cell, kind, role == "vaccine")
            }
            for mention in contents[subject]:
                mention.modifiers |= {
                    field: each for (field, kind), each in modifiers.items() if kind == mention.kind
                }

    def _interpret_cell(
        self, text: str, cell: Cell, kind: EntityKind, is_vaccine: bool
    ) -> Iterator[tuple[AssertionField, str]]:
        """Yield the values that `cell` assigns to the row's entity, which is of this `kind`."""
        words = [word.strip(_PUNCTUATION) for word in text[cell.start : cell.end].lower().split()]
        has_date = any(map(str.isdigit, text[cell.start : cell.end]))
        value: str | None = None
        match cell.role:
            case "relative":
                is_patient = self._lookup_prefix(words, "cell") == "patient"
                yield (
                    EXPERIENCER,
                    "patient" if is_patient else self._lookup_prefix(words, "person") or "relative",
                )
            case "stopped" | "resolved" if has_date:
                value = "stopped" if cell.role == "stopped" else "negated"
            case "status":
                value = self._lookup_prefix(words, "cell") or self._lookup_prefix(words, "answer")
            case "result" if kind != EntityKind.PROCEDURE:  # A test with a negative result was still done.
                value = self._lookup_prefix(words, "answer")
            case "result" | None:
                value = self._values["cell"].get(" ".join(words))
        if value == "completed" and kind == EntityKind.MEDICATION and not is_vaccine:
            value = "stopped"
        if value and value != "patient":
            yield FIELD_BY_VALUE[value], value
            if FIELD_BY_VALUE[value] == STATUS and cell.role:
                yield NEGATION, "found"

    def _lookup_prefix(self, words: Sequence[str], group: str) -> str | None:
        """Return the value of the longest phrase that starts `words`."""
        phrases = (" ".join(words[:count]) for count in range(_MAX_PHRASE_WORDS, 0, -1))
        return next(filter(None, map(self._values[group].get, phrases)), None)


def filter_cell_markers(
    markers: dict[int, FormMarker], rows: Sequence[TableRow], text: str
) -> dict[int, FormMarker]:
    """Drop the answer words under a header, such as "None" under Comments. `TableInterpreter` reads those."""
    cells = [cell for row in rows if row.header is not None for cell in row.cells[1:]]
    starts = [cell.start for cell in cells]

    def is_word_in_cell(marker: FormMarker) -> bool:
        index = bisect_right(starts, marker.start) - 1
        is_in_cell = index >= 0 and marker.start < cells[index].end
        is_check_mark = (
            text[marker.start : marker.end] in ("x", "X")
            or not text[marker.start : marker.start + 1].isalpha()
        )
        return is_in_cell and marker.kind == "answer" and not is_check_mark

    return {entity: marker for entity, marker in markers.items() if not is_word_in_cell(marker)}
