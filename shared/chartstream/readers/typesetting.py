"""The plain-text form of table rows and symbol-font characters, which all document formats share."""

from collections.abc import Sequence

CHECKED_BOX, UNCHECKED_BOX = "[x]", "[ ]"
MAX_COLUMN_SPAN = 64

_MAX_FLATTENED_CELL_CHARACTERS = 200
# Symbol fonts have no Unicode mapping. Word and PDF offset their codes into the private use area.
_PRIVATE_USE_OFFSET = 0xF000
_BULLET = "•"
_GLYPHS_BY_FONT = {
    "wingdings": dict.fromkeys(b"\x78\xfd\xfe", CHECKED_BOX)
    | dict.fromkeys(b"\x6f\x70\x71\x72\xa8", UNCHECKED_BOX)
    | dict.fromkeys(b"\x6c\x6e\x75\x76\x9f\xa7\xd8", _BULLET)
    | {0xFB: "✗", 0xFC: "✓", 0xDF: "←", 0xE0: "→", 0xE1: "↑", 0xE2: "↓", 0xE8: "→"},
    "wingdings2": dict.fromkeys(b"\x51\x52\x53\x54", CHECKED_BOX)
    | dict.fromkeys(b"\x2a\x30\xa3", UNCHECKED_BOX)
    | {0x4F: "✗", 0x50: "✓", 0x97: _BULLET},
    "zapfdingbats": dict.fromkeys(b"\x6f\x70\x71\x72", UNCHECKED_BOX) | {0x33: "✓", 0x34: "✓", 0x37: "✗"},
    "symbol": dict(zip(b"abgmD\xa3\xad\xae\xaf\xb0\xb1\xb3\xb4\xb7", "αβγµΔ≤↑→↓°±≥×•", strict=True)),
}
_TRANSLATIONS = {
    font: {code + offset: glyph for code, glyph in glyphs.items() for offset in (0, _PRIVATE_USE_OFFSET)}
    for font, glyphs in _GLYPHS_BY_FONT.items()
}


def get_symbol_translation(font_name: str) -> dict[int, str] | None:
    """Return the `str.translate` table for a symbol font such as Wingdings, or None for a text font."""
    # A PDF names a font like ABCDEF+Wingdings-Regular or SymbolMT.
    name = font_name.lower().rpartition("+")[2].partition("-")[0].replace(" ", "").removesuffix("mt")
    return _TRANSLATIONS.get(name)


def format_row(cells: Sequence[str]) -> str:
    """Format a table row as one line of tab-separated cells.

    A row that only positions blocks of text, as in a page template, keeps its line breaks instead.
    """
    cells = [cell.strip() for cell in cells]
    filled_cells = [cell for cell in cells if cell]
    if any(
        "\n" in cell
        and (len(filled_cells) == 1 or len(cell) > _MAX_FLATTENED_CELL_CHARACTERS or "\t" in cell)
        for cell in filled_cells
    ):
        return "\n".join(filled_cells)
    return "\t".join(map(_flatten_cell, cells)).rstrip("\t")


def _flatten_cell(cell: str) -> str:
    """Join the lines of `cell`. A semicolon keeps a negation from extending into the next item."""
    text = ""
    for line in filter(None, map(str.strip, cell.replace("\t", " ").split("\n"))):
        is_continuation = text.endswith((".", ",", ";", ":")) or line[0].islower()
        text += (" " if is_continuation else "; ") + line if text else line
    return text
