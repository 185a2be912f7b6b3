"""Parses forms and templates: checkboxes, yes/no prompts, answer columns, and plus and minus signs."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from chartstream.assertion.form_markers import FormMarker, FormMarkerMatcher
from chartstream.records.results import Entity
from chartstream.text.patterns import LINE_BREAKS
from chartstream.text.tokenizer import Tokens

_LINE = re.compile(rf"[^{LINE_BREAKS}]+")
_WORD = re.compile(r"[^\W_]")
_TERMINATOR = re.compile(r"[.!?]\s+(?=\w)|;")
_FIELD_GAP = re.compile(r"(?<=[^\s:]) {3,}+(?=[^\W\d][\w ]{0,30}[:?])")
_CELL = re.compile(r"[\t|]")
_ANSWER_LABEL = re.compile(r"\W*(?:\w{1,9}\s*:)?\W*")
_QUESTION_END = re.compile(r"[^.!?;]{0,150}+(?:(?<![\s,(])\?|\?\s*$)")
_AFTER_QUESTION_MARK = re.compile(r"(?<=(?<![\w)])\?)|(?<=(?<![\w)?])\? )")
_EMPTY_PROMPT = re.compile(r"[^.:]{0,40}:(?:[\s.]*+|\s*+--+\s*+)")
_LABEL = re.compile(r"\S[^:?]{0,60}[:?]")
_LEADING_PLUS = re.compile(
    r"(?:[^:+]{1,40}+:)?\s*+\+|[^+]{1,60}+\++\s*+$"
)  # Then a dash that starts a line is a minus.
_LINE_END_COLON = re.compile(rf":[ \t]*+(?:[{LINE_BREAKS}]|$)")


class Row(NamedTuple):
    """A line of a form, including any following lines that contain only its answer."""

    start: int
    end: int
    markers: list[FormMarker]
    entities: range


class FormParser:
    """Assigns form markers to one note's entities, which must be sorted by `start`."""

    def __init__(self, matcher: FormMarkerMatcher, tokens: Tokens, entities: Sequence[Entity]) -> None:
        self._matcher, self._tokens, self._text, self._entities = matcher, tokens, tokens.text, entities
        self._starts = [entity.start for entity in entities]
        self._marker_by_entity: dict[int, FormMarker] = {}

    def assign_markers(self) -> dict[int, FormMarker]:
        """Return the marker that applies to each entity, by entity index."""
        text = self._text
        labels = [entity.end for entity in self._entities if text.startswith(":", entity.end)]
        prompts = [end for end in labels if _LINE_END_COLON.match(text, end)]
        if blocks := [
            block
            for block in self._matcher.find_blocks(self._tokens, prompts)
            if self._get_entity_indexes(*block)
        ]:
            candidate_offsets = self._matcher.find_candidate_offsets(self._tokens)
            for start, end in blocks:
                self._parse_block(self._build_rows(start, end, candidate_offsets))
        return self._marker_by_entity

    def _get_entity_indexes(self, start: int, end: int) -> range:
        return range(bisect_left(self._starts, start), bisect_left(self._starts, end))

    def _parse_block(self, rows: Sequence[Row]) -> None:
        columns: list[FormMarker] = []
        header_start = 0
        for above, row, below in zip([None, *rows], rows, [*rows[1:], None], strict=False):
            if not row.entities:
                if header_columns := self._matcher.parse_column_headers(self._text, row.start, row.end):
                    columns, header_start = header_columns, row.start
                elif self._text[row.start : row.end].rstrip().endswith(":"):
                    columns = []
            elif not (columns and self._assign_column_markers(row, columns, header_start)):
                self._assign_prompt_markers(row, above, below)
                self._assign_row_markers(row)

    def _build_rows(self, start: int, end: int, candidate_offsets: Sequence[int]) -> list[Row]:
        text, spans = self._text, list[tuple[int, int]]()
        for line in _LINE.finditer(text, start, end):
            if line[0].isspace():
                continue
            if (
                spans
                and self._get_entity_indexes(*spans[-1])
                and self._matcher.is_answer_line(text, *line.span())
            ):
                spans[-1] = (spans[-1][0], line.end())
            else:
                spans.append(line.span())
        rows = [self._build_row(*span, candidate_offsets, uses_signs=False) for span in spans]
        if any(_LEADING_PLUS.match(text, row.start, row.end) for row in rows if row.markers):
            return [self._build_row(*span, candidate_offsets, uses_signs=True) for span in spans]
        return rows

    def _build_row(self, start: int, end: int, candidate_offsets: Sequence[int], uses_signs: bool) -> Row:
        markers = self._matcher.iter_markers(self._text, start, end, candidate_offsets, uses_signs)
        return Row(
            start,
            end,
            [marker for marker in markers if not self._is_inside_entity(marker)],
            self._get_entity_indexes(start, end),
        )

    def _is_inside_entity(self, marker: FormMarker) -> bool:
        index = bisect_left(self._starts, marker.start) - 1
        return index >= 0 and marker.end < self._entities[index].end

    def _assign_row_markers(self, row: Row) -> None:
        """Assign each marker to the entities up to the adjacent marker, on the side of the terms."""
        if not row.markers:
            return
        if self._has_options(row):
            self._marker_by_entity |= dict.fromkeys(
                row.entities, min(row.markers, key=lambda box: box.value != "found")
            )
            return
        has_leading_markers = self._has_leading_markers(row)
        edges = [
            FormMarker(row.start, row.start, "", "box"),
            *row.markers,
            FormMarker(row.end, row.end, "", "box"),
        ]
        cells = [(left.end, right.start) for left, right in pairwise(edges)]
        starts_row = not _WORD.search(self._text, *cells[0])
        for index, marker in enumerate(row.markers):
            if (starts_row and has_leading_markers) if marker.kind == "answer" else has_leading_markers:
                start, end = marker.start, cells[index + 1][1]
                if terminator := _TERMINATOR.search(self._text, marker.end, end):
                    end = terminator.start()
            else:
                start, end = self._find_prompt_start(*cells[index], marker), marker.end
            for entity in self._get_entity_indexes(start, end):
                if not (marker.start <= self._starts[entity] and self._entities[entity].end <= marker.end):
                    self._marker_by_entity[entity] = marker

    def _find_prompt_start(self, start: int, end: int, marker: FormMarker) -> int:
        """Return where a trailing marker's scope starts: its sentence, or for a sign its list item."""
        term_end = start + len(self._text[start:end].rstrip())
        boundaries = [terminator.end() for terminator in _TERMINATOR.finditer(self._text, start, term_end)]
        if (
            boundaries
            and _ANSWER_LABEL.fullmatch(self._text, boundaries[-1], term_end)
            and not self._get_entity_indexes(boundaries[-1], end)
        ):
            boundaries.pop()
        boundaries += [gap.end() for gap in _FIELD_GAP.finditer(self._text, start, term_end)]
        return max(start, self._text.rfind(",", start, end) if marker.kind == "sign" else start, *boundaries)

    def _has_options(self, row: Row) -> bool:
        """Return whether the checkboxes are options for one term: "Pain: [ ] mild [x] severe"."""
        first = row.markers[0]
        follows_label = self._text[row.start : first.start].rstrip().endswith(":")
        only_boxes = len(row.markers) > 1 and all(marker.kind == "box" for marker in row.markers)
        return follows_label and only_boxes and not self._get_entity_indexes(first.start, row.end)

    def _has_leading_markers(self, row: Row) -> bool:
        prefix = self._text[row.start : row.markers[0].start]
        if not any(map(str.isalpha, prefix)):
            return True
        if not _WORD.search(self._text, row.markers[-1].end, row.end):
            return False
        terms = self._get_entity_indexes(row.start, row.markers[0].start)
        ends_with_term = bool(self._get_entity_indexes(row.markers[-1].end, row.end))
        if not terms:
            return ends_with_term or prefix.rstrip().endswith(":")
        return ends_with_term and prefix.rstrip()[-1] in ":.,;?" and row.markers[0].kind != "answer"

    def _assign_prompt_markers(self, row: Row, above: Row | None, below: Row | None) -> None:
        """Handle unanswered questions and labels. `_assign_row_markers` may overwrite the result."""
        line = self._text[row.start : row.end]
        if "?" not in line and not line.rstrip(". \t-").endswith(":"):
            return
        for index in row.entities:
            entity = self._entities[index]
            if _AFTER_QUESTION_MARK.match(self._text, entity.start):
                self._marker_by_entity[index] = FormMarker(entity.start - 1, entity.start, "possible", "sign")
            elif question := _QUESTION_END.match(self._text, max(entity.end - 1, entity.start), row.end):
                self._marker_by_entity[index] = FormMarker(
                    question.end() - 1, question.end(), "unmarked", "question"
                )
            elif _EMPTY_PROMPT.fullmatch(self._text, entity.end, row.end) and self._is_questionnaire(
                row, above, below
            ):
                self._marker_by_entity[index] = FormMarker(row.end, row.end, "unmarked", "answer")

    def _is_questionnaire(self, row: Row, above: Row | None, below: Row | None) -> bool:
        """Return whether an empty label is a prompt rather than the title of the text below it."""
        if below and not _LABEL.match(self._text, below.start, below.end):
            return False
        others = [other for other in (above, below) if other and other.entities]
        is_answered = any(marker.kind == "answer" for other in (row, *others) for marker in other.markers)
        return is_answered or any(
            self._text[other.start : other.end].rstrip().endswith(":") for other in others
        )

    def _assign_column_markers(self, row: Row, columns: Sequence[FormMarker], header_start: int) -> bool:
        """Parse `row` under Yes and No columns. Return False if it is not a table row."""
        if any(marker.kind == "answer" for marker in row.markers):
            return False
        boxes = [
            box
            for box in self._matcher.iter_cell_boxes(self._text, row.start, row.end)
            if not self._is_inside_entity(box)
        ]
        if not boxes and self._text[row.start : row.end].rstrip().endswith("."):
            return False
        if len(boxes) == len(columns):
            box_columns = list(columns)
        else:
            box_columns = [self._find_column(box, row.start, columns, header_start) for box in boxes]
        checked_boxes = [
            (box, column) for box, column in zip(boxes, box_columns, strict=True) if box.value == "found"
        ]
        for index in row.entities:
            entity_boxes = (
                checked_boxes if len(columns) <= 3 else self._filter_checked_boxes(index, row, checked_boxes)
            )
            box, column = (
                entity_boxes[0] if len(entity_boxes) == 1 else (FormMarker(row.end, row.end, "", "box"), None)
            )
            self._marker_by_entity[index] = FormMarker(
                box.start, box.end, column.value if column else "unmarked", "answer"
            )
        return True

    def _filter_checked_boxes(
        self, index: int, row: Row, checked_boxes: list[tuple[FormMarker, FormMarker]]
    ) -> list[tuple[FormMarker, FormMarker]]:
        """Return the checked boxes of entity `index`, in a row with several groups of columns."""
        if self._has_leading_markers(row) if row.markers else False:
            start, end = (
                self._starts[index - 1] if index > row.entities[0] else row.start,
                self._starts[index],
            )
        else:
            start, end = self._starts[index], self._starts[index + 1] if index < row.entities[-1] else row.end
        return [checked_box for checked_box in checked_boxes if start <= checked_box[0].start < end]

    def _find_column(
        self, box: FormMarker, line_start: int, columns: Sequence[FormMarker], header_start: int
    ) -> FormMarker:
        def measure_position(marker: FormMarker, start: int) -> tuple[int, float]:
            prefix = self._text[start : marker.start]
            return len(_CELL.findall(prefix)), len(prefix.expandtabs()) + (marker.end - marker.start) / 2

        cell, center = measure_position(box, line_start)
        positions = [measure_position(column, header_start) for column in columns]
        cells = [column_cell for column_cell, _ in positions]
        if cells.count(cell) == 1 and len(set(cells)) == len(cells):
            return columns[cells.index(cell)]
        return min(zip(positions, columns, strict=True), key=lambda pair: abs(pair[0][1] - center))[1]
