"""Detection of page headers, footers and page numbers, which would otherwise interrupt sentences."""

import re
from collections import defaultdict
from collections.abc import Sequence
from statistics import median

from chartstream.readers.binary.page import Page, Segment, group_into_rows

_PAGE_NUMBER = re.compile(
    r"\b(?:page|pg|p[aá]gina)\W{0,3}\d{1,4}(?: ?(?:of|de|/) ?\d{1,4})?"
    r"|^\W{0,3}\d{1,4}(?: ?(?:of|/) ?\d{1,4})?\W{0,3}$",
    re.IGNORECASE,
)
_MARGIN_FRACTION = 0.15


def remove_repeated_margins(pages: Sequence[Page]) -> tuple[list[str], list[str]]:
    """Remove page numbers, and text repeated at one height in the margins. Return (headers, footers)."""
    occurrences: defaultdict[tuple[str, bool], list[tuple[int, Segment]]] = defaultdict(list)
    removed_ids = set()
    for index, page in enumerate(pages):
        margin = _MARGIN_FRACTION * (page.bottom - page.top)
        rows = group_into_rows(page.segments)
        for row in rows:
            is_header = row[0].middle < page.top + margin
            if is_header or row[0].middle > page.bottom - margin:
                for segment in row:
                    occurrences[_PAGE_NUMBER.sub("", segment.text), is_header].append((index, segment))
                is_outermost = row is rows[0] or row is rows[-1]
                if is_outermost and len(row) == 1 and _is_page_number(row[0].text, index):
                    removed_ids.add(id(row[0]))
    # A title page may have no header, and odd and even pages may have different ones.
    min_count = max(2, len(pages) - 1 if len(pages) < 6 else len(pages) * 2 // 5)
    repeated: dict[int, tuple[str, bool]] = {}
    for key, found in occurrences.items():
        usual_middle = median(segment.middle for _, segment in found)
        aligned = [(index, segment) for index, segment in found if abs(segment.middle - usual_middle) < 2]
        if len({index for index, _ in aligned}) >= min_count:
            repeated |= {id(segment): key for _, segment in aligned}
    margin_keys: dict[tuple[str, bool], None] = {}
    for page in pages:
        rows = group_into_rows(page.segments)
        # Only the outermost rows count, because a cell of a long table can also repeat at one height.
        for ordered_rows in (rows, rows[::-1]):
            for row in ordered_rows:
                if not all(id(segment) in repeated or id(segment) in removed_ids for segment in row):
                    break
                margin_keys |= {repeated[id(segment)]: None for segment in row if id(segment) in repeated}
                removed_ids.update(map(id, row))
        page.segments = [segment for segment in page.segments if id(segment) not in removed_ids]
    lines = [(text.strip(" -|,"), is_header) for text, is_header in margin_keys if text.strip(" -|,")]
    return [text for text, is_header in lines if is_header], [
        text for text, is_header in lines if not is_header
    ]


def _is_page_number(text: str, page_index: int) -> bool:
    return _PAGE_NUMBER.fullmatch(text) is not None and (
        text[0].isalpha() or text.strip("- ") == str(page_index + 1)
    )
