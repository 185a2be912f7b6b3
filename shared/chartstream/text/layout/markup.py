"""Removes the HTML in a text field. Unlike the HTML reader, it keeps offsets and tolerates a bare `<`."""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from html.entities import name2codepoint

from chartstream.text.layout.characters import normalize_whitespace
from chartstream.text.layout.edits import Edit

_PARAGRAPH_TAGS = frozenset({"p", "table", "pre", "blockquote", "hr", "h1", "h2", "h3", "h4", "h5", "h6"})
_LINE_TAGS = frozenset({"div", "tr", "caption", "center", "section", "ul", "ol", "li", "dl", "dt", "dd"})
_BREAK_TAGS = _PARAGRAPH_TAGS | _LINE_TAGS | {"br"}
_ROW_TAGS = frozenset({"tr", "table"})
_CELL_TAGS = frozenset({"td", "th"})
_INLINE_TAGS = frozenset(
    {"html", "body", "span", "font", "a", "b", "i", "u", "em", "strong", "small", "big", "sub", "sup", "mark"}
    | {"ins", "label", "input", "img", "meta", "link", "thead", "tbody", "tfoot", "colgroup", "col", "o:p"}
)
# Their content is invisible or struck out.
_HIDDEN_TAGS = frozenset({"head", "script", "style", "del", "s", "strike"})
_KNOWN_TAGS = _BREAK_TAGS | _CELL_TAGS | _INLINE_TAGS | _HIDDEN_TAGS

# Attributes must have a value, so that "<a week ago, >" is text.
_TAG = re.compile(
    r"<(?:(?P<slash>/)?(?P<name>[a-zA-Z][a-zA-Z0-9:]*+)"
    r"(?P<attributes>\s++(?:checked\s++|hidden\s++)?[\w:-]++\s*+=[^<>]*+)?\s*+/?|![^<>]*+|\?xml[^<>]*+)>"
)
_HIDDEN_STYLE = re.compile(r"display: ?none|line-through", re.IGNORECASE)
_CHECKBOX_TYPE = re.compile(r"type=[\"']?(?:checkbox|radio)", re.IGNORECASE)
_BLANK = re.compile(r"(?:\s|&nbsp;)*+")
_CHARACTER_REFERENCE = re.compile(r"&(?:#\d{1,7}|#[xX][0-9a-fA-F]{1,6}|(?P<name>[a-zA-Z][a-zA-Z0-9]{1,8}));")


@dataclass
class _Gap:
    """A run of tags with only whitespace between them, and the separator that it is displayed as."""

    start: int
    end: int
    newline_count: int = 0
    tab_count: int = 0
    prefix: str = ""
    is_break_in_cell: bool = False
    previous_tag: str = ""
    tag_edits: list[Edit] = field(default_factory=list)

    def add_tag(self, name: str, is_closing: bool) -> None:
        if name == "br":
            self.newline_count += 1
        elif name in _PARAGRAPH_TAGS:
            is_empty_paragraph = is_closing and self.previous_tag == name
            self.newline_count = self.newline_count + 2 if is_empty_paragraph else max(self.newline_count, 2)
        elif name in _LINE_TAGS:
            self.newline_count = max(self.newline_count, 1)
            self.prefix = "• " if name == "li" and not is_closing else self.prefix
        self.previous_tag = "" if is_closing else name

    def build_edits(self, text: str) -> list[Edit]:
        """Return one edit if the gap separates blocks. Otherwise remove its tags and keep its whitespace."""
        separator = "\n" * self.newline_count + "\t" * self.tab_count or "; " * self.is_break_in_cell
        if not (separator or self.prefix):
            return self.tag_edits
        # A line break of the source beside a block tag is not displayed.
        start = self.start - text.endswith("\n", 0, self.start)
        end = self.end + next((len(each) for each in ("\n", " \n") if text.startswith(each, self.end)), 0)
        return [Edit(start, end, (separator if start else separator.lstrip("\n")) + self.prefix)]


def find_tag_edits(text: str) -> Iterator[Edit]:
    """Replace block tags with line breaks and cell tags with tabs. Remove other tags and hidden content."""
    if "<" not in text:
        return
    tags = [tag for tag in _TAG.finditer(text) if not tag["name"] or tag["name"].lower() in _KNOWN_TAGS]
    # A lone "<b>" or "<s>" may be a template's notation.
    if not any(tag["slash"] or _get_name(tag) in ("br", "p", "div", "li") for tag in tags):
        return
    gap, cell_count = _Gap(0, 0), 0
    visible_tags = list(_skip_hidden_elements(tags))
    cell_totals = _count_row_cells([tag for tag, _ in visible_tags])
    for (tag, end), cell_total in zip(visible_tags, cell_totals, strict=True):
        name, is_closing = _get_name(tag), bool(tag["slash"])
        if not _BLANK.fullmatch(text, gap.end, tag.start()):
            yield from gap.build_edits(text)
            gap = _Gap(tag.start(), end)
        gap.end = end
        gap.tag_edits.append(Edit(tag.start(), end, ""))
        if name in _ROW_TAGS:
            cell_count = gap.tab_count = 0
        if name in _CELL_TAGS and not is_closing:
            gap.tab_count += cell_count > 0
            cell_count += 1
        elif name == "input" and _CHECKBOX_TYPE.search(tag[0]):
            gap.prefix = " [x] " if "checked" in tag[0].lower() else " [ ] "
        elif cell_count and cell_total > 1:  # A row stays on one line, unless it only frames the text.
            gap.is_break_in_cell |= name in _BREAK_TAGS
        else:
            gap.add_tag(name, is_closing)
    yield from gap.build_edits(text)


def _get_name(tag: re.Match[str]) -> str:
    return (tag["name"] or "").lower()


def _count_row_cells(tags: list[re.Match[str]]) -> list[int]:
    """Return, for each tag, the number of cells in the table row that contains it."""
    rows: list[list[bool]] = [[]]
    for tag in tags:
        if _get_name(tag) in _ROW_TAGS:
            rows.append([])
        rows[-1].append(_get_name(tag) in _CELL_TAGS and not tag["slash"])
    return [total for row in rows for total in [sum(row)] * len(row)]


def _skip_hidden_elements(tags: list[re.Match[str]]) -> Iterator[tuple[re.Match[str], int]]:
    """Yield each visible tag and its end offset, which for a hidden element is that of its closing tag."""
    open_indexes: dict[str, list[int]] = {}
    closing_indexes: dict[int, int] = {}
    for index, tag in enumerate(tags):
        stack = open_indexes.setdefault(_get_name(tag), [])
        if not tag["slash"]:
            stack.append(index)
        elif stack:
            closing_indexes[stack.pop()] = index
    index = 0
    while index < len(tags):
        tag = tags[index]
        if _get_name(tag) in _HIDDEN_TAGS or _HIDDEN_STYLE.search(tag["attributes"] or ""):
            index = closing_indexes.get(index, index)
        yield tag, tags[index].end()
        index += 1


def find_reference_edits(text: str) -> Iterator[Edit]:
    """Decode character references such as `&nbsp;`. HTML 5's extra names collide with text: "am&pm;"."""
    if "&" in text:
        for reference in _CHARACTER_REFERENCE.finditer(text):
            if reference["name"] in name2codepoint or reference["name"] in (None, "apos"):
                yield Edit(*reference.span(), normalize_whitespace(html.unescape(reference[0])))
