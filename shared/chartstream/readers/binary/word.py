"""Extraction of the visible text of a Word (.docx) document, with its tracked changes accepted."""

import io
from collections.abc import Iterator

import docx
from docx.opc.constants import RELATIONSHIP_TYPE

from chartstream.readers.attachments import extract_attachment_text
from chartstream.readers.base import SCANNED, ParseError
from chartstream.readers.content import ExtractedText
from chartstream.readers.html import Element, parse_xml
from chartstream.readers.parsed_note import check_text_length
from chartstream.readers.typesetting import (
    CHECKED_BOX,
    MAX_COLUMN_SPAN,
    UNCHECKED_BOX,
    format_row,
    get_symbol_translation,
)

_W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_RELATIONSHIP_ID = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}id"
_HIDING_TAGS = tuple(_W + name for name in ("vanish", "strike", "dstrike"))
# `Fallback` repeats a text box for older programs.
_OMITTED_NAMES = frozenset(("del", "moveFrom", "Fallback", "pPr", "rPr", "sdtPr", "instrText"))
_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_NOTE_RELATIONSHIPS = (RELATIONSHIP_TYPE.FOOTNOTES, RELATIONSHIP_TYPE.ENDNOTES)


def extract_docx_text(data: bytes) -> ExtractedText:
    """Return the body and its footnotes. Page headers, page footers and comments are omitted."""
    document = _Document(data)
    text = document.render_text()
    if not text.strip() and document.has_images():
        raise ParseError("unsupported_format", SCANNED)
    return ExtractedText(text)


class _Document:
    def __init__(self, data: bytes) -> None:
        document = docx.Document(io.BytesIO(data))
        self._part = document.part
        self._styles: dict[str | None, Element] = {
            style.get(f"{_W}styleId"): style for style in document.styles.element.iterfind(f"{_W}style")
        }
        self._hiding_by_style: dict[str | None, dict[str, bool]] = {None: {}}
        self._referenced_notes: set[tuple[str, str | None]] = set()

    def has_images(self) -> bool:
        return any(item.reltype == RELATIONSHIP_TYPE.IMAGE for item in self._part.rels.values())

    def render_text(self) -> str:
        parts = [self._render_children(self._part.element, None)]
        for relationship in self._part.rels.values():
            if relationship.reltype in _NOTE_RELATIONSHIPS:
                parts += [
                    self._render_children(note, None)
                    for note in parse_xml(relationship.target_part.blob)
                    if (_get_name(note), note.get(f"{_W}id")) in self._referenced_notes
                ]
        text = "\n".join(parts).strip("\n")
        check_text_length(len(text))
        return text

    def _render_children(self, parent: Element, paragraph_style: str | None) -> str:
        return "".join([self._render_element(child, paragraph_style) for child in parent])

    def _render_element(self, element: Element, paragraph_style: str | None) -> str:
        name = _get_name(element)
        if name in _OMITTED_NAMES:
            return ""
        match name:
            case "t":
                return element.text or ""
            case "r":
                return self._render_run(element, paragraph_style)
            case "p":
                return self._render_paragraph(element)
            case "tbl":
                return "".join(
                    f"{row}\n" for row in map(self._render_row, _iter_children(element, "tr")) if row
                )
            case "txbxContent":
                return "\n" + self._render_children(element, None)
            case "sdt" if element.find(f"{_W}sdtPr/{_W}showingPlcHdr") is not None:
                return ""
            case "sym" | "checkBox" | "ddList":
                return _render_symbol(element, name)
            case "footnoteReference" | "endnoteReference":
                self._referenced_notes.add((name.removesuffix("Reference"), element.get(f"{_W}id")))
            case "altChunk":
                # Report generators embed their content as HTML or RTF, which Word converts on opening.
                chunk = self._part.related_parts[element.get(_RELATIONSHIP_ID, "")]
                return extract_attachment_text(chunk.blob, chunk.content_type).text + "\n"
        return _CHARACTERS.get(name) or self._render_children(element, paragraph_style)

    def _render_paragraph(self, paragraph: Element) -> str:
        properties = paragraph.find(f"{_W}pPr")
        if properties is None:
            return self._render_children(paragraph, None) + "\n"
        style = _get_value(properties, "pStyle")
        text = self._render_children(paragraph, style)
        is_numbered = _get_value(properties, f"numPr/{_W}numId") not in (None, "0")
        is_list_item = (style or "").startswith(("ListBullet", "ListNumber")) or is_numbered
        if text.strip() and is_list_item and not (style or "").startswith("Heading"):
            text = f"- {text}"
        # Deleting a paragraph mark joins the paragraph to the next.
        return text if properties.find(f"{_W}rPr/{_W}del") is not None else text + "\n"

    def _render_run(self, run: Element, paragraph_style: str | None) -> str:
        properties = run.find(f"{_W}rPr")
        hiding = self._resolve_hiding(paragraph_style)
        if properties is None:
            return "" if any(hiding.values()) else self._render_children(run, paragraph_style)
        hiding = hiding | self._resolve_hiding(_get_value(properties, "rStyle")) | _read_hiding(properties)
        if any(hiding.values()):
            return ""
        text = self._render_children(run, paragraph_style)
        if _get_value(properties, "vertAlign") == "superscript" and text[:1].isdigit():
            return f"^{text}"
        translation = get_symbol_translation(_get_value(properties, "rFonts", "ascii") or "")
        return text.translate(translation) if translation else text

    def _render_row(self, row: Element) -> str:
        if row.find(f"{_W}trPr/{_W}del") is not None:
            return ""
        cells = [""] * min(int(_get_value(row, f"trPr/{_W}gridBefore") or 0), MAX_COLUMN_SPAN)
        for cell in _iter_children(row, "tc"):
            span = min(int(_get_value(cell, f"tcPr/{_W}gridSpan") or 1), MAX_COLUMN_SPAN)
            cells += [self._render_children(cell, None), *[""] * (span - 1)]
        return format_row(cells)

    def _resolve_hiding(self, style_id: str | None) -> dict[str, bool]:
        """Return the hiding properties of a style, including those that it inherits."""
        if style_id not in self._hiding_by_style:
            self._hiding_by_style[style_id] = {}  # Ends a cycle of `basedOn`.
            if (style := self._styles.get(style_id)) is not None:
                inherited = self._resolve_hiding(_get_value(style, "basedOn"))
                self._hiding_by_style[style_id] = inherited | _read_hiding(style.find(f"{_W}rPr"))
        return self._hiding_by_style[style_id]


def _render_symbol(element: Element, name: str) -> str:
    """Render a symbol-font character, or the value of a check box or drop-down form field."""
    if name == "sym":
        translation = get_symbol_translation(element.get(f"{_W}font", "")) or {}
        return translation.get(int(element.get(f"{_W}char", "0"), 16), " ")
    if name == "ddList":
        entries = [entry.get(f"{_W}val", "") for entry in element.iterfind(f"{_W}listEntry")]
        index = int(_get_value(element, "result") or _get_value(element, "default") or 0)
        return "".join(entries[index : index + 1])
    states = (element.find(_W + tag) for tag in ("checked", "default"))
    is_checked = next((_is_enabled(state) for state in states if state is not None), False)
    return CHECKED_BOX if is_checked else UNCHECKED_BOX


def _read_hiding(properties: Element | None) -> dict[str, bool]:
    children = () if properties is None else properties.iterchildren(*_HIDING_TAGS)
    return {_get_name(child): _is_enabled(child) for child in children}


def _iter_children(parent: Element, name: str) -> Iterator[Element]:
    """Yield the children named `name`, including those inside content controls."""
    for child in parent:
        if _get_name(child) == name:
            yield child
        elif _get_name(child) in ("sdt", "sdtContent", "customXml", "ins"):
            yield from _iter_children(child, name)


def _get_name(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def _get_value(parent: Element, path: str, attribute: str = "val") -> str | None:
    element = parent.find(_W + path)
    return None if element is None else element.get(_W + attribute)


def _is_enabled(toggle: Element) -> bool:
    return toggle.get(f"{_W}val") not in ("0", "false", "off")
