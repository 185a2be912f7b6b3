"""The subset of FHIR R4 that notes need. Other elements are ignored."""

from collections.abc import Mapping

from msgspec import Struct, ValidationError, convert, field

from chartstream.readers.base import ParseError

type Resource = Mapping[str, object]

DOCUMENT_TYPES = ("DocumentReference", "DiagnosticReport", "Composition")


class Element(Struct, frozen=True, rename="camel"):
    pass


class Coding(Element, frozen=True):
    system: str | None = None
    code: str | None = None
    display: str | None = None


class CodeableConcept(Element, frozen=True):
    text: str | None = None
    coding: tuple[Coding, ...] = ()

    @property
    def name(self) -> str | None:
        names = (self.text, *(item.display for item in self.coding), *(item.code for item in self.coding))
        return next(filter(None, names), None)

    @property
    def loinc(self) -> str | None:
        return next((item.code for item in self.coding if item.system == "http://loinc.org"), None)


class Identifier(Element, frozen=True):
    system: str | None = None
    value: str | None = None
    type: CodeableConcept = CodeableConcept()

    @property
    def token(self) -> str | None:
        """The search token `system|value`. It cannot equal a resource id, which has no `|`."""
        return f"{self.system or ''}|{self.value}" if self.value else None


class Reference(Element, frozen=True):
    reference: str | None = None
    type: str | None = None
    identifier: Identifier = Identifier()


class Attachment(Element, frozen=True):
    """An Attachment, or a Binary resource, which also has `contentType` and `data`."""

    content_type: str = ""
    data: str | None = None
    url: str | None = None


class Content(Element, frozen=True):
    attachment: Attachment = Attachment()


class Narrative(Element, frozen=True):
    status: str | None = None
    div: str = ""


class Period(Element, frozen=True):
    start: str = ""


class Context(Element, frozen=True):
    period: Period = Period()


class Meta(Element, frozen=True):
    last_updated: str = ""
    version_id: str | int = ""


class Relation(Element, frozen=True):
    code: str | None = None
    target: Reference | None = None
    target_reference: Reference | None = None
    target_identifier: Identifier = Identifier()


class Section(Element, frozen=True):
    title: str = ""
    code: CodeableConcept = CodeableConcept()
    text: Narrative = Narrative()
    section: tuple[Section, ...] = ()


class Document(Element, frozen=True):
    """The union of the fields of DocumentReference, DiagnosticReport and Composition."""

    resource_type: str
    id: str | int | None = None
    meta: Meta = Meta()
    text: Narrative = Narrative()
    contained: tuple[dict[str, object], ...] = ()
    master_identifier: Identifier = Identifier()
    identifier: Identifier | tuple[Identifier, ...] = ()
    status: str | None = None
    doc_status: str | None = None
    type: CodeableConcept = CodeableConcept()
    code: CodeableConcept = CodeableConcept()
    subject: Reference = Reference()
    date: str = ""
    issued: str = ""
    effective_date_time: str = ""
    effective_period: Period = Period()
    context: Context = Context()
    relates_to: tuple[Relation, ...] = ()
    content: tuple[Content, ...] = ()
    presented_form: tuple[Attachment, ...] = ()
    conclusion: str = ""
    section: tuple[Section, ...] = ()

    @property
    def identifier_tokens(self) -> list[str]:
        others = (self.identifier,) if isinstance(self.identifier, Identifier) else self.identifier
        return [token for item in (self.master_identifier, *others) if (token := item.token)]


class Patient(Element, frozen=True):
    identifier: tuple[Identifier, ...] = ()


class Versioned(Element, frozen=True):
    """Any resource."""

    meta: Meta = Meta()


class Response(Element, frozen=True):
    last_modified: str = ""


class Link(Element, frozen=True):
    relation: str = ""


class Request(Element, frozen=True):
    method: str = ""
    url: str = ""


class Entry(Element, frozen=True):
    full_url: str | None = None
    resource: dict[str, object] = field(default_factory=dict)
    request: Request = Request()
    response: Response = Response()

    @property
    def resource_type(self) -> object:
        return self.resource.get("resourceType")

    @property
    def references(self) -> tuple[str | None, str]:
        return self.full_url, f"{self.resource_type}/{self.resource.get('id')}"


class Bundle(Element, frozen=True):
    type: str = ""
    total: int | None = None
    link: tuple[Link, ...] = ()
    entry: tuple[Entry, ...] = ()


def convert_resource[T: Element](resource: object, element_type: type[T]) -> T:
    try:
        return convert(resource, element_type)
    except ValidationError as error:
        # FHIR forbids nulls, but many serializers write null for absent elements.
        if "got `null`" in str(error) and (cleaned := _remove_nulls(resource)) != resource:
            return convert_resource(cleaned, element_type)
        path = str(error).rpartition(" - at ")[2]
        raise ParseError("malformed", f"the resource is not valid FHIR R4 at {path}") from None


def _remove_nulls(value: object) -> object:
    if isinstance(value, dict):
        return {name: _remove_nulls(member) for name, member in value.items() if member is not None}
    return list(map(_remove_nulls, value)) if isinstance(value, list) else value
