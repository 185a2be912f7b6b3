"""Extraction of the rows of an Excel (.xlsx) workbook, with calamine. Hidden sheets are omitted."""

import io
from collections.abc import Iterator

import msgspec
from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from chartstream.readers.base import ParseError
from chartstream.readers.content import ExtractedText
from chartstream.readers.parsed_note import check_text_length
from chartstream.readers.typesetting import format_row

# Excel rounds a number to 15 significant digits.
_MAX_EXACT_INTEGER = 10**15


def extract_xlsx_text(data: bytes) -> ExtractedText:
    """Return the workbook as one document, with a line for each row."""
    sheets = []
    character_count = 0
    for rows in _iter_sheets(data):
        lines = []
        for _, cells in rows:
            lines.append(format_row(cells))
            check_text_length(character_count := character_count + len(lines[-1]) + 1)
        sheets.append("\n".join(lines))
    return ExtractedText("\n\n".join(filter(None, sheets)))


def encode_xlsx_rows(data: bytes, max_bytes: int) -> list[bytes]:
    """Return each sheet as JSON Lines of `[row_number, cells]`, which the caller can decode lazily."""
    sheets = []
    for rows in _iter_sheets(data):
        lines = bytearray()
        for row in rows:
            lines += msgspec.json.encode(row) + b"\n"
            if len(lines) > max_bytes:
                raise ParseError("too_large", "its cells exceed the size limit. Split it, or save it as CSV")
        max_bytes -= len(lines)
        sheets.append(bytes(lines))
    return sheets


def _iter_sheets(data: bytes) -> Iterator[Iterator[tuple[int, list[str]]]]:
    with CalamineWorkbook.from_filelike(io.BytesIO(data)) as workbook:
        for metadata in workbook.sheets_metadata:
            if metadata.typ == SheetTypeEnum.WorkSheet and metadata.visible == SheetVisibleEnum.Visible:
                sheet = workbook.get_sheet_by_name(metadata.name, load_merged_cells=False)
                rows = enumerate(sheet.iter_rows() if sheet.height else (), 1)
                yield (
                    (number, list(map(_format_cell, row))) for number, row in rows if row.count("") < len(row)
                )


def _format_cell(value: object) -> str:
    if isinstance(value, int | float) and not isinstance(value, bool) and float(value).is_integer():
        # Scientific notation makes the table reader reject a rounded id.
        return str(int(value)) if abs(value) < _MAX_EXACT_INTEGER else f"{value:.5E}"
    return str(value)
