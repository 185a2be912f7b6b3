"""A note in each input format, with a marker in every field."""

import csv
import io
import json
import re

import pyarrow as pa
import pyarrow.parquet as pq

from tests.readers.samples import (
    build_attachment,
    build_cda_section,
    build_document_reference,
    build_obx,
    build_segment,
    build_structured_cda,
)

# Every marker contains "zqx", 7731905 or the date 2021-07-19, which is 162669... in microseconds.
MARKER = re.compile(r"zqx|7731905|2021-?07-?19|7/19/|162669\d{10}", re.IGNORECASE)
TIME = "2021-07-19T12:00:00+00:00"
TEXT = (
    "Mr. Zqxtext, MRN 77319051, was seen on 7/19/2021. He denies fever. Takes aspirin 81 mg since 7/19/2021."
)
ROW = {
    "id": "zqxid",
    "source": "zqxsource",
    "doc_type": "Note by Zqxtype",
    "patient_id": "zqxpatient",
    "time": TIME,
    "text": TEXT,
    "author": "Zqxauthor",
}


def _build_hl7():
    segments = [
        "MSH|^~\\&|ZQXAPP|ZQXFACILITY|ZQXTO|ZQXSITE|20210719120000+0000||MDM^T10|ZQXCONTROL|P|2.5.1",
        "PID|1||77319052^^^ZQXAUTHORITY^MR||ZQXFAMILY^ZQXGIVEN||19500719|M|||Zqxstreet^^Zqxcity||7731905",
        "PV1|1|I|ZQXWARD^1^2||||77319054^ZQXDOCTOR^ZQXFIRST",
        build_segment(
            "TXA", {1: "1", 2: "PN^Zqxtype note", 4: "20210719120000+0000", 12: "ZQXID", 13: "ZQXOLD"}
        ),
        build_obx(f"{TEXT} zqxgiven saw zqxdoctor."),
        build_segment("OBX", {1: "2", 2: "TX", 3: "ZQXCODE^Zqxlabel^LN", 5: "No cough.", 11: "F"}),
    ]
    return "\r".join(segments) + "\r"


def _build_fhir():
    return build_document_reference(
        build_attachment(TEXT) | {"title": "Zqxtitle"},
        id="zqxid",
        meta={"source": "https://zqxsource.example.org", "lastUpdated": TIME},
        identifier=[{"system": "urn:zqxsystem", "value": "zqxidentifier"}],
        type={"text": "Zqxtype"},
        date=TIME,
        subject={"reference": "Patient/zqxpatient", "display": "Zqxdisplay"},
        author=[{"display": "Zqxauthor"}],
        relatesTo=[{"code": "replaces", "target": {"reference": "DocumentReference/zqxold"}}],
    )


def _build_cda():
    header = (
        '<title>Zqxtitle</title><code code="zqxcode" displayName="Zqxtype"/>'
        '<setId root="1.77319055" extension="zqxset"/><versionNumber value="2"/>'
        '<recordTarget><patientRole><id root="1.77319056" extension="zqxpatient"/>'
        "<patient><name><given>Zqxgiven</given><family>Zqxfamily</family></name></patient></patientRole>"
        "</recordTarget><custodian><assignedCustodian><representedCustodianOrganization><name>Zqxcustodian</name>"
        "</representedCustodianOrganization></assignedCustodian></custodian>"
    )
    section = build_cda_section("History of Zqxheading", f"{TEXT} zqxfamily agrees.", loinc="zqxloinc")
    return build_structured_cda(section, header=header).replace('"c2"', '"zqxid"')


def _build_csv():
    buffer = io.StringIO()
    csv.writer(buffer).writerows([ROW.keys(), ROW.values()])
    return buffer.getvalue()


def write_marked_inputs(directory):
    """Write one file per format, with a marker in its name too, and return the number of files."""
    start = TEXT.index("fever")
    annotation = {
        "start": start,
        "end": start + 5,
        "label": "zqxlabel",
        "attributes": {"zqxname": "zqxvalue"},
    }
    contents = {
        "jsonl": json.dumps(ROW | {"replaces": "zqxold", "entities": [annotation]}),
        "csv": _build_csv().replace("zqxid", "zqxcsv"),
        "hl7": _build_hl7(),
        "json": json.dumps(_build_fhir()),
        "xml": _build_cda(),
        "txt": TEXT,
        "html": f"<html><title>Zqxtitle</title><body><h1>Zqxheading</h1><p>{TEXT}</p></body></html>",
        "rtf": f"{{\\rtf1{{\\info{{\\author Zqxauthor}}}} {TEXT}}}",
    }
    for suffix, content in contents.items():
        (directory / f"zqxfile.{suffix}").write_text(content)
    pq.write_table(pa.Table.from_pylist([ROW | {"id": "zqxparquet"}]), directory / "zqxfile.parquet")
    return len(list(directory.iterdir()))
