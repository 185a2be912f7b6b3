import re

import pytest
from fpdf import FontFace
from fpdf.enums import TextMode
from PIL import Image

from chartstream.readers.base import ParseWarning
from tests.readers.binary_samples import ReportPdf, build_pdf, create_pdf
from tests.readers.samples import build_mdm, build_obx, encode_base64, read_message, read_outcomes

TABLE = [
    ("Problem", "Noted", "Status", "Comments"),
    ("Pulmonary embolism of the right lower lobe", "03/02/2023", "Ruled out", "None"),
    ("Asthma", "", "Active", "Uses an inhaler on most days of the week in winter"),
    ("Gout", "11/14/2022", "Resolved", "Left foot"),
]
SCAN = Image.new("L", (20, 28), 200)


def extract_pdf(pdf):
    return read_outcomes(bytes(pdf.output()), "note.pdf")[0]


def build_sentences(count):
    return [
        f"Finding {number} was {'not ' * (number % 3)}seen by the team on review." for number in range(count)
    ]


def add_table(pdf, **options):
    with pdf.table(TABLE, text_align="LEFT", line_height=5, **options):
        pass


def test_ten_pages_with_two_columns_headers_and_table_are_read_in_order():
    pdf = create_pdf(ReportPdf)
    sentences = build_sentences(1080)
    with pdf.text_columns(ncols=2, gutter=8, line_height=1.3, text_align="J", balance=True) as columns:
        columns.write(" ".join(sentences[:500]))
    pdf.ln(8)
    add_table(pdf)
    pdf.ln(8)
    with pdf.text_columns(ncols=2, gutter=8, line_height=1.3) as columns:
        columns.write(" ".join(sentences[500:]))
    assert pdf.pages_count == 10
    header, rest = extract_pdf(pdf).text.split("\n\n", 1)
    before, after = rest.split("\n".join(map("\t".join, TABLE)))
    assert header == "Larkfield Hospital\nPrinted 2024-03-05"
    assert re.split(r"(?<=\.)\s+", (before + after).strip()) == sentences


def test_columns_drawn_line_by_line_are_separated():
    pdf = create_pdf()
    sentences = build_sentences(12)
    for index in range(6):
        pdf.text(10, 20 + 5 * index, sentences[index])
        pdf.text(110, 20 + 5 * index, sentences[6 + index])
    assert extract_pdf(pdf).text.split() == " ".join(sentences).split()


@pytest.mark.parametrize("alignment", ["TOP", "MIDDLE"])
def test_table_rows_keep_wrapped_and_empty_cells(alignment):
    pdf = create_pdf()
    pdf.cell(text="Problems", new_x="LMARGIN", new_y="NEXT", h=8)
    add_table(pdf, v_align=alignment, headings_style=FontFace(color=255, fill_color=(0, 0, 90)))
    assert list(filter(None, extract_pdf(pdf).text.splitlines())) == ["Problems", *map("\t".join, TABLE)]


def test_form_values_drawn_after_labels_stay_beside_them():
    pdf = create_pdf()
    rows = [(f"Question {number}:", f"Answer {number}") for number in range(6)]
    for column, x in enumerate((10, 90)):
        for index, row in enumerate(rows):
            pdf.text(x, 60 + 5 * index, row[column])
    assert extract_pdf(pdf).text.splitlines() == list(map("\t".join, rows))


def test_wrapped_lines_are_joined_and_other_line_breaks_kept():
    text = f"No fever\nCough\n\nDenies {'chest pain, ' * 30}or rash\nPlan: rest"
    assert read_outcomes(build_pdf(text), "note.pdf")[0].text == text


def test_rotated_page_is_read():
    pdf = create_pdf()
    with pdf.rotation(90, 100, 150):
        pdf.text(50, 100, "No fever today")
        pdf.text(50, 105, "Cough")
    assert extract_pdf(pdf).text == "No fever today\nCough"


def test_hidden_text_and_watermarks_are_omitted():
    pdf = create_pdf()
    pdf.text(10, 60, "Cough.")
    pdf.text(-90, 65, "Outside the page")
    with pdf.rotation(45, 100, 150):
        pdf.text(100, 150, "DRAFT")
    with pdf.local_context(text_mode=TextMode.INVISIBLE):
        pdf.text(10, 70, "Invisible")
    pdf.set_text_color(255)
    pdf.text(10, 80, "White")
    assert extract_pdf(pdf).text == "Cough."


def build_scan():
    pdf = create_pdf()
    pdf.image(SCAN, 0, 0, pdf.w, pdf.h)
    pdf.text(10, 5, "Fax received 2024-03-05")
    return pdf


def test_scan_is_rejected_unless_it_has_a_text_layer():
    failure = extract_pdf(build_scan())
    assert (failure.reason, "a scan with no text layer" in failure.detail) == ("unsupported_format", True)
    pdf = build_scan()
    pdf.text_mode = TextMode.INVISIBLE
    pdf.cell(text="Has asthma.")
    assert "Has asthma." in extract_pdf(pdf).text


def test_scanned_page_among_text_pages_gives_warning():
    pdf = build_scan()
    pdf.add_page()
    pdf.cell(text="Has asthma.")
    note, warning = read_outcomes(bytes(pdf.output()), "note.pdf")
    assert ("Has asthma." in note.text, warning.reason) == (True, "scanned_pages")


def test_scan_beside_other_text_is_never_dropped_silently():
    scan = build_obx(f"^application^pdf^Base64^{encode_base64(bytes(build_scan().output()))}", "ED")
    (failure,) = read_message(build_mdm("T02", build_obx("Electronically signed by I. Varga"), scan))
    note, warning = read_message(build_mdm("T02", build_obx("Has asthma."), scan))
    assert (note.text, type(warning)) == ("Has asthma.", ParseWarning)
    assert all("a scan" in outcome.detail for outcome in (failure, warning))


def test_encrypted_and_corrupt_files_are_rejected_by_name():
    pdf = create_pdf()
    pdf.set_encryption(owner_password="a", user_password="b")
    pdf.cell(text="Cough.")
    assert "a PDF: it is encrypted" in extract_pdf(pdf).detail
    assert "a PDF: the file is corrupt" in read_outcomes(build_pdf("Cough.")[:200], "note.pdf")[0].detail
