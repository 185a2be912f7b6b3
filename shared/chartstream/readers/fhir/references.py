"""Resolution of FHIR references to Binaries, patients and documents. Nothing is fetched."""

import json
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple
from urllib.parse import unquote

from chartstream.readers import budget
from chartstream.readers.fhir.resources import (
    DOCUMENT_TYPES,
    Attachment,
    Identifier,
    Patient,
    Reference,
    Resource,
    convert_resource,
)
from chartstream.readers.identity import (
    MAX_CANDIDATES,
    MAX_IDENTIFIERS,
    PatientIdentifier,
    select_record_number,
)
from chartstream.records.notes import MAX_MESSAGE_BYTES

_PARTICIPANT_ELEMENTS = (
    *("subject", "author", "authenticator", "attester", "performer", "resultsInterpreter", "context"),
)
_PERSON_TYPES = ("Patient", "Practitioner", "RelatedPerson")
_IDENTIFYING_ELEMENTS = ("name", "identifier", "telecom", "address", "contact", "party", "sourcePatientInfo")
_IDENTIFYING_VALUES = ("family", "given", "value", "line", "city", "postalCode", "text", "display")


class ParsedReference(NamedTuple):
    """The parts of `base/type/id/_history/1` or of `type?identifier=system|value`."""

    base: str
    resource_type: str
    id: str
    identifier: Identifier


def parse_reference(reference: str) -> ParsedReference:
    path, _, query = reference.partition("?")
    path = path.partition("/_history/")[0].rstrip("/")
    if not query:
        path, _, resource_id = path.rpartition("/")
        base, _, resource_type = path.rpartition("/")
        return ParsedReference(base, resource_type, resource_id, Identifier())
    # parse_qsl is not used, because it decodes the `+` in a value as a space.
    parameters = dict(parameter.partition("=")[::2] for parameter in query.split("&"))
    system, _, value = unquote(parameters.get("identifier", "")).rpartition("|")
    base, _, resource_type = path.rpartition("/")
    return ParsedReference(base, resource_type, parameters.get("_id", ""), Identifier(system, value))


def format_note_id(resource_type: str, resource_id: str) -> str:
    """Prefix DiagnosticReport and Composition ids with their type: ids are unique only per resource type."""
    return f"{resource_type}/{resource_id}" if resource_type in DOCUMENT_TYPES[1:] else resource_id


class ResourceSpool(Mapping[str, Resource]):
    """Resources by name. They spill to an unlinked file, so that only the names stay in memory."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(max_size=MAX_MESSAGE_BYTES)  # noqa: SIM115
        self._offsets: dict[str, int] = {}

    def add_resource(self, name: str, resource: Resource) -> None:
        self._offsets[name] = self._file.seek(0, 2)
        self._file.write(json.dumps(resource, default=str).encode() + b"\n")

    def __getitem__(self, name: str) -> Resource:
        self._file.seek(self._offsets[name])
        resource: Resource = json.loads(self._file.readline())
        return resource

    def __contains__(self, name: object) -> bool:
        return name in self._offsets

    def __iter__(self) -> Iterator[str]:
        return iter(self._offsets)

    def __len__(self) -> int:
        return len(self._offsets)

    def __del__(self) -> None:
        self._file.close()


@dataclass(frozen=True, repr=False)
class ReferenceResolver:
    """Resolves the references of one document.

    Attributes:
        resources: The contained resources by `#id`, and the Bundle's by full URL and by `type/id`.
        binaries: The file's top-level Binaries by `Binary/id`.
    """

    resources: Mapping[str, Resource]
    binaries: Mapping[str, Resource]

    def find_resource(self, reference: str) -> Resource:
        """Return the referenced resource, or an empty mapping."""
        target = parse_reference(reference)
        return self.resources.get(reference) or self.resources.get(f"{target.resource_type}/{target.id}", {})

    def resolve_attachment(self, attachment: Attachment) -> Attachment:
        """Return the Binary that `attachment.url` references, or `attachment` if there is none."""
        if attachment.data or not attachment.url:
            return attachment
        # A Binary is loaded and decoded once per reference, so check the budget first and charge each one.
        budget.charge_budget(budget.Resource.INFLATED_BYTES, 0)
        target = parse_reference(attachment.url)
        resource = self.find_resource(attachment.url) or self.binaries.get(
            f"{target.resource_type}/{target.id}", {}
        )
        if resource.get("resourceType") != "Binary":
            return attachment
        binary = convert_resource(resource, Attachment)
        budget.charge_budget(budget.Resource.INFLATED_BYTES, len(binary.data or ""))
        return Attachment(binary.content_type or attachment.content_type, binary.data)

    def resolve_patient(self, subject: Reference) -> PatientIdentifier:
        """Return the Patient's resource id, or else its record number. Any other subject has neither."""
        reference = subject.reference or ""
        target, resource = parse_reference(reference), self.find_resource(reference)
        if (resource.get("resourceType") or target.resource_type or subject.type or "Patient") != "Patient":
            return PatientIdentifier()
        # A contained id, such as `#patient`, is unique only within its document.
        is_contained, is_placeholder = reference.startswith("#"), reference.startswith("urn:")
        resource_id = resource.get("id") if is_placeholder else None if is_contained else target.id
        if resource_id:
            return PatientIdentifier(str(resource_id), f"{target.base}/Patient" if target.base else None)
        listed = resource.get("identifier")
        patient = convert_resource(
            {"identifier": listed[:MAX_IDENTIFIERS]} if isinstance(listed, list) else {}, Patient
        )
        identifiers = (target.identifier, subject.identifier, *patient.identifier)
        record_number = select_record_number(map(_convert_identifier, identifiers))
        return PatientIdentifier(reference) if is_placeholder and not record_number.value else record_number

    def resolve_note_id(self, reference: str) -> str | None:
        resource = self.resources.get(reference, {})
        if resource.get("id"):
            return format_note_id(str(resource.get("resourceType")), str(resource["id"]))
        target = parse_reference(reference)
        return format_note_id(target.resource_type, target.id) if target.id else None

    def iter_identifiers(self, document: Resource) -> Iterator[str | None]:
        """Yield the names, numbers and addresses of the people that `document` references."""
        for element in _PARTICIPANT_ELEMENTS:
            yield from self._walk_element(document.get(element), follow_references=True)

    def _walk_element(self, element: object, *, follow_references: bool) -> Iterator[str | None]:
        # Yield for every element, so that the consumer's limit also bounds the traversal.
        budget.charge_budget(budget.Resource.MARKUP_TOKENS, 1)
        yield element if isinstance(element, str) else None
        children: Iterable[object] = ()
        if isinstance(element, list):
            children = islice(element, MAX_CANDIDATES)
        elif isinstance(element, Mapping):
            names = _IDENTIFYING_ELEMENTS + (() if "resourceType" in element else _IDENTIFYING_VALUES)
            children = [element[name] for name in names if name in element]
            if follow_references and isinstance(reference := element.get("reference"), str):
                yield parse_reference(reference).identifier.value
                if (resource := self.find_resource(reference)).get("resourceType") in _PERSON_TYPES:
                    yield from self._walk_element(resource, follow_references=False)
                elif parse_reference(reference).resource_type == "Organization":
                    return
        for child in children:
            yield from self._walk_element(child, follow_references=follow_references)


def _convert_identifier(identifier: Identifier) -> PatientIdentifier:
    type_code = next((coding.code for coding in identifier.type.coding if coding.code), "")
    return PatientIdentifier(identifier.value, identifier.system or None, type_code)
