"""Extraction of the visible text of a PDF, with PDFium."""

import ctypes
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from functools import cached_property
from typing import NamedTuple

import pypdfium2
from pypdfium2 import raw

from chartstream.readers.base import ENCRYPTED, SCANNED, ParseError, ParseWarning
from chartstream.readers.binary.page import Page, Segment
from chartstream.readers.binary.page_layout import render_pages
from chartstream.readers.content import ExtractedText
from chartstream.readers.parsed_note import check_text_length
from chartstream.readers.typesetting import get_symbol_translation

# PDFium replaces a hyphen at the end of a line, and the line break, with U+FFFE or U+0002.
_WORD = re.compile(r"[^\s\0\x02\ufffe]+[\x02\ufffe]?|[\x02\ufffe]")
_HYPHENS = str.maketrans("\x02\ufffe", "--")
_MIN_SCAN_COVERAGE = 0.5
_MAX_STAMP_CHARACTERS = 20
_FAX_MARGIN_FRACTION = 0.08
_MIN_VISIBLE_HEIGHT = 2
_MIN_WHITE_LEVEL = 250
_MAX_SKEW = 0.15
# Gaps that separate table cells, in line heights. Within one text object, a gap is usually a run of spaces.
_MIN_GAP_BETWEEN_OBJECTS, _MIN_GAP_WITHIN_OBJECT = 0.7, 2.5

_UNREAD_PAGES = ParseWarning(
    "scanned_pages", "a PDF has scanned pages with no text layer, which were omitted. Apply OCR to them"
)


class _Box(NamedTuple):
    left: float
    bottom: float
    right: float
    top: float

    def contains_center(self, other: _Box) -> bool:
        x, y = (other.left + other.right) / 2, (other.bottom + other.top) / 2
        return self.left <= x <= self.right and self.bottom <= y <= self.top

    def measure_area(self) -> float:
        return (self.right - self.left) * (self.top - self.bottom)

    def rotate_upright(self, quarter_turns: int) -> tuple[float, float, float, float]:
        """Return (left, top, right, bottom), y downward, for text rotated clockwise by `quarter_turns`."""
        left, bottom, right, top = self
        for _ in range(quarter_turns):
            left, bottom, right, top = -top, left, -bottom, right
        return left, -top, right, -bottom


class _Style(NamedTuple):
    """The properties of one text object. `quarter_turns` is None for diagonal text, such as a watermark."""

    quarter_turns: int | None
    is_invisible: bool
    is_white: bool
    translation: dict[int, str] | None


def extract_pdf_text(data: bytes) -> ExtractedText:
    """Return the text in reading order. Raise `ParseError` if the PDF is encrypted or only a scan."""
    pages: list[Page] = []
    character_count = scan_count = 0
    with closing(_open_document(data)) as document:
        document.init_forms()
        for index in range(len(document)):
            with closing(_load_page(document, index)) as source:
                reader = _PageReader(source)
                page = reader.read_page()
                scan_count += _is_blank(page) and reader.is_scan and not reader.has_ocr_text
            pages.append(page)
            character_count += sum(len(segment.text) for segment in page.segments)
            check_text_length(character_count)
    if not character_count or scan_count == len(pages):
        raise ParseError("unsupported_format", SCANNED)
    return ExtractedText(render_pages(pages), warnings=(_UNREAD_PAGES,) if scan_count else ())


def _is_blank(page: Page) -> bool:
    """Return whether `page` has no text except a fax header or a stamp."""
    margin = _FAX_MARGIN_FRACTION * (page.bottom - page.top)
    body = (item for item in page.segments if page.top + margin < item.middle < page.bottom - margin)
    return sum(len(segment.text) for segment in body) <= _MAX_STAMP_CHARACTERS


def _open_document(data: bytes) -> pypdfium2.PdfDocument:
    try:
        return pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise ParseError("unsupported_format", ENCRYPTED) from None
        raise


def _load_page(document: pypdfium2.PdfDocument, index: int) -> pypdfium2.PdfPage:
    if document.formenv:
        # The values of form fields become page text only after flattening and reloading.
        with closing(document[index]) as page:
            raw.FPDFPage_Flatten(page, raw.FLAT_NORMALDISPLAY)
    return document[index]


class _PageReader:
    def __init__(self, page: pypdfium2.PdfPage) -> None:
        self._page = page
        self._text_page = page.get_textpage()
        self._bounds = _Box(*page.get_bbox())
        self._styles: dict[int, _Style] = {}

    def read_page(self) -> Page:
        """Group the visible words into segments. Text at another angle than most follows the rest."""
        segments_by_angle: defaultdict[int, list[Segment]] = defaultdict(list)
        previous_address = 0
        for text, spacing, box, address in self._iter_words():
            style = self._styles[address]
            if style.quarter_turns is None or not self._is_visible(box, style):
                continue
            left, top, right, bottom = box.rotate_upright(style.quarter_turns)
            text = text.translate(style.translation or _HYPHENS)
            word = Segment(text, left, top, right, bottom, right - left)
            segments = segments_by_angle[style.quarter_turns]
            max_gap = _MIN_GAP_WITHIN_OBJECT if address == previous_address else _MIN_GAP_BETWEEN_OBJECTS
            if segments and segments[-1].is_followed_by(word, max_gap):
                segments[-1].append_word(word, spacing)
            elif word.height >= _MIN_VISIBLE_HEIGHT:
                segments.append(word)
            previous_address = address
        angles = sorted(segments_by_angle, key=lambda angle: -len(segments_by_angle[angle])) or [0]
        margin_texts = [segment.text for angle in angles[1:] for segment in segments_by_angle[angle]]
        return Page(segments_by_angle[angles[0]], *self._bounds.rotate_upright(angles[0]), margin_texts)

    @property
    def has_ocr_text(self) -> bool:
        return any(style.is_invisible for style in self._styles.values())

    @cached_property
    def is_scan(self) -> bool:
        images = self._page.get_objects([raw.FPDF_PAGEOBJ_IMAGE])
        area = sum(_Box(*image.get_bounds()).measure_area() for image in images)
        return area >= _MIN_SCAN_COVERAGE * self._bounds.measure_area()

    @cached_property
    def _backgrounds(self) -> list[_Box]:
        """The boxes of the graphics on which white text is legible."""
        graphics = self._page.get_objects(max_depth=1)
        return [
            _Box(*graphic.get_bounds())
            for graphic in graphics
            if graphic.type != raw.FPDF_PAGEOBJ_TEXT
            and (
                graphic.type != raw.FPDF_PAGEOBJ_PATH or min(_get_fill_color(graphic)[:3]) < _MIN_WHITE_LEVEL
            )
        ]

    def _is_visible(self, box: _Box, style: _Style) -> bool:
        if style.is_invisible:
            # OCR writes invisible text over a scan.
            return self.is_scan
        if style.is_white:
            return any(background.contains_center(box) for background in self._backgrounds)
        return self._bounds.contains_center(box)

    def _iter_words(self) -> Iterator[tuple[str, str, _Box, int]]:
        """Yield each word, the spaces before it, its box, and the address of its text object."""
        handle = self._text_page.raw
        character_count = self._text_page.count_chars()
        check_text_length(character_count)
        text = self._text_page.get_text_range()
        if len(text) != character_count:
            # Indexes into the text must match PDFium's character indexes.
            text = "".join(chr(raw.FPDFText_GetUnicode(handle, index)) for index in range(character_count))
        first, last = raw.FS_RECTF(), raw.FS_RECTF()
        previous_end = 0
        for word in _WORD.finditer(text):
            start, end = word.span()
            if not (text_object := raw.FPDFText_GetTextObject(handle, start)):
                continue
            address = ctypes.addressof(text_object.contents)
            if address not in self._styles:
                self._styles[address] = self._read_style(text_object, start)
            raw.FPDFText_GetLooseCharBox(handle, start, first)
            raw.FPDFText_GetLooseCharBox(handle, end - 1, last)
            box = _Box(
                min(first.left, last.left),
                min(first.bottom, last.bottom),
                max(first.right, last.right),
                max(first.top, last.top),
            )
            spacing = text[previous_end:start]
            yield _join_surrogates(word[0]), " " if spacing.strip(" ") else spacing, box, address
            previous_end = end

    def _read_style(self, text_object: object, index: int) -> _Style:
        matrix = raw.FS_MATRIX()
        raw.FPDFText_GetMatrix(self._text_page, index, matrix)
        turns = -math.atan2(matrix.b, matrix.a) / (math.pi / 2)
        font_name = ctypes.create_string_buffer(128)
        raw.FPDFText_GetFontInfo(self._text_page, index, font_name, len(font_name), None)
        name = font_name.value.decode("latin-1")
        *levels, alpha = _get_fill_color(text_object)
        mode = raw.FPDFTextObj_GetTextRenderMode(text_object)
        return _Style(
            round(turns) % 4 if abs(turns - round(turns)) < _MAX_SKEW else None,
            mode == raw.FPDF_TEXTRENDERMODE_INVISIBLE or not alpha,
            mode == raw.FPDF_TEXTRENDERMODE_FILL and min(levels) >= _MIN_WHITE_LEVEL,
            get_symbol_translation(name),
        )


def _get_fill_color(page_object: object) -> list[int]:
    """Return [red, green, blue, alpha], or opaque black if the object has no plain fill."""
    channels = [ctypes.c_uint(level) for level in (0, 0, 0, 255)]
    raw.FPDFPageObj_GetFillColor(page_object, *channels)
    return [channel.value for channel in channels]


def _join_surrogates(text: str) -> str:
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
