"""Chartstream's annotated notes and results, and doccano exports, which differ only in span encoding."""

from collections.abc import Iterator
from typing import get_args

import msgspec
from msgspec.structs import asdict, replace

from chartstream.annotation.formats.base import (
    AnnotatedDocument,
    build_annotated_document,
    get_identity_fields,
)
from chartstream.annotation.formats.files import AnnotationError, AnnotationFile, Fields, convert_value
from chartstream.annotation.formats.offsets import RawAnnotation, matches_quote, resolve_spans
from chartstream.readers.fields import parse_span_fields
from chartstream.records.concept_counts import get_attributes
from chartstream.records.notes import UNKNOWN_SOURCE, ModifierSpan, Note, Span, Status
from chartstream.records.results import Entity, ModifierType

_MODIFIER_TYPES = get_args(ModifierType)


class _DoccanoEntity(msgspec.Struct):
    start_offset: int
    end_offset: int
    label: str


class _Result(msgspec.Struct):
    id: str
    entities: list[Entity]
    text: str = ""
    source: str = UNKNOWN_SOURCE
    doc_type: str | None = None
    revision: int = 0
    status: Status = "active"


def matches_format(file: AnnotationFile) -> bool:
    return file.first_record is not None


def read(file: AnnotationFile) -> Iterator[AnnotatedDocument]:
    for location, fields in file.iter_records():
        if "model" in fields and "revision" in fields:
            yield _parse_result(location, fields)
        else:
            text = fields.get("text")
            yield build_annotated_document(
                location, fields, _parse_spans(location, fields, text) if isinstance(text, str) else None
            )


def to_json_fields(note: Note) -> Fields:
    """Convert an annotated note to the JSON object that `read` accepts."""
    entities = [
        span.attributes
        | {
            "start": span.start,
            "end": span.end,
            "label": span.label,
            "text": note.text[span.start : span.end],
        }
        | ({} if span.modifiers is None else {"modifiers": msgspec.to_builtins(list(span.modifiers))})
        for span in note.entities or ()
    ]
    optional_fields = {name: value for name in ("patient_id", "time") if (value := getattr(note, name))}
    return get_identity_fields(note) | optional_fields | {"text": note.text, "entities": entities}


def _parse_spans(location: str, fields: Fields, text: str) -> tuple[Span, ...] | None:
    raw_spans = next(
        (fields[key] for key in ("entities", "label", "labels") if fields.get(key) is not None), None
    )
    if not isinstance(raw_spans, list):
        if fields.get("entities") is not None:
            raise AnnotationError(location, "`entities` must be a list")
        return None
    if "annotation_id" in fields and "annotator" in fields:
        raise AnnotationError(
            location, "Label Studio's JSON-MIN format omits attributes; export as JSON instead"
        )
    if all(isinstance(each, dict) and "start_offset" not in each for each in raw_spans):
        return tuple(_parse_entity(location, entity, text) for entity in raw_spans)
    return resolve_spans(text, [_parse_doccano_span(location, each) for each in raw_spans])


def _parse_doccano_span(location: str, raw_span: object) -> RawAnnotation:
    if isinstance(raw_span, dict):
        entity = convert_value(location, raw_span, _DoccanoEntity)
        return RawAnnotation(location, entity.label, [(entity.start_offset, entity.end_offset)])
    start, end, label = convert_value(location, raw_span, tuple[int, int, str])
    return RawAnnotation(location, label, [(start, end)])


def _parse_entity(location: str, entity: Fields, text: str) -> Span:
    try:
        span, quote = parse_span_fields(entity), entity.get("text")
    except msgspec.ValidationError as error:
        raise AnnotationError(location, f"invalid entity: {error}") from None
    if not 0 <= span.start < span.end <= len(text):
        raise AnnotationError(
            location,
            f"the span {span.start}-{span.end} is empty or lies outside the text (length {len(text)})",
        )
    if (
        isinstance(quote, str)
        and "fragments" not in entity
        and not matches_quote(text[span.start : span.end], quote)
    ):
        raise AnnotationError(location, f"the span {span.start}-{span.end} does not match its text")
    for modifier in span.modifiers or ():
        subject = f"a modifier of the span {span.start}-{span.end}"
        if modifier.type not in _MODIFIER_TYPES:
            raise AnnotationError(
                location, f"{subject} has an unknown `type`; use one of {', '.join(_MODIFIER_TYPES)}"
            )
        if not 0 <= modifier.start < modifier.end <= len(text):
            problem = f"is empty or lies outside the text (length {len(text)})"
            raise AnnotationError(location, f"{subject}, {modifier.start}-{modifier.end}, {problem}")
    return span


def to_modifier_spans(entity: Entity) -> tuple[ModifierSpan, ...] | None:
    if entity.modifiers is None:
        return None
    return tuple(ModifierSpan(each.type, each.start, each.end) for each in entity.modifiers)


def _parse_result(location: str, fields: Fields) -> AnnotatedDocument:
    result = convert_value(location, fields, _Result)
    spans = tuple(
        Span(each.start, each.end, each.label, get_attributes(each), to_modifier_spans(each))
        for each in result.entities
    )
    return AnnotatedDocument(replace(Note(**asdict(result)), entities=spans), "model")
