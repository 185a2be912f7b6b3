"""Extraction of visible text from RTF.

striprtf is not used: it iterates over every character in Python, including pictures, which is as slow as
tagging. It also keeps hidden and deleted text, and can drop the text between two hyperlinks.
"""

import codecs
import re
from contextlib import suppress

import msgspec

from chartstream.readers.base import TOO_DEEP, ParseError
from chartstream.readers.budget import Resource, charge_budget
from chartstream.readers.parsed_note import check_text_length
from chartstream.readers.typesetting import CHECKED_BOX, UNCHECKED_BOX, format_row, get_symbol_translation

MAX_DEPTH = 1000
MAX_TOKENS = 2_000_000

_TOKEN = re.compile(
    r"\\(?P<word>[a-zA-Z]+)(?P<number>-?\d{1,10})? ?"
    r"|(?P<text>[^\\{}]+)"
    r"|(?P<bytes>(?:\\'[0-9a-fA-F]{2})++)"
    r"|(?P<brace>[{}])"
    r"|\\(?P<symbol>.)",
    re.DOTALL,
)
_IGNORED_DESTINATIONS = {
    *("*", "colortbl", "stylesheet", "listtable", "listoverridetable", "revtbl", "filetbl"),
    *("info", "pict", "object", "objdata", "annotation", "xe", "tc"),
    *(margin + pages for margin in ("header", "footer") for pages in ("", "l", "r", "f")),
}
_HIDDEN_TEXT_CONTROLS = frozenset(("v", "deleted", "strike", "striked"))
_CHARACTERS = {
    **dict.fromkeys(("par", "line", "\n", "\r"), "\n"),
    **dict.fromkeys(("sect", "page"), "\n\n"),
    "nestcell": "\t",
    **dict.fromkeys(("~", "emspace", "enspace", "qmspace"), " "),
    "tab": "\t",
    "emdash": "—",
    "endash": "–",
    "bullet": "•",
    "_": "-",
    "\\": "\\",
    "{": "{",
    "}": "}",
    "lquote": "‘",
    "rquote": "’",
    "ldblquote": "“",
    "rdblquote": "”",
}
# Destinations whose text is not output, but is needed to render symbols and check boxes.
_CAPTURED_DESTINATIONS = ("fonttbl", "fldinst")
_MAX_CAPTURED_CHARACTERS = 100
_SYMBOL_FIELD = re.compile(r'\s*+SYMBOL\s++(\d{1,5})\s++\\f\s*+"([^"]++)"')
# The \ffres value that means "use the default".
_UNDEFINED_RESULT = 25
# Maps a font's \fcharset value to its Windows code page.
_CODE_PAGES = {128: 932, 129: 949, 134: 936, 136: 950, 161: 1253, 162: 1254, 163: 1258, 177: 1255}
_CODE_PAGES |= {178: 1256, 186: 1257, 204: 1251, 222: 874, 238: 1250}


class _GroupState(msgspec.Struct):
    """The formatting state that is saved at `{` and restored at `}`."""

    is_text: bool = True
    capture: str = ""
    is_list_marker: bool = False
    hidden_by: frozenset[str] = frozenset()
    font: int = 0
    fallback_length: int = 1


def extract_rtf_text(source: str) -> str:
    token_count = sum(map(source.count, "\\{}"))
    if token_count > MAX_TOKENS:
        raise ParseError("too_large", f"the RTF exceeds the limit of {MAX_TOKENS:,} control words and braces")
    charge_budget(Resource.MARKUP_TOKENS, token_count)
    parser = _RtfParser()
    position = 0
    while token := _TOKEN.match(source, position):
        position = token.end()
        if word := token["word"] or token["symbol"]:
            number = int(token["number"] or 1)
            parser.handle_control_word(word, number)
            position += max(number, 0) if word == "bin" else 0
        elif token["brace"]:
            parser.handle_brace(token["brace"])
        elif token["text"]:
            parser.handle_text(token["text"])
        else:
            parser.handle_hex_bytes(bytes.fromhex(token["bytes"].replace("\\'", "")))
    return parser.build_text()


class _RtfParser:
    def __init__(self) -> None:
        self._parts: list[str] = []
        self._length = 0
        self._group = _GroupState()
        self._group_stack: list[_GroupState] = []
        self._code_page = 1252
        self._font_code_pages: dict[int, int] = {}
        self._font_names: dict[int, str] = {}
        self._symbol_fonts: dict[int, dict[int, str] | None] = {}
        self._field_instruction = ""
        self._field_values: dict[str, int] = {}
        self._is_in_table = False
        self._cells: list[str] = []
        # Index in `_parts` at which the current table cell starts.
        self._cell_start = 0
        # Number of fallback characters to skip after \u.
        self._skip_count = 0

    def handle_brace(self, brace: str) -> None:
        self._skip_count = 0
        if brace == "{":
            self._group_stack.append(msgspec.structs.replace(self._group))
        elif self._group_stack:
            closed, self._group = self._group, self._group_stack.pop()
            if closed.capture == "fldinst" and not self._group.capture:
                self._write_field()
        if len(self._group_stack) > MAX_DEPTH:
            raise ParseError("too_deep", TOO_DEEP)

    def handle_control_word(self, word: str, number: int) -> None:
        group = self._group
        self._skip_count = 0
        if word in _CHARACTERS:
            self._write_text(_CHARACTERS[word])
            if _CHARACTERS[word][0] == "\n" and not (self._is_in_table or self._cells):
                self._cell_start = len(self._parts)
        elif word in ("intbl", "pard", "cell", "row", "nestrow"):
            self._handle_table_control(word)
        elif word in _IGNORED_DESTINATIONS:
            group.is_text, group.capture = False, group.capture and "nested"
        elif word in _CAPTURED_DESTINATIONS:
            group.is_text, group.capture = False, word
        elif word in _HIDDEN_TEXT_CONTROLS:
            group.hidden_by = group.hidden_by | {word} if number else group.hidden_by - {word}
        elif word == "plain":
            group.hidden_by, group.font = frozenset(), 0
        elif word == "u":
            self._write_glyphs(chr(number % 0x10000))
            self._skip_count = group.fallback_length
        else:
            self._set_property(word, number)

    def _set_property(self, word: str, number: int) -> None:
        group = self._group
        if word == "f":
            group.font = number
        elif word in ("listtext", "pntext"):
            group.is_list_marker = True
        elif word in ("ffres", "ffdefres"):
            self._field_values[word] = number
        elif word == "uc":
            group.fallback_length = max(number, 0)
        elif word == "ansicpg":
            with suppress(LookupError):
                codecs.lookup(f"cp{number}")
                self._code_page = number
        elif word == "fcharset" and number in _CODE_PAGES:
            self._font_code_pages[group.font] = _CODE_PAGES[number]

    def handle_text(self, text: str) -> None:
        if self._group.is_text:
            text = text.replace("\r", "").replace("\n", "").replace("\0", "")
            skipped, self._skip_count = self._skip_count, max(self._skip_count - len(text), 0)
            self._write_glyphs(text[skipped:])
        elif self._group.capture == "fonttbl":
            font = self._group.font
            name = self._font_names[font] = (self._font_names.get(font, "") + text)[:_MAX_CAPTURED_CHARACTERS]
            self._symbol_fonts[font] = get_symbol_translation(name.partition(";")[0].strip())
        elif self._group.capture == "fldinst":
            self._field_instruction = (self._field_instruction + text)[:_MAX_CAPTURED_CHARACTERS]

    def handle_hex_bytes(self, content: bytes) -> None:
        skipped, self._skip_count = self._skip_count, max(self._skip_count - len(content), 0)
        code_page = self._font_code_pages.get(self._group.font, self._code_page)
        encoding = "latin-1" if self._symbol_fonts.get(self._group.font) else f"cp{code_page}"
        self._write_glyphs(content[skipped:].decode(encoding, "replace"))

    def build_text(self) -> str:
        if self._cells:
            self._finish_row()
        # \u encodes UTF-16 code units, so surrogate pairs must be recombined.
        halves = "".join(self._parts).encode("utf-16", "surrogatepass")
        return halves.decode("utf-16", "surrogatepass")

    def _handle_table_control(self, word: str) -> None:
        if word in ("intbl", "pard"):
            self._is_in_table = word == "intbl"
        elif word == "nestrow":
            # Word puts \nestrow inside an ignorable destination.
            self._parts.append("\n")
        elif word == "cell" and self._group.is_text:
            self._cells.append("".join(self._parts[self._cell_start :]))
            del self._parts[self._cell_start :]
        elif self._group.is_text:
            self._finish_row()

    def _finish_row(self) -> None:
        self._parts.insert(self._cell_start, format_row(self._cells))
        self._parts.append("\n")
        self._cells, self._cell_start = [], len(self._parts)

    def _write_field(self) -> None:
        """Write a check box or symbol field. Unlike other fields, these have no result text."""
        if "FORMCHECKBOX" in self._field_instruction:
            result = self._field_values.get("ffres", _UNDEFINED_RESULT)
            is_checked = self._field_values.get("ffdefres") if result == _UNDEFINED_RESULT else result
            self._write_text(CHECKED_BOX if is_checked else UNCHECKED_BOX)
        elif symbol := _SYMBOL_FIELD.match(self._field_instruction):
            self._write_text((get_symbol_translation(symbol[2]) or {}).get(int(symbol[1]), ""))
        self._field_instruction, self._field_values = "", {}

    def _write_glyphs(self, text: str) -> None:
        if translation := self._symbol_fonts.get(self._group.font):
            # Word's square bullets are not check boxes.
            is_bullet = self._group.is_list_marker and text.strip() in ("o", "p", "q", "r")
            text = text.replace(text.strip(), "•") if is_bullet else text.translate(translation)
        self._write_text(text)

    def _write_text(self, text: str) -> None:
        if self._group.capture == "fldinst":
            self.handle_text(text)
        elif self._group.is_text and not self._group.hidden_by:
            self._parts.append(text)
            self._length += len(text)
            check_text_length(self._length)
