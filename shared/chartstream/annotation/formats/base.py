"""Types and helpers shared by the annotation readers and writers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from typing import Literal
from xml.etree.ElementTree import Element, ElementTree, indent

import msgspec
from msgspec.structs import replace

from chartstream.annotation.formats.files import AnnotationError, Fields
from chartstream.readers.fields import parse_note_fields
from chartstream.records.notes import Note, ParseFailure, Span
from chartstream.records.revisions import IngestMetadata

FORMAT_VERSION = 1
_VERSION_FIELD = "annotation_format"
_INGEST_METADATA = IngestMetadata(0)


@dataclass(frozen=True)
class AnnotatedDocument:
    """A note and the author of its entities. `author` is None if the note is unreviewed."""

    note: Note
    author: Literal["annotator", "model"] | None


# Corpora contain occasional empty documents, which are skipped without an error.
_BLANK_DOCUMENT = AnnotatedDocument(Note(id="", text="", status="skipped"), "annotator")


@dataclass(frozen=True)
class ExportBatch:
    """Notes pre-annotated by `model`, and the classes and attributes that annotators can select.

    `region_types` are the modifier types that can label a region. None do if modifiers are not annotated.
    """

    notes: list[Note]
    classes: tuple[str, ...]
    attributes: Mapping[str, tuple[str, ...]]
    model: str
    region_types: tuple[str, ...] = ()


def build_annotated_document(
    location: Path | str, fields: Mapping[str, object], spans: Sequence[Span] | None
) -> AnnotatedDocument:
    """Build a document from note fields and spans. `spans` is None for an unreviewed note.

    Raises:
        AnnotationError: If the fields or the format version are invalid. It is reported at `location`.
    """
    if fields.get(_VERSION_FIELD, FORMAT_VERSION) != FORMAT_VERSION:
        raise AnnotationError(
            location, f"unsupported `{_VERSION_FIELD}`; this release reads only format {FORMAT_VERSION}"
        )
    if not spans and isinstance(text := fields.get("text"), str) and not text.strip():
        return _BLANK_DOCUMENT
    note = parse_note_fields({**fields, "entities": None}, _INGEST_METADATA)
    if isinstance(note, ParseFailure):
        raise AnnotationError(location, note.detail)
    if spans is None:
        return AnnotatedDocument(note, None)
    # Offsets refer to the stored text, so undo any RTF conversion by `parse_note_fields`.
    return AnnotatedDocument(replace(note, text=fields["text"], entities=tuple(spans)), "annotator")


def get_identity_fields(note: Note) -> Fields:
    """Return the fields that must survive a round trip through an annotation tool."""
    fields = {"id": note.id, "source": note.source, "doc_type": note.doc_type}
    return {name: value for name, value in fields.items() if value} | {_VERSION_FIELD: FORMAT_VERSION}


# The Okabe-Ito color-blind-safe palette, without the colors that are too dark as a text background.
_PALETTE = ("e69f00", "56b4e9", "009e73", "cc79a7", "f0e442", "d55e00")


def assign_colors(batch: ExportBatch) -> dict[str, bytes]:
    """Return the RGB bytes for each class."""
    return dict(zip(batch.classes, cycle(map(bytes.fromhex, _PALETTE))))


def write_text(path: Path, text: str) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text.encode())


def write_json(path: Path, value: object) -> None:
    path.write_bytes(msgspec.json.format(msgspec.json.encode(value), indent=1) + b"\n")


def write_xml(path: Path, root: Element, *, xml_declaration: bool = True) -> None:
    indent(root)
    path.parent.mkdir(exist_ok=True)
    ElementTree(root).write(path, encoding="UTF-8", xml_declaration=xml_declaration)
