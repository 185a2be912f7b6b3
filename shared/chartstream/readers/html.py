"""Rendering of HTML, FHIR narrative and CDA narrative as visible plain text."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from lxml import etree

from chartstream.readers.base import BAD_ENCODING, TOO_DEEP, ParseError
from chartstream.readers.budget import Resource, charge_budget
from chartstream.readers.content import ExtractedText
from chartstream.readers.parsed_note import check_text_length
from chartstream.readers.typesetting import CHECKED_BOX, MAX_COLUMN_SPAN, UNCHECKED_BOX, format_row
from chartstream.records.notes import MAX_TEXT_CHARACTERS, Section

Element = etree._Element

MAX_DEPTH = 1000
# libxml2 needs up to 250 bytes for each.
MAX_TAGS_AND_ATTRIBUTES = 1_000_000

_LINE, _PARAGRAPH = "\n", "\n\n"
_SEPARATOR_BY_TAG = {
    **dict.fromkeys(("p", "paragraph", "table", "pre", "blockquote", "section", "article", "hr"), _PARAGRAPH),
    **dict.fromkeys(("h1", "h2", "h3", "h4", "h5", "h6"), _PARAGRAPH),
    **dict.fromkeys(("div", "tr", "caption", "header", "footer", "address", "center"), _LINE),
    **dict.fromkeys(("ul", "ol", "list", "dl", "li", "item", "dt", "dd"), _LINE),
    **dict.fromkeys(("footnote", "label", "option"), " "),
}
_SEPARATOR_PRECEDENCE = ("", " ", _LINE, _PARAGRAPH)
_HIDDEN_TAGS = frozenset(("head", "script", "style", "template", "del", "s", "strike"))
_HIDDEN_STYLE = re.compile(r"display\s*+:\s*+none|visibility\s*+:\s*+hidden|line-through", re.IGNORECASE)
_BLOCK_STYLE = re.compile(r"display\s*+:\s*+block|\bxdiv\b", re.IGNORECASE)
_ATTRIBUTE_NAMES = (
    *("style", "styleCode", "hidden", "revised"),
    *("selected", "type", "checked", "colspan", "rowspan"),
)


def parse_xml(source: str | bytes) -> Element:
    """Parse XML without entity expansion or network access. Bytes use their declared encoding.

    Raises:
        ParseError: If `source` is malformed, exceeds the size or nesting limit, or has a DOCTYPE.
    """
    content, encoding = (
        (_encode_utf8(source.lstrip()), "utf-8") if isinstance(source, str) else (source, None)
    )
    _check_markup_size(content)
    # Without `huge_tree`, libxml2 rejects a 10 MB attachment. MAX_MESSAGE_BYTES limits the size instead.
    parser = etree.XMLParser(
        encoding=encoding,
        resolve_entities=False,
        no_network=True,
        huge_tree=True,
        remove_comments=True,
        remove_pis=True,
    )
    try:
        root = etree.fromstring(content, parser)
    except etree.XMLSyntaxError as error:
        if "depth" in error.msg:
            raise ParseError("too_deep", TOO_DEEP) from None
        raise ParseError("malformed", f"the XML is not well-formed at line {error.lineno}") from None
    if root.getroottree().docinfo.internalDTD is not None:
        raise ParseError("malformed", "XML entities are not allowed. Remove the DOCTYPE")
    return root


def extract_html_text(source: str) -> str:
    builder = TextBuilder()
    builder.add_html(source)
    return builder.build_text().text


class _TextBuffer:
    """Accumulates text. A separator is deferred until more text follows; the highest precedence applies."""

    def __init__(self) -> None:
        self.parts: list[str] = []
        self.length = 0
        self.separator = ""

    def merge_separator(self, separator: str) -> None:
        if _SEPARATOR_PRECEDENCE.index(separator) > _SEPARATOR_PRECEDENCE.index(self.separator):
            self.separator = separator

    def write_collapsed(self, text: str) -> None:
        if text[0].isspace():
            self.separator = self.separator or " "
        if not text.isspace():
            # More words than `maxsplit` exceed the length limit in any case.
            self.write_text(" ".join(text.split(maxsplit=MAX_TEXT_CHARACTERS)))
            self.separator = " " if text[-1].isspace() else ""

    def write_text(self, text: str) -> None:
        if text:
            self.parts.append(self.separator + text if self.length else text)
            self.length += len(self.parts[-1])
            self.separator = ""
            check_text_length(self.length)


@dataclass
class _Table:
    """The current row of a table. `last_spanned_rows` maps a column to the last row that a cell spans."""

    cells: list[str] = field(default_factory=list)
    row_index: int = 0
    last_spanned_rows: dict[int, int] = field(default_factory=dict)

    def add_cell(self, text: str, attributes: Mapping[str, str]) -> None:
        while self.last_spanned_rows.get(len(self.cells), -1) >= self.row_index:
            self.cells.append("")
        column_span, row_span = (_parse_span(attributes.get(name, "")) for name in ("colspan", "rowspan"))
        if row_span > 1:
            for column in range(len(self.cells), min(len(self.cells) + column_span, MAX_COLUMN_SPAN)):
                self.last_spanned_rows[column] = self.row_index + row_span - 1
        self.cells += [text, *[""] * (column_span - 1)]
        check_text_length(len(self.cells))

    def finish_row(self) -> str:
        cells, self.cells = self.cells, []
        self.row_index += 1
        return format_row(cells)


class _Renderer:
    """Writes parser events to a buffer. The public methods are lxml's parser target interface."""

    def __init__(self, buffer: _TextBuffer) -> None:
        # A table cell has its own buffer.
        self._buffers = [buffer]
        self._tables = [_Table()]
        self._open_elements: list[tuple[str, Mapping[str, str], str]] = []
        self._hidden_depth = 0
        self._pre_depth = 0
        self._previous_event = ("", "")
        self._pending_text: list[str] = []

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        self._flush_text()
        if len(self._open_elements) + self._hidden_depth >= MAX_DEPTH:
            raise ParseError("too_deep", TOO_DEEP)
        if self._hidden_depth or _is_hidden(tag, attributes):
            self._hidden_depth += 1
            return
        buffer = self._buffers[-1]
        separator = _SEPARATOR_BY_TAG.get(tag, "")
        if attributes and _BLOCK_STYLE.search(attributes.get("styleCode") or attributes.get("style", "")):
            separator = separator or _LINE
        buffer.merge_separator(separator)
        self._open_elements.append((tag, attributes, separator))
        self._pre_depth += tag == "pre"
        self._previous_event = ("adjacent" if self._previous_event == ("end", tag) else "start", tag)
        if tag in ("td", "th"):
            self._buffers.append(_TextBuffer())
        elif tag == "table":
            self._tables.append(_Table())
        elif tag == "br":
            buffer.merge_separator(_PARAGRAPH if buffer.separator == _LINE else _LINE)
        elif tag == "input" and attributes.get("type", "").lower() in ("checkbox", "radio"):
            buffer.write_collapsed(f" {CHECKED_BOX if 'checked' in attributes else UNCHECKED_BOX} ")

    def end(self, _: str) -> None:
        self._flush_text()
        if self._hidden_depth:
            self._hidden_depth -= 1
            return
        tag, attributes, separator = self._open_elements.pop()
        self._pre_depth -= tag == "pre"
        self._previous_event = ("end", tag)
        if tag in ("td", "th"):
            self._tables[-1].add_cell("".join(self._buffers.pop().parts), attributes)
        elif tag in ("tr", "table") or not self._open_elements:
            self._buffers[-1].write_text(
                (self._tables.pop() if tag == "table" else self._tables[-1]).finish_row()
            )
        self._buffers[-1].merge_separator(separator)

    def data(self, text: str) -> None:
        if not self._hidden_depth:
            self._pending_text.append(text)

    def close(self) -> None:
        self._flush_text()

    def _flush_text(self) -> None:
        if not self._pending_text:
            return
        text, buffer = "".join(self._pending_text), self._buffers[-1]
        self._pending_text.clear()
        if self._previous_event == ("start", "sup") and text[:1].isdigit():
            text = f"^{text}"  # Otherwise 10<sup>3</sup> would become 103.
        elif self._previous_event == ("adjacent", "content") and text[:2].istitle() and buffer.parts:
            # CDA has no block element for inline use, so vendors mark lines with adjacent `content` elements.
            buffer.merge_separator(_LINE if not buffer.separator and buffer.parts[-1][-1].islower() else "")
        self._previous_event = ("text", "")
        if text:
            (buffer.write_text if self._pre_depth else buffer.write_collapsed)(text)


class TextBuilder:
    """Builds a note's text and sections from markup. A table row is one line, with tabs between cells."""

    def __init__(self) -> None:
        self._buffer = _TextBuffer()
        self._sections: list[Section] = []
        self._open_sections: list[int] = []

    def build_text(self) -> ExtractedText:
        return ExtractedText("".join(self._buffer.parts), tuple(self._sections) or None)

    @contextmanager
    def open_section(self, title: str, loinc: str | None) -> Iterator[None]:
        """Record the text added in the `with` block as a section, unless it has no title or text."""
        check_text_length(len(title))
        buffer, heading = self._buffer, " ".join(title.split())
        start = buffer.length + len(_PARAGRAPH) if buffer.length else 0
        parent = self._open_sections[-1] if self._open_sections else None
        index = len(self._sections)
        self._sections.append(Section(start, start, heading, None, parent, loinc))
        self._open_sections.append(index)
        buffer.merge_separator(_PARAGRAPH)
        buffer.write_text(heading)
        buffer.merge_separator(_LINE)
        yield
        self._open_sections.pop()
        if buffer.length > start:
            self._sections[index] = Section(start, buffer.length, heading, None, parent, loinc)
        else:
            del self._sections[index:]

    def add_html(self, source: str) -> None:
        if source.strip():
            content = _encode_utf8(source)
            _check_markup_size(content)
            # No tree is built: libxml2 takes quadratic time to add an HTML element's attributes to one.
            target = _Renderer(self._buffer)
            parser = etree.HTMLParser(encoding="utf-8", huge_tree=True, target=target)  # type: ignore[call-overload]
            etree.fromstring(content, parser)

    def add_element(self, root: Element) -> None:
        renderer = _Renderer(self._buffer)
        for event, element in etree.iterwalk(root, events=("start", "end")):
            if event == "start":
                # `element.items()` takes quadratic time in the number of attributes.
                names = element.keys()
                attributes = {name: element.get(name, "") for name in names if name in _ATTRIBUTE_NAMES}
                renderer.start(str(element.tag).rpartition("}")[2], attributes)
                text = element.text
            else:
                renderer.end("")
                text = None if element is root else element.tail
            if text:
                renderer.data(text)


def _check_markup_size(content: bytes) -> None:
    count = content.count(b"<") + content.count(b"=")
    if count > MAX_TAGS_AND_ATTRIBUTES:
        raise ParseError(
            "too_large", f"the markup exceeds the limit of {MAX_TAGS_AND_ATTRIBUTES:,} tags and attributes"
        )
    charge_budget(Resource.MARKUP_TOKENS, count)


def _is_hidden(tag: str, attributes: Mapping[str, str]) -> bool:
    """Return whether an element is hidden, struck through, or an unselected option."""
    if tag in _HIDDEN_TAGS or (tag == "option" and "selected" not in attributes):
        return True
    return bool(attributes) and (
        "hidden" in attributes
        or attributes.get("revised") == "delete"
        or _HIDDEN_STYLE.search(attributes.get("style", "")) is not None
    )


def _parse_span(value: str) -> int:
    return min(max(int(value[:4]), 1), MAX_COLUMN_SPAN) if value.isdecimal() else 1


def _encode_utf8(source: str) -> bytes:
    try:
        return source.encode()
    except UnicodeEncodeError:
        raise ParseError("bad_encoding", BAD_ENCODING) from None
