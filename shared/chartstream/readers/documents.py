"""Detection of PDF, Word and Excel files, whose parsers run in `chartstream.readers.sandbox`."""

import io
from collections.abc import Iterator
from typing import override

import msgspec

from chartstream.readers.base import ENCRYPTED, UnreadableDocumentError
from chartstream.readers.content import BinaryFormat, Content, ExtractedText
from chartstream.readers.sandbox import run_parser

ZIP_START = b"PK\x03\x04"

_PARSERS = "chartstream.readers.binary"
_WORKBOOK = "an Excel workbook"
_ROW_DECODER = msgspec.json.Decoder(tuple[int, list[str]])


class PdfFormat(BinaryFormat):
    @override
    def extract_text(self, content: Content) -> ExtractedText:
        return _extract_in_sandbox("pdf:extract_pdf_text", content.read_bytes(), self.description)


class OfficeFormat(BinaryFormat):
    """Reads .docx and .xlsx, which are zip files, and rejects other Office and zip files."""

    @override
    def extract_text(self, content: Content) -> ExtractedText:
        data = content.read_bytes()
        if is_workbook(data):
            return _extract_in_sandbox("excel:extract_xlsx_text", data, _WORKBOOK)
        if _has_zip_member(data, b"word/document"):
            return _extract_in_sandbox("word:extract_docx_text", data, "a Word document")
        # Office stores an encrypted document as this stream of an OLE container.
        if "EncryptedPackage".encode("utf-16-le") in data:
            raise UnreadableDocumentError(
                "unsupported_format", f"cannot extract text from a Word or Excel file: {ENCRYPTED}"
            )
        raise self.build_unsupported_error()


PDF = PdfFormat("a PDF", (b"%PDF-",), ("pdf",))
OFFICE = OfficeFormat(
    "a .doc, .xls, zip or other Office file",
    (ZIP_START, b"\xd0\xcf\x11\xe0"),
    ("msword", "officedocument"),
)


def is_workbook(data: bytes) -> bool:
    return _has_zip_member(data, b"xl/workbook") and not _has_zip_member(data, b"word/document")


def read_workbook(data: bytes, max_bytes: int) -> list[Iterator[tuple[int, list[str]]]]:
    """Return each visible sheet's non-empty rows, as (row number, cells), up to `max_bytes` in total."""
    sheets = run_parser(
        f"{_PARSERS}.excel:encode_xlsx_rows", data, max_bytes, result_type=list[bytes], description=_WORKBOOK
    )
    return [map(_ROW_DECODER.decode, io.BytesIO(sheet)) for sheet in sheets if sheet]


def _has_zip_member(data: bytes, name_prefix: bytes) -> bool:
    """Search for a member's name, which zip stores uncompressed, without parsing the untrusted archive."""
    return data.startswith(ZIP_START) and name_prefix in data


def _extract_in_sandbox(parser: str, data: bytes, description: str) -> ExtractedText:
    return run_parser(f"{_PARSERS}.{parser}", data, result_type=ExtractedText, description=description)
