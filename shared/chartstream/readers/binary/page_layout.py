"""Reading order for positioned text: columns, table rows, wrapped lines, and page headers and footers.

Most programs draw text in reading order, so drawing order distinguishes columns, which are drawn one after
another, from tables, which are drawn row by row.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise

from chartstream.readers.binary.page import Page, Row, Segment, group_into_rows
from chartstream.readers.binary.page_margins import remove_repeated_margins

# A list marker, or a label with a colon, starts a line even if the previous line is full.
_LINE_START = re.compile(r"[-•*·▪◦☐☑☒] |\[[ xX]?\]|\d{1,2}[.)] |[A-Z][A-Za-z /&-]{0,40}:")
_INLINE_LABEL = re.compile(rf"\. (?:{_LINE_START.pattern})")
_MIN_COLUMN_LINES = 4
_MIN_PROSE_WORDS = 4


def render_pages(pages: Sequence[Page]) -> str:
    """Return the text in reading order. A repeated header appears once at the start, a footer at the end."""
    headers, footers = remove_repeated_margins(pages)
    footers += dict.fromkeys(text for page in pages for text in page.margin_texts)
    blocks = [
        (_build_rows(block), page)
        for page in pages
        for chunk in _split_by_drawing_order(page)
        for block in _split_at_gutter(chunk, page)
        if block
    ]
    body = "".join(_iter_text_parts(blocks)).strip("\n")
    return "\n\n".join(filter(None, ("\n".join(headers), body, "\n".join(footers))))


def _split_by_drawing_order(page: Page) -> Iterator[list[Segment]]:
    """Split the segments where drawing returns to the top of a column to the right."""
    segments = page.segments
    cuts = [0]
    column_ends = []
    for index, (previous, first) in enumerate(pairwise(segments), 1):
        is_above = previous.top - first.top > (_MIN_COLUMN_LINES - 1) * first.height
        if not (is_above and first.left > previous.right and 0.25 < page.get_x_fraction(first.left) < 0.8):
            continue
        start = index
        while (
            start > cuts[-1]
            and segments[start - 1].right < first.left
            and segments[start - 1].bottom > first.top
        ):
            start -= 1
        left_column = segments[start:index]
        # A form draws its labels first, and then the values beside them.
        if len(left_column) < 2 or 2 * sum(item.text.endswith(":") for item in left_column) > len(
            left_column
        ):
            continue
        gutter = max(item.right for item in left_column)
        end = next(
            (other for other in range(index, len(segments)) if segments[other].left < gutter), len(segments)
        )
        cuts += [start, index]
        column_ends.append(end)
    for start, end in pairwise(sorted({*cuts, *column_ends, len(segments)})):
        yield segments[start:end]


def _split_at_gutter(segments: list[Segment], page: Page) -> Iterator[list[Segment]]:
    """Split two columns of prose that were drawn line by line, or right to left."""
    rows = group_into_rows(segments)
    prose_rows = [row for row in rows if len(row) == 2 and all(_is_prose(item, page) for item in row)]
    if len(prose_rows) < _MIN_COLUMN_LINES:
        yield segments
        return
    gutter = Counter(round(right.left) for _, right in prose_rows).most_common(1)[0][0] - 2
    drawing_order = {id(segment): index for index, segment in enumerate(segments)}

    def is_in_columns(row: Row) -> bool:
        return len(row) <= 2 and all(item.right < gutter or item.left > gutter for item in row)

    for is_band, band_rows in groupby(rows, is_in_columns):
        band = sorted((item for row in band_rows for item in row), key=lambda item: drawing_order[id(item)])
        left, right = (
            [item for item in band if item.left < gutter],
            [item for item in band if item.left > gutter],
        )
        if is_band and all(
            sum(_is_prose(item, page) for item in side) > len(side) / 2 for side in (left, right)
        ):
            yield from (left, right)
        else:
            yield band


def _is_prose(segment: Segment, page: Page) -> bool:
    width_fraction = page.get_x_fraction(segment.right) - page.get_x_fraction(segment.left)
    return width_fraction > 0.2 and segment.text.count(" ") >= _MIN_PROSE_WORDS - 1


def _build_rows(segments: Sequence[Segment]) -> list[Row]:
    """Group a block into rows from top to bottom, joining the lines of each wrapped table cell."""
    drawn_rows: list[Row] = []
    for previous, segment in zip([None, *segments], segments, strict=False):
        row = drawn_rows[-1] if drawn_rows else []
        if (
            previous
            and segment.left >= previous.right
            and segment.top < previous.bottom
            and _is_near(row, segment)
        ):
            if len(row) == 1:
                _join_first_cell(drawn_rows, segment)
            drawn_rows[-1].append(replace(segment))
        elif (
            previous and len(row) > 1 and segment.left > row[-2].right and previous.is_directly_above(segment)
        ):
            row[-1].append_line(segment)
        else:
            drawn_rows.append([replace(segment)])
    rows: list[Row] = []
    for row in sorted(drawn_rows, key=lambda cells: cells[0].middle):
        if rows and rows[-1][0].is_level_with(row[0]):
            rows[-1] = sorted([*rows[-1], *row], key=lambda cell: cell.left)
        else:
            rows.append(row)
    return rows


def _is_near(row: Row, segment: Segment) -> bool:
    """Return whether `segment` can be the next cell of `row`. A form's label takes only a level value."""
    if row[-1].text.endswith(":"):
        return row[-1].is_level_with(segment)
    return min(cell.top for cell in row) - segment.top < 8 * segment.height


def _join_first_cell(rows: list[Row], second_cell: Segment) -> None:
    """Join the preceding lines of the last row's first cell. `second_cell` is top-aligned or centered."""
    cell = rows[-1][0]
    centered_top = 2 * second_cell.middle - cell.bottom
    line_gap = None
    while len(rows) > 1 and len(rows[-2]) == 1:
        above = rows[-2][0]
        gap = cell.top - above.bottom
        is_evenly_spaced = line_gap is None or abs(gap - line_gap) < 0.5
        is_beside = above.middle > second_cell.top or (above.middle > centered_top and is_evenly_spaced)
        if not (is_beside and above.right < second_cell.left and above.middle < cell.top):
            break
        above.append_line(rows.pop()[0])
        cell, line_gap = above, gap


def _iter_text_parts(blocks: Iterable[tuple[list[Row], Page]]) -> Iterator[str]:
    """Yield each row's text, preceded by a space if it continues a wrapped line, or else by line breaks."""
    previous: Row = []
    previous_margin = None
    for rows, page in blocks:
        margin = _find_right_margin(rows, page)
        gaps = sorted(_measure_gap(above, below) for above, below in pairwise(rows))
        paragraph_gap = min(gaps[len(gaps) // 4], 1) + 0.5 if gaps else 0
        for row, text in zip(rows, _format_rows(rows), strict=True):
            if row is not rows[0] and _measure_gap(previous, row) > paragraph_gap:
                yield "\n\n"
            else:
                yield " " if _is_wrapped(previous, row, previous_margin) else "\n"
            yield text
            previous, previous_margin = row, margin


def _measure_gap(above: Row, below: Row) -> float:
    """Return the vertical gap between two rows, in line heights."""
    gap = min(cell.top for cell in below) - max(cell.bottom for cell in above)
    return gap / min(cell.height for cell in (*above, *below))


def _find_right_margin(rows: Sequence[Row], page: Page) -> float | None:
    """Return the x at which the block's lines wrap, or None if there is no evidence that any does."""
    lines = [row[0] for row in rows if len(row) == 1]
    if not lines:
        return None
    left, right = min(line.left for line in lines), max(line.right for line in lines)
    if page.get_x_fraction(right) > max(0.95 - page.get_x_fraction(left), 0.8):
        return right
    continued_count = sum(
        line.text[0].islower() and _is_prose(above, page) and _is_full(above, line, right)
        for above, line in pairwise(lines)
    )
    return right if continued_count >= max(2, len(lines) / 5) else None


def _is_full(line: Segment, next_line: Segment, margin: float) -> bool:
    return line.right + line.height / 2 + next_line.first_word_width > margin


def _is_wrapped(above: Row, below: Row, margin: float | None) -> bool:
    if margin is None or len(above) != 1 or len(below) != 1 or not _is_full(above[0], below[0], margin):
        return False
    line, next_line = above[0].text, below[0].text
    # A hyphen may split a word or belong to it, which the note's layout decides later.
    if line.endswith("-") or (next_line.isupper() and not line.isupper() and not next_line.endswith(".")):
        return False
    # Where labels and item numbers also occur inside lines, one at the start of a line means nothing.
    return not _LINE_START.match(next_line) or _INLINE_LABEL.search(line) is not None


def _format_rows(rows: Sequence[Row]) -> Iterator[str]:
    """Join cells with tabs, adding an empty cell wherever a row skips a column of its table."""
    for _, group in groupby(rows, lambda row: len(row) > 1):
        table = list(group)
        columns = max(table, key=len)
        for row in table:
            cells: list[str] = []
            for index, cell in enumerate(row):
                spare_count = len(columns) - len(cells) - (len(row) - index)
                while spare_count > 0 and _is_closer(cell, columns[len(cells) + 1], columns[len(cells)]):
                    cells.append("")
                    spare_count -= 1
                cells.append(cell.text)
            yield "\t".join(cells)


def _is_closer(cell: Segment, column: Segment, other: Segment) -> bool:
    """Return whether `cell` aligns better with `column` than with `other`, on the left or on the right."""
    distances = [min(abs(cell.left - item.left), abs(cell.right - item.right)) for item in (column, other)]
    return distances[0] < distances[1]
