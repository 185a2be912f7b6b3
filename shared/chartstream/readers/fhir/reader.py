"""Reader for FHIR document resources and Bundles."""

from collections import ChainMap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from chartstream.readers.base import (
    IgnoredMessage,
    LocatedOutcome,
    Outcome,
    ParseWarning,
    catch_parse_errors,
)
from chartstream.readers.dates import parse_time
from chartstream.readers.fhir.documents import (
    get_attachments,
    has_note_text,
    iter_replaced_tokens,
    parse_document,
)
from chartstream.readers.fhir.references import (
    ReferenceResolver,
    ResourceSpool,
    format_note_id,
    parse_reference,
)
from chartstream.readers.fhir.replacements import UNRESOLVED_TARGET, IdentifierIndex
from chartstream.readers.fhir.resources import (
    DOCUMENT_TYPES,
    Bundle,
    Document,
    Entry,
    Resource,
    Versioned,
    convert_resource,
)
from chartstream.readers.parsed_note import ParsedNote
from chartstream.records.notes import Note
from chartstream.records.revisions import IngestMetadata, RevisionType

_NOT_A_NOTE = IgnoredMessage("a FHIR resource that is not a note")
# Version 1 creates a resource, and a DELETE is a version of its own.
_MIN_RESTORED_VERSION = 3


class FhirReader:
    """Reads the resources of one file or message, which may reference each other in any order."""

    def __init__(self) -> None:
        self._identifier_index = IdentifierIndex()
        # The top-level Binaries by `Binary/id`, and the deferred documents by `deferred-index`.
        self._spool = ResourceSpool()
        self._deferred: list[tuple[int | None, IngestMetadata]] = []

    def read_resource(
        self, resource: Resource, metadata: IngestMetadata, line: int | None = None
    ) -> Iterator[Outcome]:
        """Yield the outcomes of a top-level resource, or defer them to `finish_input` for a later Binary."""
        if resource.get("resourceType") == "Binary":
            self._spool.add_resource(f"Binary/{resource.get('id')}", resource)
        if self._needs_later_binary(resource):
            self._spool.add_resource(f"deferred-{len(self._deferred)}", resource)
            self._deferred.append((line, metadata))
        else:
            yield from self._read_resource(resource, metadata, {})

    def finish_input(self, start_record: Callable[[], object]) -> Iterator[LocatedOutcome]:
        """Yield the deferred documents, and a warning for each retraction whose target was not found.

        Args:
            start_record: Called before each document. In a file, it resets the per-record parsing budget.
        """
        for index, (line, metadata) in enumerate(self._deferred):
            start_record()
            resource = self._spool[f"deferred-{index}"]
            outcomes = self._read_resource(resource, metadata, {})
            yield from ((line, outcome) for outcome in catch_parse_errors(outcomes))
        yield from [(None, UNRESOLVED_TARGET)] * self._identifier_index.unresolved_count

    def _needs_later_binary(self, resource: Resource) -> bool:
        if resource.get("resourceType") not in DOCUMENT_TYPES:
            return False
        attachments = get_attachments(convert_resource(resource, Document))
        targets = (parse_reference(item.url) for item in attachments if item.url and not item.data)
        return any(
            target.resource_type == "Binary" and f"Binary/{target.id}" not in self._spool
            for target in targets
        )

    def _read_resource(
        self, resource: Resource, metadata: IngestMetadata, siblings: dict[str, Resource]
    ) -> Iterator[Outcome]:
        if resource.get("resourceType") == "Bundle":
            yield from self._read_bundle(convert_resource(resource, Bundle), metadata)
        elif resource.get("resourceType") in DOCUMENT_TYPES:
            yield from self._read_document(resource, metadata, siblings)
        else:
            yield _NOT_A_NOTE

    def _read_document(
        self, resource: Resource, metadata: IngestMetadata, siblings: dict[str, Resource]
    ) -> Iterator[Outcome]:
        document = convert_resource(resource, Document)
        contained: dict[str, Resource] = {f"#{item.get('id')}": item for item in document.contained}
        resolver = ReferenceResolver(ChainMap(contained, siblings), self._spool)
        parsed_note = parse_document(document, resolver)
        parsed_note.identifiers = resolver.iter_identifiers(resource)
        yield from self._apply_identifiers(document, parsed_note, metadata)
        if has_note_text(document) or parsed_note.revision_type is RevisionType.RETRACTED:
            yield from parsed_note.iter_notes(metadata)
        else:
            yield from parsed_note.iter_retractions(metadata)
            yield IgnoredMessage(f"a FHIR {document.resource_type} with no text")

    def _apply_identifiers(
        self, document: Document, parsed_note: ParsedNote, metadata: IngestMetadata
    ) -> Iterator[Note]:
        """Yield the retractions that result from matching `document` by identifier, in either direction."""
        replaced_tokens = dict.fromkeys(iter_replaced_tokens(document))
        retractions = replace(parsed_note, replaces=tuple(replaced_tokens)).iter_retractions(metadata)
        for retraction in retractions:
            yield from self._identifier_index.add_retraction(retraction)
        # The versions of a Composition share their identifier, so the replacement must not match it.
        tokens = (token for token in document.identifier_tokens if token not in replaced_tokens)
        if parsed_note.id:
            yield from self._identifier_index.add_document(tokens, parsed_note.id, parsed_note.patient_id)

    def _read_bundle(self, bundle: Bundle, metadata: IngestMetadata) -> Iterator[Outcome]:
        # A history lists the newest version first. Reverse it, so that the newest wins a tie.
        entries = _omit_reverted_deletes(bundle.entry)[::-1] if bundle.type == "history" else bundle.entry
        siblings: dict[str, Resource] = {
            name: entry.resource for entry in entries for name in entry.references if name
        }
        outcomes = [
            (entry.resource_type, outcome)
            for entry in entries
            for outcome in catch_parse_errors(
                self._read_delete(entry, metadata)
                if entry.request.method.upper() == "DELETE"
                else self._read_resource(entry.resource, metadata, siblings)
            )
        ]
        # A report is often sent as both a DiagnosticReport and a DocumentReference. Keep the latter.
        document_keys = {_get_content_key(item) for kind, item in outcomes if kind == "DocumentReference"}
        for resource_type, outcome in outcomes:
            key = _get_content_key(outcome)
            is_copy = resource_type == "DiagnosticReport" and key is not None and key in document_keys
            yield (
                IgnoredMessage("a copy of a DocumentReference in the same FHIR Bundle")
                if is_copy
                else outcome
            )
        if not entries:
            yield IgnoredMessage("an empty FHIR Bundle")
        if any(link.relation == "next" for link in bundle.link):
            total = f" of {bundle.total:,} results" if bundle.total else ""
            yield ParseWarning(
                "partial_bundle",
                f"the FHIR Bundle is one page{total}. Its `next` link is not fetched: supply every page",
            )

    def _read_delete(self, entry: Entry, metadata: IngestMetadata) -> Iterator[Outcome]:
        target = parse_reference(entry.request.url)
        note_id = format_note_id(target.resource_type, target.id) if target.id else target.identifier.token
        if target.resource_type not in DOCUMENT_TYPES:
            yield _NOT_A_NOTE
        elif note_id is None:
            yield UNRESOLVED_TARGET
        else:
            retraction = ParsedNote(
                id=note_id,
                edit_time=parse_time(entry.response.last_modified),
                revision_type=RevisionType.RETRACTED,
            ).build_note(metadata)
            yield from [retraction] if target.id else self._identifier_index.add_retraction(retraction)


def _omit_reverted_deletes(history: Sequence[Entry]) -> list[Entry]:
    """Omit each undated DELETE that follows only later versions of its resource in `history`."""
    is_restored: dict[str, bool] = {}
    entries = []
    for entry in history:
        if entry.request.method.upper() == "DELETE":
            target = parse_reference(entry.request.url)
            is_reverted = is_restored.setdefault(f"{target.resource_type}/{target.id}", False)
            if is_reverted and not entry.response.last_modified:
                continue
        else:
            version = str(convert_resource(entry.resource, Versioned).meta.version_id)[:18]
            is_later = version.isdecimal() and int(version) >= _MIN_RESTORED_VERSION
            name = entry.references[1]
            is_restored[name] = is_later and is_restored.get(name, True)
        entries.append(entry)
    return entries


def _get_content_key(outcome: Outcome) -> tuple[str | None, str | None, str] | None:
    if isinstance(outcome, Note) and outcome.text:
        return outcome.patient_id, outcome.patient_authority, outcome.text
    return None
