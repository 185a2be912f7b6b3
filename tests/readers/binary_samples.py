"""Builders of PDF, Word and Excel files."""

import csv
import io
import textwrap

import docx
import openpyxl
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from fpdf import FPDF


class ReportPdf(FPDF):
    """A PDF with a header and a page number on every page."""

    def header(self):
        self.cell(text="Larkfield Hospital")
        self.cell(0, text="Printed 2024-03-05", align="R")
        self.ln(12)

    def footer(self):
        self.set_y(-15)
        self.cell(0, text=f"Page {self.page_no()} of {{nb}}", align="C")


def create_pdf(pdf_class=FPDF):
    pdf = pdf_class()
    pdf.core_fonts_encoding = "cp1252"
    pdf.set_font("Helvetica", size=10)
    pdf.add_page()
    return pdf


def build_pdf(text, pdf_class=FPDF):
    pdf = create_pdf(pdf_class)
    pdf.multi_cell(0, 5, text.expandtabs(), align="L")
    return bytes(pdf.output())


def save_to_bytes(document):
    document.save(file := io.BytesIO())
    return file.getvalue()


def build_docx(text):
    document = docx.Document()
    for line in text.splitlines():
        document.add_paragraph(line)
    return save_to_bytes(document)


def build_docx_from_xml(body, document=None):
    document = document or docx.Document()
    document.element.body.extend(parse_xml(f"<w:body {nsdecls('w', 'r')}>{body}</w:body>"))
    return save_to_bytes(document)


def build_xlsx(rows):
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    return save_to_bytes(workbook)


def build_split_csv(texts, width=200):
    """Split each text at spaces into numbered rows, and drop the space at each split."""
    writer = csv.writer(table := io.StringIO())
    writer.writerow(("NOTE_ID", "LINE", "NOTE_TEXT"))
    for note_id, text in enumerate(texts):
        chunks = textwrap.wrap(text.replace("\n", "\0"), width, expand_tabs=False, break_on_hyphens=False)
        writer.writerows((note_id, line, chunk.replace("\0", "\n")) for line, chunk in enumerate(chunks, 1))
    return table.getvalue()
