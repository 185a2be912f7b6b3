"""Text extraction from RTF, HTML, CDA and FHIR attachments."""

import gzip
import zlib

import pytest

from chartstream.readers.base import IgnoredMessage
from tests.readers.samples import (
    build_attachment,
    build_cda,
    build_cda_section,
    build_document_reference,
    build_structured_cda,
    encode_base64,
    read_message,
    read_one,
    read_outcomes,
)

RTF = {
    "lines": (r"No\par fever\line or\tab cough", "No\nfever\nor\tcough"),
    "tables of fonts": (r"{\fonttbl{\f0 Arial;}}{\*\generator x;}{\header Page 1}Cough", "Cough"),
    "bytes": (r"caf\'e9 \'93a\'94", "café “a”"),
    "font's code page": (r"{\fonttbl{\f1\fcharset204 A;}}{\f1\'e4\'e0}\'e4", "даä"),
    "unicode": (r"\u8805?5 \u233\'e9 \uc0\u-10179\u-8704 !", "≥5 é 😀!"),
    "hidden": (r"a{\v b}\strike c\strike0 d{\deleted e}", "ad"),
    "picture": (r"a{\pict\bin3 }}}}b", "ab"),
    "links": (
        r'{\field{\*\fldinst{HYPERLINK "x"}}{\fldrslt a}} b {\field{\*\fldinst{HYPERLINK "y"}}{\fldrslt c}}',
        "a b c",
    ),
    "table": (r"a\cell b\cell\row c\{\}", "a\tb\nc{}"),
    "paragraphs in a cell": (
        r"x\par\trowd\intbl No rash\par Cough\cell\cell b\cell\row\pard y",
        "x\nNo rash; Cough\t\tb\ny",
    ),
    "symbol fonts": (
        r"{\fonttbl{\f1\fcharset2{\*\panose 05}Wingdings;}{\f2 Wingdings 2;}{\f3 Symbol;}}"
        r"{\f1\'fe}a{\f1 o}b{\f1\u-3928?}c{\f2 R}d{\f3\'b3}5 o{\listtext\f1 q\tab}e",
        "[x]a[ ]b[ ]c[x]d≥5 o•\te",
    ),
    "check box fields": (
        r"{\field{\*\fldinst{ FORMCHECKBOX }{{\*\formfield{\fftype1\ffres1{\*\ffname A}\ffdefres0}}}}}a"
        r"{\field{\*\fldinst FORMCHECKBOX{\*\formfield\ffres25\ffdefres0}}{\fldrslt}}b"
        r'{\field{\*\fldinst SYMBOL 254 \\f "Wingdings" \\s 10}{\fldrslt\f3}}c',
        "[x]a[ ]b[x]c",
    ),
}

HTML = {
    "wrapping": (
        "<p>No\n   fever&nbsp;or <b>chi</b>lls &amp; pain</p><p>Cough</p>",
        "No fever or chills & pain\n\nCough",
    ),
    "breaks": ("a<br>b<br><br>c<ul><li>d<li>e</ul>", "a\nb\n\nc\nd\ne"),
    "table": ("<table><tr><td><p>a</p><td><p>b</p><td><tr><td><td>c</table>d", "a\tb\n\tc\n\nd"),
    "spanning cells": ("<table><tr><td rowspan=2>a<td colspan=2>b<td>c<tr><td>d</table>", "a\tb\t\tc\n\td"),
    "lines in a cell": ("<table><tr><td>No rash<br>Cough<td>b</table>", "No rash; Cough\tb"),
    "layout table": ("<table><tr><td><p>a</p><table><tr><td>b<td>c</table><td>d</table>", "a\n\nb\tc\nd"),
    "hidden": (
        '<style>p{}</style>a<!-- x --> <del>b</del><script>c</script><i style="display: none">d</i>e',
        "a e",
    ),
    "preformatted": ("<pre>a\n  b</pre>", "a\n  b"),
    "boxes": ("<input type=checkbox checked>Fever<input type=checkbox>Cough", "[x] Fever [ ] Cough"),
    "XHTML": ('<?xml version="1.0"?><html><head><title/><script src="a"/></head><body>a</body></html>', "a"),
    "after the end": ("<html><body><p>a</p></body></html><p>b</p>", "a\n\nb"),
}


@pytest.mark.parametrize("name", RTF)
def test_rtf_text_extraction(name):
    source, text = RTF[name]
    document = "{\\rtf1\\ansi " + source + "}"
    assert read_outcomes(document, "note.rtf")[0].text == read_one({"text": document}).text == text


@pytest.mark.parametrize("name", HTML)
def test_html_text_extraction(name):
    source, text = HTML[name]
    assert read_outcomes(source, "note.html")[0].text == text
    assert read_one(build_document_reference(build_attachment(source, "text/html"))).text == text


@pytest.mark.parametrize(
    "attachment",
    [
        build_attachment("café".encode("latin-1"), "text/plain; charset=ISO-8859-1"),
        build_attachment("café".encode("utf-16")),
        build_attachment(gzip.compress("café".encode())),
        build_attachment(zlib.compress("café".encode())),
        build_attachment('<html><meta charset="windows-1252">café'.encode("cp1252"), "text/html"),
        build_attachment(r"{\rtf1 caf\'e9}", "application/msword"),
    ],
    ids=["declared", "BOM", "gzip", "zlib", "meta", "RTF labelled as Word"],
)
def test_attachment_decoding(attachment):
    assert read_one(build_document_reference(attachment)).text == "café"


def test_cda_sections_keep_nesting_and_loinc_codes():
    narrative = (
        'No\n  fever<content revised="delete"> or cough</content>.<list><item>a</item><item>b</item></list>'
    )
    inner = build_cda_section("", "", "1-1") + build_cda_section("Lungs", "Clear.", "2-2")
    note = read_one(
        build_structured_cda(
            build_cda_section("HPI", narrative), build_cda_section("Exam", "", "29545-1", inner)
        )
    )
    assert [
        (item.heading, item.loinc, item.parent, note.text[item.start : item.end]) for item in note.sections
    ] == [
        ("HPI", "10164-2", None, "HPI\nNo fever.\na\nb"),
        ("Exam", "29545-1", None, "Exam\n\nLungs\nClear."),
        ("Lungs", "2-2", 1, "Lungs\nClear."),
    ]


@pytest.mark.parametrize("attributes", ["", ' styleCode="xdiv"'])
def test_adjacent_cda_blocks_are_separated(attributes):
    narrative = f"<content{attributes}>Has gout</content><content{attributes}>North Clinic</content>"
    assert read_one(build_structured_cda(build_cda_section("", narrative))).text == "Has gout\nNorth Clinic"


@pytest.mark.parametrize(
    "headers", ['MIME-Version: 1.0\r\nContent-Type: multipart/related; boundary="b"\r\n\r\n', ""]
)
def test_mime_package_yields_text_of_its_parts(headers):
    cda = encode_base64(build_structured_cda(build_cda_section("HPI", "Café.")))
    package = (
        f"{headers}--b\r\nContent-Type: text/xml\r\nContent-Transfer-Encoding: base64\r\n\r\n{cda}\r\n"
        "--b\r\nContent-Type: text/css\r\n\r\np {}\r\n"
        "--b\r\nContent-Type: text/plain; charset=latin-1\r\nContent-Transfer-Encoding: quoted-printable\r\n"
        "\r\nN=E1usea.\r\n--b--\r\n"
    )
    note = read_one(build_document_reference(build_attachment(package, "multipart/related")))
    assert note.text == "HPI\nCafé.\n\nNáusea."


def test_cda_body_over_ten_megabytes_is_read():
    rtf = r"{\rtf1 Cough.{\pict " + "00" * 4_000_000 + "}}"
    encoded = encode_base64(rtf)
    body = f'<nonXMLBody><text mediaType="text/rtf" representation="B64">{encoded}</text></nonXMLBody>'
    assert read_one(build_cda(body)).text == "Cough."


def test_xml_entities_are_never_expanded(tmp_path):
    (secret := tmp_path / "secret").write_text("SECRET")
    for entity in (f'SYSTEM "{secret.as_uri()}"', '"SECRET"'):
        document = f"<!DOCTYPE ClinicalDocument [<!ENTITY e {entity}>]>" + build_structured_cda(
            build_cda_section("HPI", "&e;")
        )
        assert "entities" in read_one(document).detail


@pytest.mark.parametrize("depth", [1500, 100_000])
def test_deep_nesting_is_rejected(depth):
    for document in (
        "{\\rtf1 " + "{" * depth + "a",
        "<html>" + "<div>" * depth + "a",
        build_structured_cda(build_cda_section("HPI", "<content>" * depth + "</content>" * depth)),
    ):
        assert read_one(document).reason == "too_deep"


def test_renditions_are_deduplicated_and_pages_joined():
    renditions = (
        build_attachment("%PDF-", "application/pdf"),
        build_attachment("No fever."),
        build_attachment("<p>No fever.", "text/html"),
    )
    note, *_ = read_message(build_document_reference(*renditions))
    assert note.text == "No fever."
    assert (
        read_one(build_document_reference(build_attachment("One."), build_attachment("Two."))).text
        == "One.\n\nTwo."
    )


def test_bundle_resolves_binaries_and_deduplicates_reports():
    report = {"resourceType": "DiagnosticReport", "id": "d1", "subject": {"reference": "urn:uuid:1"}}
    resources = [
        build_document_reference({"url": "Binary/b1"}),
        {"resourceType": "Patient", "id": "p7"},
        {"resourceType": "Binary", "id": "b1", **build_attachment("No fever.")},
        report | {"presentedForm": [build_attachment("No fever.")]},
        report | {"conclusion": "Benign."},
        build_document_reference({"url": "Binary/elsewhere"}),
    ]
    entries = [{"fullUrl": f"urn:uuid:{number}", "resource": item} for number, item in enumerate(resources)]
    first, *skipped, second, failure = read_message({"resourceType": "Bundle", "entry": entries})
    assert (first.id, first.text, second.id, second.patient_id) == (
        "d1",
        "No fever.",
        "DiagnosticReport/d1",
        "p7",
    )
    assert [type(item) for item in skipped] == [IgnoredMessage] * 3
    assert failure.reason == "url_only"


def test_total_attachment_size_is_limited():
    entry = {"resource": build_document_reference(build_attachment(gzip.compress(b"x" * 1_000_000)))}
    *notes, failure = read_message({"resourceType": "Bundle", "entry": [entry] * 1000})
    assert (len(notes), failure.reason) == (16, "too_large")


def test_invalid_fhir_error_reports_path():
    assert (
        read_one(build_document_reference(subject="SECRET")).detail
        == "the resource is not valid FHIR R4 at `$.subject`"
    )
