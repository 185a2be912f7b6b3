"""Label Studio JSON. Suggestions are exported as `predictions`; only `annotations` are imported."""

from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement

import msgspec

from chartstream.annotation.formats.base import (
    AnnotatedDocument,
    ExportBatch,
    assign_colors,
    build_annotated_document,
    get_identity_fields,
    write_json,
    write_xml,
)
from chartstream.annotation.formats.files import AnnotationError, AnnotationFile, Fields, convert_value
from chartstream.annotation.formats.offsets import RawAnnotation, resolve_spans
from chartstream.annotation.formats.relations import (
    ENTITY_RELATIONS,
    MODIFIER_COLOR,
    MODIFIER_RELATION,
    Relation,
    attach_modifiers,
    detach_modifiers,
)
from chartstream.records.notes import Note, Span

_MAX_INLINE_CHOICES = 8  # An attribute with more values is a drop-down list.
_REGION_TYPES_FIELD = "modifier_types"


class _Value(msgspec.Struct):
    start: int | None = None
    end: int | None = None
    text: str | list[str] | None = None
    labels: list[str] = []
    choices: list[str] = []


class _Result(msgspec.Struct):
    """A region's labels, one attribute of the region that has the same `id`, or a relation."""

    id: str | int | None = None
    from_name: str = ""
    value: _Value = msgspec.field(default_factory=_Value)
    from_id: str | int | None = None
    to_id: str | int | None = None
    direction: str | None = None
    labels: list[str] | None = None


class _User(msgspec.Struct):
    id: int | str


class _Annotation(msgspec.Struct):
    result: list[_Result] = []
    completed_by: int | str | _User | None = None
    was_cancelled: bool = False
    ground_truth: bool = False
    parent_prediction: int | None = None
    lead_time: float | None = None
    updated_at: str | None = None

    @property
    def annotator(self) -> str:
        return str(self.completed_by.id if isinstance(self.completed_by, _User) else self.completed_by)

    @property
    def is_reviewed(self) -> bool:
        """False if skipped, or copied by "Create Annotations From Predictions" with no `lead_time`."""
        return not self.was_cancelled and (self.parent_prediction is None or bool(self.lead_time))


class _Task(msgspec.Struct):
    data: Fields = {}
    annotations: list[_Annotation] = []


def matches_format(file: AnnotationFile) -> bool:
    first = file.first_record or {}
    return "text" not in first and not first.keys().isdisjoint(("data", "annotations"))


def read(file: AnnotationFile) -> Iterator[AnnotatedDocument]:
    for location, fields in file.iter_records():
        task = convert_value(location, fields, _Task)
        text = _get_note_text(location, task)
        annotations = [
            each for each in task.annotations if each.is_reviewed and file.annotator in (None, each.annotator)
        ]
        region_types = list(filter(None, str(task.data.get(_REGION_TYPES_FIELD) or "").split(",")))
        spans = _select_spans(location, text, annotations, region_types)
        yield build_annotated_document(location, task.data | {"text": text}, spans)


def write(batch: ExportBatch, directory: Path) -> None:
    declared = {_REGION_TYPES_FIELD: ",".join(batch.region_types)} if batch.region_types else {}
    tasks = [
        {
            "data": {"text": note.text} | get_identity_fields(note) | declared,
            "predictions": [
                {"model_version": batch.model, "result": list(_iter_prediction_results(note, batch))}
            ],
        }
        for note in batch.notes
    ]
    write_json(directory / "tasks.json", tasks)
    write_xml(directory / "config.xml", _build_config_xml(batch), xml_declaration=False)


def _get_note_text(location: str, task: _Task) -> str:
    """Return `data["text"]`, or else the longest multi-word value, since field names vary by project."""
    if isinstance(text := task.data.get("text"), str) and text:
        return text
    if candidates := [value for value in task.data.values() if isinstance(value, str) and " " in value]:
        return max(candidates, key=len)
    raise AnnotationError(
        location, "the task has no note text in `data`. Export it from Label Studio as JSON"
    )


def _select_spans(
    location: str, text: str, annotations: list[_Annotation], region_types: list[str]
) -> tuple[Span, ...] | None:
    """Return the ground truth's spans, or else the annotators' latest, which must all be equal."""
    candidates = [each for each in annotations if each.ground_truth] or annotations
    latest = {each.annotator: each for each in sorted(candidates, key=lambda each: each.updated_at or "")}
    versions = [
        resolve_spans(text, _parse_entities(location, each, region_types)) for each in latest.values()
    ]
    if any(spans != versions[0] for spans in versions):
        raise AnnotationError(
            location,
            f"annotators {' and '.join(latest)} differ on this task. "
            f"Select one, as in FILE#{next(iter(latest))}, or merge two with `chartstream consensus`",
        )
    return versions[0] if versions else None


def _parse_entities(location: str, annotation: _Annotation, region_types: list[str]) -> list[RawAnnotation]:
    regions = list(_iter_regions(location, annotation))
    by_id = {region_id: region for region_id, region in regions if region_id is not None}
    relations = []
    for result in annotation.result:
        if result.from_id in by_id and result.to_id in by_id:
            source, target = by_id[result.from_id], by_id[result.to_id]
            if result.direction == "left":
                source, target = target, source
            relations += [Relation(name, source, target) for name in result.labels or [""]]
    return attach_modifiers((region for _, region in regions), relations, region_types)


def _iter_regions(location: str, annotation: _Annotation) -> Iterator[tuple[str | int | None, RawAnnotation]]:
    """Yield each region's id and annotation."""
    attributes: dict[str | int | None, dict[str, str]] = {}
    for result in annotation.result:
        text_values = result.value.text if isinstance(result.value.text, list) else []
        if result.id is not None and (values := result.value.choices or text_values):
            attributes.setdefault(result.id, {})[result.from_name] = "|".join(values)
    for result in annotation.result:
        value = result.value
        for label in value.labels:
            if value.start is None or value.end is None:
                raise AnnotationError(location, "a labelled region has no `start` and `end` offsets")
            quote = value.text if isinstance(value.text, str) else None
            yield (
                result.id,
                RawAnnotation(
                    location, label, [(value.start, value.end)], quote, attributes.get(result.id, {})
                ),
            )


def _iter_prediction_results(note: Note, batch: ExportBatch) -> Iterator[Fields]:
    regions, relations = detach_modifiers(note.entities or (), batch.region_types)
    for number, span in enumerate(regions, 1):
        region = {"id": f"span{number}", "to_name": "text"}
        extent = {"start": span.start, "end": span.end, "text": note.text[span.start : span.end]}
        yield {**region, "from_name": "label", "type": "labels", "value": {**extent, "labels": [span.label]}}
        for name, value in span.attributes.items():
            yield {**region, "from_name": name, "type": "choices", "value": {**extent, "choices": [value]}}
    for name, source, target in relations:
        endpoints = {"from_id": f"span{source + 1}", "to_id": f"span{target + 1}"}
        yield {**endpoints, "type": "relation", "direction": "right", "labels": [name]}


def _build_config_xml(batch: ExportBatch) -> Element:
    """Build the labeling config, with sticky controls that stay visible beside a long note."""
    view = Element("View", style="display: flex; align-items: start; gap: 1em")
    note = SubElement(view, "View", style="flex: 3")
    controls = SubElement(
        view, "View", style="flex: 2; position: sticky; top: 0; max-height: 80vh; overflow: auto"
    )
    SubElement(note, "Text", name="text", value="$text")
    labels = SubElement(controls, "Labels", name="label", toName="text")
    for name, color in assign_colors(batch).items():
        SubElement(labels, "Label", value=name, background=f"#{color.hex()}")
    for name in batch.region_types:
        SubElement(labels, "Label", value=name, background=MODIFIER_COLOR)
    if batch.region_types:
        relations = SubElement(view, "Relations")
        for name in (MODIFIER_RELATION, *ENTITY_RELATIONS):
            SubElement(relations, "Relation", value=name)
    details = SubElement(controls, "View", visibleWhen="region-selected")
    for name, values in batch.attributes.items():
        SubElement(details, "Header", value=name, size="6")
        layout = "select" if len(values) > _MAX_INLINE_CHOICES else "inline"
        choices = SubElement(details, "Choices", name=name, toName="text", perRegion="true", layout=layout)
        for value in values:
            SubElement(choices, "Choice", value=value)
    return view
