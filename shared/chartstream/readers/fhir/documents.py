"""Conversion of one DocumentReference, DiagnosticReport or Composition to a `ParsedNote`."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING

from chartstream.readers.attachments import extract_attachment_text, merge_attachments, reject_url_attachment
from chartstream.readers.base import ParseError, ParseWarning
from chartstream.readers.content import ExtractedText
from chartstream.readers.dates import parse_time
from chartstream.readers.decoding import decode_base64
from chartstream.readers.fhir.references import ReferenceResolver, format_note_id, parse_reference
from chartstream.readers.fhir.resources import Attachment, Document, Reference, Section
from chartstream.readers.parsed_note import ParsedNote
from chartstream.readers.statuses import merge_statuses, parse_status
from chartstream.records.revisions import RevisionType

if TYPE_CHECKING:
    from chartstream.readers.html import TextBuilder

CONCLUSION_ONLY = ParseWarning(
    "conclusion_only", "a DiagnosticReport's `presentedForm` cannot be read, so the note is its `conclusion`"
)


def parse_document(document: Document, resolver: ReferenceResolver) -> ParsedNote:
    """Parse `document`. `replaces` omits the targets that only have an identifier."""
    status = merge_statuses(parse_status(document.status), parse_status(document.doc_status))
    patient = resolver.resolve_patient(document.subject)
    period = document.effective_period.start or document.context.period.start
    return ParsedNote(
        id=format_note_id(document.resource_type, str(document.id))
        if document.id
        else next(iter(document.identifier_tokens), None),
        extract_text=partial(_extract_body, document, resolver),
        doc_type=document.type.name or document.code.name,
        patient_id=patient.value,
        patient_authority=patient.authority,
        # DocumentReference.date is when the reference was created, which can be years after the care.
        time=parse_time(document.effective_date_time or period or document.date),
        edit_time=_get_edit_time(document, status.revision_type),
        revision_type=status.revision_type,
        document_status=status.document_status,
        replaces=tuple(
            filter(None, (resolver.resolve_note_id(item.reference or "") for item in _iter_targets(document)))
        ),
        is_replacement_final=True,
        warnings=status.warnings,
    )


def iter_replaced_tokens(document: Document) -> Iterator[str]:
    """Yield `system|value` for each replaced document that is referenced only by identifier."""
    for target in _iter_targets(document):
        reference = parse_reference(target.reference or "")
        if not reference.id and (token := reference.identifier.token or target.identifier.token):
            yield token


def get_attachments(document: Document) -> list[Attachment]:
    return [*(content.attachment for content in document.content), *document.presented_form]


def has_note_text(document: Document) -> bool:
    """Return false for a report with only coded results, and for a Composition with only section titles."""
    if document.resource_type == "DiagnosticReport":
        return bool(document.presented_form or document.conclusion or document.text.status == "additional")
    return not document.section or _has_narrative(document.section)


def _has_narrative(sections: Iterable[Section]) -> bool:
    return any(section.text.div or _has_narrative(section.section) for section in sections)


def _get_edit_time(document: Document, revision_type: RevisionType) -> datetime | None:
    # A retraction often keeps the document's dates, which may precede the retracted version.
    if document.meta.last_updated or revision_type is RevisionType.RETRACTED:
        return parse_time(document.meta.last_updated)
    # Composition.date is the editing time, but an edit does not update DocumentReference.date.
    is_date_current = document.resource_type == "Composition" or revision_type is not RevisionType.EDITED
    return parse_time(document.issued or (document.date if is_date_current else ""))


def _iter_targets(document: Document) -> Iterator[Reference]:
    return (
        relation.target or relation.target_reference or Reference(identifier=relation.target_identifier)
        for relation in document.relates_to
        if relation.code == "replaces"
    )


def _extract_body(document: Document, resolver: ReferenceResolver) -> ExtractedText:
    attachments = get_attachments(document)
    if attachments or document.resource_type == "DocumentReference":
        try:
            return merge_attachments(
                (item.content_type, partial(_extract_attachment, item))
                for item in map(resolver.resolve_attachment, attachments)
            )
        except ParseError as error:
            if not document.conclusion.strip() or error.failure.reason == "too_large":
                raise
            return ExtractedText(document.conclusion, warnings=(CONCLUSION_ONLY,))
    if document.conclusion and document.text.status != "additional":
        return ExtractedText(document.conclusion)
    from chartstream.readers.html import TextBuilder

    builder = TextBuilder()
    _add_sections(document.section or [Section(text=document.text)], builder)
    return builder.build_text() if document.section else ExtractedText(builder.build_text().text)


def _extract_attachment(attachment: Attachment) -> ExtractedText:
    if attachment.url and not attachment.data:
        return reject_url_attachment()
    return extract_attachment_text(decode_base64(attachment.data or ""), attachment.content_type)


def _add_sections(sections: Iterable[Section], builder: TextBuilder) -> None:
    for section in sections:
        with builder.open_section(section.title, section.code.loinc):
            builder.add_html(section.text.div)
            _add_sections(section.section, builder)
