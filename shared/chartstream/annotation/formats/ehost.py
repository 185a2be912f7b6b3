"""Knowtator XML in an eHOST project: `corpus/` contains the texts and `saved/` the annotations."""

import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement

from chartstream.annotation.formats.base import (
    AnnotatedDocument,
    ExportBatch,
    assign_colors,
    write_text,
    write_xml,
)
from chartstream.annotation.formats.files import AnnotationError, AnnotationFile, convert_value
from chartstream.annotation.formats.offsets import OffsetConvention, RawAnnotation
from chartstream.annotation.formats.standoff import (
    UNREVIEWED,
    add_unreviewed_marker,
    assign_file_stems,
    build_standoff_document,
    read_index,
    write_index,
)
from chartstream.readers import html
from chartstream.records.notes import Note

SUFFIX = ".knowtator.xml"

_OFFSET_CONVENTION = OffsetConvention(utf16=True, crlf_as_one=True)
_INVALID_XML_CHARACTERS = re.compile(r"[\x00-\x1f\ufffe\uffff]+")
_FRAGMENT_SEPARATOR = " ... "


def matches_format(file: AnnotationFile) -> bool:
    return file.path.name.lower().endswith(SUFFIX)


def read(file: AnnotationFile) -> Iterator[AnnotatedDocument]:
    root = html.parse_xml("\n".join(line for _, line in file.iter_lines()))
    if root.tag != "annotations":
        raise AnnotationError(file.path, "invalid Knowtator XML: the root element must be <annotations>")
    name, project = file.path.name[: -len(SUFFIX)], file.path.absolute().parent.parent
    sibling_path = file.path.with_name(name)
    text_path = sibling_path if sibling_path.is_file() else project / "corpus" / name
    yield build_standoff_document(
        file.path,
        text_path,
        list(_iter_raw_annotations(file.path, root)),
        _OFFSET_CONVENTION,
        read_index(project),
    )


def write(batch: ExportBatch, directory: Path) -> None:
    notes = assign_file_stems(batch.notes)
    for stem, note in notes.items():
        write_text(directory / "corpus" / f"{stem}.txt", note.text)
        write_xml(
            directory / "saved" / f"{stem}.txt{SUFFIX}", _build_annotations_xml(stem, note, batch.model)
        )
    write_xml(directory / "config" / "projectschema.xml", _build_config_xml(batch))
    write_index(directory, notes, {})


def _iter_raw_annotations(path: Path, root: html.Element) -> Iterator[RawAnnotation]:
    """Yield span annotations, ignoring document-level ones (no span) and relations (complex slots)."""
    classes = {each.get("id"): each for each in root.iterchildren("classMention")}
    slots = {
        each.get("id"): each
        for kind in ("string", "boolean", "integer", "float")
        for each in root.iterchildren(f"{kind}SlotMention")
    }
    for annotation in root.iterchildren("annotation"):
        location = f"{path}:{annotation.sourceline}"
        offsets = [(span.get("start"), span.get("end")) for span in annotation.iterchildren("span")]
        if not offsets:
            continue
        mention = classes.get(_get_child_id(annotation, "mention"))
        if mention is None or not (label := _get_child_id(mention, "mentionClass")):
            raise AnnotationError(location, "the annotation has no <mentionClass>")
        attributes = {}
        for reference in mention.iterchildren("hasSlotMention"):
            if (slot := slots.get(reference.get("id"))) is not None:
                values = [value for each in slot.iterchildren("*") if (value := each.get("value"))]
                if values:
                    attributes[_get_child_id(slot, "mentionSlot")] = "|".join(values)
        quote = annotation.findtext("spannedText")
        if quote and len(offsets) > 1:
            quote = quote.replace(_FRAGMENT_SEPARATOR, "")
        yield RawAnnotation(
            location, label, convert_value(location, offsets, list[tuple[int, int]]), quote, attributes
        )


def _get_child_id(parent: html.Element, tag: str) -> str:
    child = parent.find(tag)
    return "" if child is None else child.get("id", "")


def _build_annotations_xml(stem: str, note: Note, model: str) -> Element:
    root = Element("annotations", textSource=f"{stem}.txt")
    offsets = _OFFSET_CONVENTION.compute_offsets(note.text)
    for number, span in enumerate(add_unreviewed_marker(note), 1):
        mention_id, quote = (
            f"{stem}_{number}",
            _INVALID_XML_CHARACTERS.sub(" ", note.text[span.start : span.end]),
        )
        annotation = SubElement(root, "annotation")
        SubElement(annotation, "mention", id=mention_id)
        SubElement(annotation, "annotator", id="chartstream").text = model
        SubElement(annotation, "span", start=str(offsets[span.start]), end=str(offsets[span.end]))
        SubElement(annotation, "spannedText").text = quote
        mention = Element("classMention", id=mention_id)
        for name, value in span.attributes.items():
            slot = SubElement(root, "stringSlotMention", id=f"{mention_id}_{name}")
            SubElement(slot, "mentionSlot", id=name)
            SubElement(slot, "stringSlotMentionValue", value=value)
            SubElement(mention, "hasSlotMention", slot.attrib)
        SubElement(mention, "mentionClass", id=span.label).text = quote
        root.append(mention)
    return root


def _build_config_xml(batch: ExportBatch) -> Element:
    root = Element("eHOST_Project_Configure", Version="1.0")
    attributes = SubElement(root, "attributeDefs")
    for name, values in batch.attributes.items():
        options = (("attributeDefOptionDef", value) for value in values)
        _add_element(attributes, "attributeDef", ("Name", name), ("isCode", "false"), *options)
    SubElement(root, "Relationship_Rules")
    classes = SubElement(root, "classDefs")
    for name, color in (assign_colors(batch) | {UNREVIEWED: b"\xff\x66\x66"}).items():
        channels = zip(("RGB_R", "RGB_G", "RGB_B"), map(str, color), strict=True)
        inherits = ("InHerit_Public_Attributes", "true")
        _add_element(classes, "classDef", ("Name", name), *channels, inherits, ("Source", "eHOST"))
    return root


def _add_element(parent: Element, tag: str, *children: tuple[str, str]) -> None:
    element = SubElement(parent, tag)
    for child, text in children:
        SubElement(element, child).text = text
