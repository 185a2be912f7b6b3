"""One entry in the extractor table adds a binary format to every input path."""

from chartstream.readers import extractors
from chartstream.readers.content import BinaryFormat, ExtractedText
from tests.readers.samples import (
    build_attachment,
    build_cda,
    build_document_reference,
    build_mdm,
    build_obx,
    encode_base64,
    read_one,
    read_outcomes,
)

SIGNATURE = b"\x89FAKE\xff"


class FakeFormat(BinaryFormat):
    def extract_text(self, content):
        return ExtractedText(content.read_bytes().removeprefix(SIGNATURE).decode())


def test_registered_binary_format_is_read_from_files_messages_and_attachments(monkeypatch):
    for table in ("BINARY_FORMATS", "TEXT_EXTRACTORS"):
        monkeypatch.setattr(
            extractors, table, (FakeFormat("a fake", (SIGNATURE,)), *getattr(extractors, table))
        )
    data = SIGNATURE + b"Cough."
    encoded = encode_base64(data)
    notes = [
        *read_outcomes(data, "note.fake"),
        read_one(data),
        read_one(build_document_reference(build_attachment(data))),
        read_one(build_mdm("T02", build_obx(f"^application^fake^Base64^{encoded}", "ED"))),
        read_one(build_cda(f'<nonXMLBody><text representation="B64">{encoded}</text></nonXMLBody>')),
    ]
    assert [note.text for note in notes] == ["Cough."] * 5
