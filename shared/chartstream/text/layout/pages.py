"""Removes the footer and header between two pages, so that a sentence or list continues across them."""

import re
from collections import Counter
from collections.abc import Iterator

from chartstream.text.layout.edits import Edit
from chartstream.text.layout.line_breaks import is_incomplete, is_wrapped

# Searching for each literal prefix is several times faster than searching for their alternation.
_MARKERS = tuple(map(re.compile, (r"g(?:e|ina) \d", r"G(?:E|INA) \d", r"\n *+- 2 -")))
_MAX_LINE_LENGTH = 140
_MAX_MARGIN_LINES = 3  # On each side of a page number.
_MIN_REPEATED_LENGTH = 8

_LINE = re.compile(r"\f|[^\s][^\n\f]*+")
_PAGE_NUMBER = re.compile(
    r"\b(?:page|página) \d{1,4}(?: ?(?:of|de|/) ?\d{1,4})?\b|^- \d{1,3} - *+$|\f", re.IGNORECASE
)
_MARGIN_FIELD = re.compile(
    r"\b(?:MRN|DOB|NHC)[\s:#]{1,4}+[A-Z]{0,3}+\d(?!.*[a-z]{3} [a-z]{3})"
    r"|^\W*+(?:Printed|Generated|Impreso|Confiden[tc]ial|CONFIDEN[TC]IAL)\b"
    r"|^\W*+(?i:continued(?: on next page)?|cont'd)\W*+$|^[-_=* ]{5,}+$"
)
_TITLE = r"(?:(?:[^\sa-z]\S*+|of|and|de)\s++)"
_TITLED_PAGE_NUMBER = re.compile(rf"{_TITLE}*?P(?i:age \d++ of|ágina \d++ de) \d++(?:\s++[^\sa-z]\S*+)*+")
_PARAGRAPH_ENDS = ("\n\n", "\n \n", "\f", "\f\n")
_WORD_CHARACTER = re.compile(r"[^\W_]")
_HEADING = re.compile(r"[A-Z][A-Z /&]{3,60}+(?::|$)|[A-Z][\w /&]{1,40}+: *+$")


def find_page_break_edits(text: str) -> Iterator[Edit]:
    """Replace each page break that has text on both sides with the separator that the text implies."""
    if "\f" not in text and not any(marker.search(text) for marker in _MARKERS):
        return
    spans = [line.span() for line in _LINE.finditer(text)]
    lines = [text[start:end].rstrip(" \t") for start, end in spans]
    is_margin = _mark_margin_lines(lines, [text.endswith(_PARAGRAPH_ENDS, 0, start) for start, _ in spans])
    previous: int | None = None
    for index, (start, _) in enumerate(spans):
        if is_margin[index]:
            continue
        if previous is not None and index > previous + 1:
            end = spans[previous][0] + len(lines[previous])
            separator = _choose_separator(text, end, start, lines[index])
            while separator != " " and text[start - 1] in " \t":  # Keep the indentation.
                start -= 1
            yield Edit(end, start, separator)
        previous = index


def _mark_margin_lines(lines: list[str], starts_paragraph: list[bool]) -> list[bool]:
    """Flag page numbers, and adjacent lines that identify the patient or repeat on another page."""
    remainders = {
        index: _PAGE_NUMBER.sub("", line)
        for index, line in enumerate(lines)
        if len(line) <= _MAX_LINE_LENGTH and _PAGE_NUMBER.search(line)
    }
    remainder_counts = Counter(remainders.values())
    numbers = [
        index
        for index, remainder in remainders.items()
        if not _WORD_CHARACTER.search(remainder)
        or _MARGIN_FIELD.search(remainder)
        or (starts_paragraph[index] and _TITLED_PAGE_NUMBER.fullmatch(lines[index]))
        or (remainder_counts[remainder] > 1 and not remainder.endswith("."))
    ]
    nearby = {
        index
        for number in (-1, *numbers)
        for index in range(max(number - _MAX_MARGIN_LINES, 0), number + _MAX_MARGIN_LINES + 1)
    }
    line_counts = Counter(lines[index] for index in nearby if index < len(lines))
    is_margin = [False] * len(lines)
    for number in numbers:
        is_margin[number] = True
        for step in (-1, 1):
            for index in range(number + step, number + step * (_MAX_MARGIN_LINES + 1), step):
                if not (0 <= index < len(lines) and _is_margin_line(lines[index], line_counts)):
                    break
                is_margin[index] = True
    return is_margin


def _is_margin_line(line: str, line_counts: Counter[str]) -> bool:
    is_repeated = line_counts[line] > 1 and len(line) >= _MIN_REPEATED_LENGTH and line[-1] not in ".:"
    return len(line) <= _MAX_LINE_LENGTH and (is_repeated or _MARGIN_FIELD.search(line) is not None)


def _choose_separator(text: str, end: int, start: int, next_line: str) -> str:
    """Return what joins the text before offset `end` to `next_line`, which is at offset `start`."""
    if _HEADING.match(next_line):
        return "\n\n"
    is_continued = is_incomplete(text, end) or (
        text[end - 1] not in ".:-" and next_line[0].islower() and ("." in next_line or "," in next_line)
    )
    return " " if is_continued and not is_wrapped(text, end, start) else "\n"
