"""Word and Excel files."""

import io
from datetime import UTC, datetime

import docx
import openpyxl
import pytest
from docx.enum.style import WD_STYLE_TYPE
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.opc.packuri import PackURI
from docx.opc.part import Part
from PIL import Image

from tests.readers.binary_samples import build_docx, build_docx_from_xml, build_pdf, build_xlsx, save_to_bytes
from tests.readers.samples import (
    build_attachment,
    build_cda,
    build_document_reference,
    build_mdm,
    build_obx,
    encode_base64,
    read_located_outcomes,
    read_one,
    read_outcomes,
)


def build_run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def build_cell(text, properties=""):
    return f"<w:tc><w:tcPr>{properties}</w:tcPr><w:p>{build_run(text)}</w:p></w:tc>"


def build_check_box(state):
    return f"<w:r><w:fldChar><w:ffData><w:checkBox>{state}</w:checkBox></w:ffData></w:fldChar></w:r>"


PARAGRAPHS = {
    "tracked changes": (
        f"<w:del><w:r><w:delText>No </w:delText></w:r></w:del><w:ins>{build_run('Cough')}</w:ins>"
        f"<w:moveFrom>{build_run(' rash')}</w:moveFrom>",
        "Cough",
    ),
    "hidden and struck text": (
        build_run("a", "<w:vanish/>")
        + build_run("b", "<w:strike/>")
        + build_run("c", '<w:vanish w:val="0"/>'),
        "c",
    ),
    "fields and links": (
        f"<w:r><w:instrText>DATE</w:instrText></w:r><w:hyperlink>{build_run('a')}</w:hyperlink>",
        "a",
    ),
    "content controls": (
        f"<w:sdt><w:sdtContent>{build_run('a')}</w:sdtContent></w:sdt>"
        f"<w:sdt><w:sdtPr><w:showingPlcHdr/></w:sdtPr><w:sdtContent>{build_run('b')}</w:sdtContent></w:sdt>",
        "a",
    ),
    "check boxes": (
        build_check_box('<w:default w:val="0"/><w:checked/>')
        + build_check_box('<w:default w:val="0"/>')
        + '<w:r><w:sym w:font="Wingdings" w:char="F0FE"/></w:r>',
        "[x][ ][x]",
    ),
    "list item": (
        f'<w:pPr><w:tabs><w:tab/></w:tabs><w:numPr><w:numId w:val="1"/></w:numPr></w:pPr>{build_run("a")}',
        "- a",
    ),
}


def extract_docx(content):
    return read_outcomes(content, "note.docx")[0]


@pytest.mark.parametrize("name", PARAGRAPHS)
def test_docx_paragraph_extraction(name):
    source, text = PARAGRAPHS[name]
    assert extract_docx(build_docx_from_xml(f"<w:p>{source}</w:p>")).text == text


def test_docx_table_has_a_line_per_row():
    rows = (
        build_cell("a", '<w:gridSpan w:val="2"/>') + build_cell("b"),
        f"<w:trPr><w:del/></w:trPr>{build_cell('deleted')}",
        build_cell("c") + build_cell("") + build_cell("d"),
    )
    table = "".join(f"<w:tr>{row}</w:tr>" for row in rows)
    assert extract_docx(build_docx_from_xml(f"<w:tbl>{table}</w:tbl>")).text == "a\t\tb\nc\t\td"


def test_docx_text_hidden_by_inherited_style_is_omitted():
    document = docx.Document()
    (base := document.styles.add_style("Hint", WD_STYLE_TYPE.PARAGRAPH)).font.hidden = True
    document.styles.add_style("Small hint", WD_STYLE_TYPE.PARAGRAPH).base_style = base
    document.add_paragraph("Ask about fever.", "Small hint")
    document.add_paragraph("Cough.")
    assert extract_docx(save_to_bytes(document)).text == "Cough."


def test_docx_embedded_html_is_read():
    document = docx.Document()
    part = Part(PackURI("/word/chunk.html"), "text/html", b"<p>Cough.</p>", document.part.package)
    relationship_id = document.part.relate_to(part, RELATIONSHIP_TYPE.A_F_CHUNK)
    assert (
        extract_docx(build_docx_from_xml(f'<w:altChunk r:id="{relationship_id}"/>', document)).text
        == "Cough."
    )


def test_unreadable_office_files_are_rejected_by_name():
    Image.new("L", (9, 9)).save(image := io.BytesIO(), "PNG")
    (scan := docx.Document()).add_picture(image)
    container = b"\xd0\xcf\x11\xe0" + bytes(600)
    for content, cause in (
        (save_to_bytes(scan), "a scan"),
        (container + "EncryptedPackage".encode("utf-16-le"), "encrypted"),
        (container, ".doc, .xls"),
        (build_docx("Cough.")[:-100], "corrupt"),
    ):
        assert cause in extract_docx(content).detail


@pytest.mark.parametrize(
    "build", [build_pdf, build_docx, lambda text: build_xlsx([[text]])], ids=["PDF", "DOCX", "XLSX"]
)
def test_document_is_read_as_attachment_of_each_format(build):
    encoded = encode_base64(content := build("No fever."))
    messages = [
        build_document_reference(build_attachment(content, "application/octet-stream")),
        build_mdm("T02", build_obx(f"^application^pdf^Base64^{encoded}", "ED")),
        build_cda(f'<nonXMLBody><text representation="B64">{encoded}</text></nonXMLBody>'),
    ]
    assert [read_one(message).text for message in messages] == ["No fever."] * 3


def test_workbook_is_read_as_table_of_notes():
    time = datetime(2024, 3, 5, 14, 30, tzinfo=UTC)
    workbook = openpyxl.Workbook()
    workbook.active.append(["Exported by the records office"])
    for title, state in (("Notes", "visible"), ("Old", "hidden")):
        sheet = workbook.create_sheet(title)
        sheet.sheet_state = state
        for row in (
            [],
            [None, "Notes"],
            [None, "Note ID", "MRN", "Note Date", "Note Text"],
            [None, 1001, "007", time.replace(tzinfo=None), "No fever.\r\nCough."],
            [None, 1234567890123456789, "008", None, "Rash."],
        ):
            sheet.append(row)
    (row_number, note), (_, failure) = read_located_outcomes(save_to_bytes(workbook), "notes.xlsx")
    assert (row_number, note.id, note.patient_id, note.time) == (4, "1001", "007", time)
    assert (note.text.splitlines(), failure.reason) == (["No fever.", "Cough."], "bad_field")


def test_workbook_without_text_column_requires_option():
    content = build_xlsx([("key", "dictation"), (1, "Notes")])
    assert "--text-column" in read_outcomes(content, "notes.xlsx")[0].detail
    assert read_outcomes(content, "notes.xlsx", text_column="dictation")[0].text == "Notes"


def test_sparse_workbook_is_stopped_by_memory_limit():
    workbook = openpyxl.Workbook()
    workbook.active["A1"], workbook.active["ALL20000"] = "text", "x"
    assert "MB of memory" in read_outcomes(save_to_bytes(workbook), "notes.xlsx")[0].detail
    assert extract_docx(build_docx("Cough.")).text == "Cough."
