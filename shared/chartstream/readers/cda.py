"""CDA parser. The note text is each section's title and narrative, or the `nonXMLBody`."""

import re
from collections.abc import Iterator
from datetime import UTC, tzinfo

from chartstream.readers.attachments import extract_attachment_text, reject_url_attachment
from chartstream.readers.base import ParseError
from chartstream.readers.content import ExtractedText
from chartstream.readers.dates import parse_time
from chartstream.readers.decoding import decode_base64, inflate_bytes
from chartstream.readers.extractors import extract_decoded_text
from chartstream.readers.html import Element, TextBuilder, parse_xml
from chartstream.readers.identity import PatientIdentifier, select_record_number
from chartstream.readers.parsed_note import ParsedNote
from chartstream.readers.statuses import (
    DRAFT,
    EDITED,
    ORIGINAL,
    RETRACTED,
    ParsedStatus,
    merge_statuses,
    parse_status,
)
from chartstream.records.notes import VersionSet

_LOINC = "2.16.840.1.113883.6.1"
_VERSION_NUMBER = re.compile(r"\d{1,18}")
# In the ActStatus code system, a document is `active` until it is `completed`.
_DRAFT_STATUSES = ("new", "active", "held", "suspended")
_BLOCK_STYLE = re.compile(r"\bx(?:div|block|paragraph|secondary)\b", re.IGNORECASE)
_PARTICIPANTS = (
    *("recordTarget", "author", "dataEnterer", "informant", "informationRecipient", "legalAuthenticator"),
    *("authenticator", "participant", "documentationOf", "componentOf"),
)
_IDENTIFYING_TAGS = ("given", "family", "name", "streetAddressLine", "city", "postalCode", "id", "telecom")


def parse_cda(source: str, zone: tzinfo = UTC) -> ParsedNote:
    document = parse_xml(source)
    replaced = document.iterfind("{*}relatedDocument[@typeCode='RPLC']/{*}parentDocument/{*}id")
    patient = select_record_number(_iter_patient_ids(document))
    version = _VERSION_NUMBER.fullmatch(_get_attribute(document, "{*}versionNumber", "value") or "")
    set_id = _format_identifier(document.find("{*}setId"))
    status = merge_statuses(_parse_status(document), EDITED if version and int(version[0]) > 1 else ORIGINAL)
    time = parse_time(_get_attribute(document, "{*}effectiveTime", "value") or "", zone=zone)
    return ParsedNote(
        id=_format_identifier(document.find("{*}id")),
        extract_text=lambda: _extract_body(document),
        # The title is not used, because it often contains the patient's name.
        doc_type=_get_attribute(document, "{*}code", "displayName")
        or _get_attribute(document, "{*}code", "code"),
        patient_id=patient.value,
        patient_authority=patient.authority,
        time=time,
        # `effectiveTime` is when this version was created, but a nullified document keeps it.
        edit_time=None if status is RETRACTED else time,
        revision_type=status.revision_type,
        document_status=status.document_status,
        version_set=VersionSet(set_id, int(version[0])) if set_id and version else None,
        replaces=tuple(filter(None, map(_format_identifier, replaced))),
        is_replacement_final=True,
        identifiers=_iter_identifiers(document),
        warnings=status.warnings,
    )


def _parse_status(document: Element) -> ParsedStatus:
    code = _get_attribute(document, "{*}statusCode", "code")
    if code in _DRAFT_STATUSES:
        return DRAFT
    return ORIGINAL if code == "completed" else parse_status(code)


def _iter_patient_ids(document: Element) -> Iterator[PatientIdentifier]:
    for element in document.iterfind("{*}recordTarget/{*}patientRole/{*}id"):
        root, extension = element.get("root", "").strip(), element.get("extension", "").strip()
        if "nullFlavor" not in element.attrib:
            is_ssn = "SSN" in element.get("assigningAuthorityName", "").upper().split()
            authority = root if extension and root else None
            yield PatientIdentifier(extension or root, authority, "SS" if is_ssn else "")


def _iter_identifiers(document: Element) -> Iterator[str | None]:
    """Yield the names, numbers, addresses and phone numbers of the people in the header."""
    tags = [f"{{*}}{tag}" for tag in _IDENTIFYING_TAGS]
    for participant in document.iterchildren(*(f"{{*}}{tag}" for tag in _PARTICIPANTS)):
        for element in participant.iter(*tags):
            parent = element.getparent()
            if parent is not None and not str(parent.tag).endswith(("Organization", "location")):
                yield element.get("extension") or element.get("value", "").partition(":")[2] or element.text


def _extract_body(document: Element) -> ExtractedText:
    unstructured = document.find("{*}component/{*}nonXMLBody/{*}text")
    if unstructured is not None:
        return _extract_unstructured_body(unstructured)
    builder = TextBuilder()
    for structured in document.iterfind("{*}component/{*}structuredBody"):
        _add_sections(structured, builder)
    body = builder.build_text()
    heading_length = sum(len("".join(section.heading.split())) for section in body.sections or ())
    if len("".join(body.text.split())) <= heading_length:
        raise ParseError("no_text", "the CDA document has no text: its sections have no narrative")
    return body


def _add_sections(parent: Element, builder: TextBuilder) -> None:
    for section in parent.iterfind("{*}component/{*}section"):
        is_loinc = _get_attribute(section, "{*}code", "codeSystem") in (_LOINC, None)
        loinc = _get_attribute(section, "{*}code", "code") if is_loinc else None
        with builder.open_section(section.findtext("{*}title") or "", loinc):
            for narrative in section.iterfind("{*}text"):
                _separate_blocks(narrative)
                builder.add_element(narrative)
            _add_sections(section, builder)


def _separate_blocks(narrative: Element) -> None:
    """Mark as a block each `content` element that a vendor's stylesheet renders on its own line."""
    for element in list(narrative.iter("{*}content")):
        previous = element.getprevious()
        # Adjacent elements that would join as "cellulitisNorthgate" are separate blocks.
        left = "" if previous is None or previous.tail or len(previous) else previous.text or ""
        is_joined = left[-2:].isalpha() and left[-2:].islower() and (element.text or "")[:2].istitle()
        if is_joined or _BLOCK_STYLE.search(element.get("styleCode", "")):
            element.tag = "div"


def _extract_unstructured_body(element: Element) -> ExtractedText:
    content = (element.text or "") + "".join(child.tail or "" for child in element)
    media_type = element.get("mediaType", "text/plain")
    if not content.strip() and element.find("{*}reference") is not None:
        return reject_url_attachment()
    compression = element.get("compression")
    if compression not in (None, "GZ", "DF", "ZL"):
        raise ParseError(
            "unsupported_format", "`nonXMLBody` has an unsupported `compression`. Use DF, GZ, ZL or none"
        )
    if element.get("representation") != "B64":
        return extract_decoded_text(content, media_type)
    data = decode_base64(content)
    return extract_attachment_text(inflate_bytes(data) if compression in ("DF", "ZL") else data, media_type)


def _format_identifier(element: Element | None) -> str | None:
    """Return `root^extension`, because an extension is unique only within its root."""
    parts = (
        ()
        if element is None or "nullFlavor" in element.attrib
        else (element.get("root"), element.get("extension"))
    )
    return "^".join(filter(None, parts)) or None


def _get_attribute(parent: Element, path: str, name: str) -> str | None:
    element = parent.find(path)
    return None if element is None else element.get(name) or None
