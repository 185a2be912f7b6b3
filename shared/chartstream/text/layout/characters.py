"""Repairs characters: escaped line breaks, ligatures, mojibake and mangled apostrophes."""

import re
import unicodedata
from collections.abc import Iterator

from chartstream.text.layout.edits import Edit
from chartstream.text.patterns import LETTER

# Each replacement has the same length, so it needs no offset map. A form feed is left to `pages`.
_WHITESPACE_REPLACEMENTS = (
    ("\r\n", " \n"),
    *((character, "\n") for character in "\r\v\x85\u2028\u2029"),
    *((character, " ") for character in "\xa0\u2007\u2009\u202f"),
)

_ESCAPE_MARKERS = ("\\", "_x000", "&#", "&lt;")
_ESCAPED_BREAK = r"""
    \\\\\.br\\\\ | \\\.(?:br|sp)\\ | \\X0D0A\\ | \\X0D\\ (?:\\X0A\\)? | \\X0A\\  # HL7
  | _x000[Dd]_ (?: _x000[Aa]_ | [ ]?\n )? | _x000[AaBb]_                        # Excel
  | &\#(?:13|x0?[Dd]); (?: &\#(?:10|x0?[Aa]); | [ ]?\n )? | &\#(?:10|x0?[Aa]);  # XML
  | &lt;(?:br|BR)[ ]?/?&gt;
"""
_BACKSLASH_BREAK = r"\\{1,2}r (?:\\{1,2}n)? | \\{1,2}n"
_ESCAPE = re.compile(rf"{_ESCAPED_BREAK} | (?P<tab> _x0009_ )", re.VERBOSE)
_ESCAPE_OR_BACKSLASH = re.compile(
    rf"{_ESCAPED_BREAK} | {_BACKSLASH_BREAK} | (?P<tab> _x0009_ | \\t )", re.VERBOSE
)
# A backslash and a lowercase letter inside a word can be a slash or a path: "pain\nausea", "C:\notes".
_UNAMBIGUOUS_BACKSLASH_BREAK = re.compile(
    r"\\(?:n(?![a-z]|\\[a-mo-qsu-z])|n(?<=[.,;?!]\\n)|r(?=\\n|\\r|[A-Z]))"
)
_PROBABLE_BACKSLASH_BREAK = re.compile(r"\\n(?!ause|ight|umb|eck|ew|otes|eg|[oe]r?\b|\\)")

# UTF-8 that was decoded as Windows-1252 or Latin-1: a lead byte, then continuation bytes.
_BYTE_BY_CHARACTER = {chr(byte): byte for byte in range(0x80, 0x100)} | {
    character: byte for byte in range(0x80, 0xA0) for character in bytes([byte]).decode("cp1252", "ignore")
}
_CONTINUATION = "[{}]".format("".join(each for each, byte in _BYTE_BY_CHARACTER.items() if byte < 0xC0))
_CONTRACTION_END = r"(?:(?<=[nN].)[tT]|[sS]|ll|ve|re|(?<=I.)[md])(?![\w/])"
_DAMAGED_CHARACTER = re.compile(
    rf"""
    (?P<apostrophe> â[€\x80][™\x99] | (?<={LETTER}) (?:[¿\ufffd\x92]|ï¿½) (?={_CONTRACTION_END}) )
  | (?P<mojibake> [ÂÃ]{_CONTINUATION} | â{_CONTINUATION}{{2}} )
  | (?P<ligature> [ﬀ-ﬆ] )
  | (?<={LETTER}) (?: [\xad\ufffe] (?:[ ]?\n)? | [\u200b\u2060] ) (?={LETTER})    # a soft hyphen
    """,
    re.VERBOSE,
)
_SUSPECT_CHARACTER = re.compile("[âÂÃ¿\ufffd\x92ﬀ-ﬆ\xad\ufffe\u200b\u2060]")
_ASCII_APOSTROPHE = re.compile(
    rf"\?(?<={LETTER}\?)(?:\?\?(?=t\b|s\b)|(?={_CONTRACTION_END}))|`(?<={LETTER}`)(?={_CONTRACTION_END})"
)


def normalize_whitespace(text: str) -> str:
    """Return `text` at the same length, with LF for each line break and no special spaces."""
    for variant, replacement in _WHITESPACE_REPLACEMENTS:
        if variant[0] in text:
            text = text.replace(variant, replacement)
    return text


def find_escape_edits(text: str) -> Iterator[Edit]:
    """Decode line breaks and tabs that an export escaped."""
    if any(marker[0] in text and marker in text for marker in _ESCAPE_MARKERS):
        pattern = _ESCAPE_OR_BACKSLASH if _has_backslash_breaks(text) else _ESCAPE
        for escape in pattern.finditer(text):
            yield Edit(*escape.span(), "\t" if escape["tab"] else "\n")


def _has_backslash_breaks(text: str) -> bool:
    if _UNAMBIGUOUS_BACKSLASH_BREAK.search(text):
        return True
    return "\n" not in text.strip() and _PROBABLE_BACKSLASH_BREAK.search(text) is not None


def find_character_edits(text: str) -> Iterator[Edit]:
    """Expand ligatures, remove soft hyphens, and decode mojibake."""
    if text.isascii() or not _SUSPECT_CHARACTER.search(text):
        return
    for damaged in _DAMAGED_CHARACTER.finditer(text):
        match damaged.lastgroup:
            case "apostrophe":
                replacement = "'"
            case "mojibake":
                replacement = bytes(map(_BYTE_BY_CHARACTER.__getitem__, damaged[0])).decode()
            case "ligature":
                replacement = unicodedata.normalize("NFKC", damaged[0])
            case _:
                replacement = ""
        yield Edit(*damaged.span(), normalize_whitespace(replacement))


def find_apostrophe_edits(text: str) -> Iterator[Edit]:
    """Restore the apostrophes that a conversion to ASCII replaced: "doesn?t", "Crohn?s"."""
    if "?" in text or "`" in text:
        for apostrophe in _ASCII_APOSTROPHE.finditer(text):
            yield Edit(*apostrophe.span(), "'")
