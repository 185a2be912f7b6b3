"""The format-independent output of every reader, and its validation and conversion to `Note`."""

import hashlib
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime

import msgspec
from msgspec.structs import replace

from chartstream.readers.base import BAD_ENCODING, ParseError, ParseWarning
from chartstream.readers.content import ExtractedText
from chartstream.readers.identity import collect_identifiers
from chartstream.readers.pdf import reject_embedded_pdf
from chartstream.records.notes import (
    MAX_TEXT_CHARACTERS,
    UNKNOWN_SOURCE,
    DocumentStatus,
    Note,
    Span,
    VersionSet,
)
from chartstream.records.revisions import (
    IngestMetadata,
    RevisionType,
    compute_held_revision,
    compute_revision,
)

MAX_NAME_CHARACTERS = 1000

_NAME_FIELDS = ("id", "source", "doc_type", "patient_id", "patient_authority", "replaces")


@dataclass(kw_only=True, slots=True, repr=False)
class ParsedNote:
    """The fields of one note before validation.

    Attributes:
        extract_text: Called lazily, so that an unreadable body does not block a retraction.
        time: The clinical time.
        edit_time: When this version was created.
        is_replacement_final: Whether the format forbids reinstating the notes in `replaces`. Their
            retractions then ignore `edit_time`, because a server updates a replaced note after the fact.
        identifiers: Consumed lazily, up to the limits of `collect_identifiers`.
    """

    id: str | None = None
    extract_text: Callable[[], ExtractedText] = ExtractedText
    source: str | None = None
    doc_type: str | None = None
    patient_id: str | None = None
    patient_authority: str | None = None
    time: datetime | None = None
    edit_time: datetime | None = None
    revision_type: RevisionType = RevisionType.ORIGINAL
    document_status: DocumentStatus | None = None
    version_set: VersionSet | None = None
    replaces: tuple[str, ...] = ()
    is_replacement_final: bool = False
    entities: tuple[Span, ...] | None = None
    identifiers: Iterable[str | None] = ()
    warnings: tuple[ParseWarning, ...] = ()

    def iter_notes(self, metadata: IngestMetadata) -> Iterator[Note | ParseWarning]:
        """Yield the retractions of replaced notes, then this note, then its warnings."""
        yield from self.iter_retractions(metadata)
        body = self._extract_body()
        yield self._build_from_body(body, metadata)
        yield from dict.fromkeys((*self.warnings, *body.warnings))

    def iter_retractions(self, metadata: IngestMetadata) -> Iterator[Note]:
        """Yield a retraction for each id in `replaces`. It applies only to this note's patient."""
        for replaced_id in dict.fromkeys(self.replaces):
            if replaced_id != self.id and self.revision_type is not RevisionType.RETRACTED:
                retraction = ParsedNote(
                    id=replaced_id,
                    source=self.source,
                    patient_id=self.patient_id,
                    patient_authority=self.patient_authority,
                    edit_time=self.edit_time,
                    revision_type=RevisionType.RETRACTED,
                    document_status="superseded",
                ).build_note(metadata)
                yield (
                    replace(retraction, revision=compute_held_revision(metadata))
                    if self.is_replacement_final
                    else retraction
                )

    def build_note(self, metadata: IngestMetadata) -> Note:
        return self._build_from_body(self._extract_body(), metadata)

    def _extract_body(self) -> ExtractedText:
        return ExtractedText() if self.revision_type is RevisionType.RETRACTED else self.extract_text()

    def _build_from_body(self, body: ExtractedText, metadata: IngestMetadata) -> Note:
        retracted = self.revision_type is RevisionType.RETRACTED
        return validate_note(
            Note(
                id=self.id or self._compute_content_id(self.extract_text().text if retracted else body.text),
                text=body.text,
                source=self.source or metadata.source or UNKNOWN_SOURCE,
                doc_type=self.doc_type and unicodedata.normalize("NFC", self.doc_type),
                patient_id=self.patient_id,
                patient_authority=self.patient_authority if self.patient_id else None,
                time=self.time,
                status="retracted" if retracted else "active",
                document_status=self.document_status,
                version_set=self.version_set,
                replaces=next(iter(self.replaces), None),
                revision=compute_revision(self.revision_type, metadata, self.edit_time, self.time),
                entities=None if retracted else self.entities,
                sections=body.sections,
                identifiers=() if retracted else collect_identifiers(self.identifiers),
            )
        )

    def _compute_content_id(self, text: str) -> str:
        if not text:
            raise ParseError("no_text", "the note has no text and no id")
        # Notes of different patients or dates can have identical text.
        content = _encode_json((self.patient_id, self.time, self.doc_type, text))
        return hashlib.blake2b(content, digest_size=12).hexdigest()


def validate_note(note: Note) -> Note:
    """Return `note`, or raise `ParseError` if it is blank, too large, undecodable or an embedded PDF."""
    check_text_length(len(note.text))
    if note.status == "active" and (not note.text or note.text.isspace()):
        raise ParseError("no_text", "the note has no text")
    reject_embedded_pdf(note.text)
    for field_name in _NAME_FIELDS:
        if (length := len(getattr(note, field_name) or "")) > MAX_NAME_CHARACTERS:
            raise ParseError(
                "too_large",
                f"field `{field_name}` has {length:,} characters; the maximum is {MAX_NAME_CHARACTERS:,}",
            )
    _encode_json(note)
    return note


def check_text_length(character_count: int) -> None:
    if character_count > MAX_TEXT_CHARACTERS:
        raise ParseError(
            "too_large",
            f"the note text exceeds the limit of {MAX_TEXT_CHARACTERS:,} characters. Split the note",
        )


def _encode_json(value: object) -> bytes:
    """Encode `value`, raising `ParseError` on a lone surrogate, which marks an undecodable input byte."""
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:
        raise ParseError("bad_encoding", BAD_ENCODING) from None
