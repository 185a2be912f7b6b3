"""Helpers for brat and eHOST, which store each note's text and annotations in separate files.

Both tools edit suggestions in place and do not record whether a note was opened. Each note is therefore
exported with an `Unreviewed` marker on its first word, and counts as annotated once that is deleted.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Literal

import msgspec
from msgspec.structs import replace

from chartstream.annotation.formats.base import (
    AnnotatedDocument,
    build_annotated_document,
    get_identity_fields,
    write_json,
)
from chartstream.annotation.formats.files import (
    AnnotationError,
    AnnotationFile,
    Fields,
    convert_value,
    open_annotation_stream,
)
from chartstream.annotation.formats.offsets import (
    BYTE_ORDER_MARK,
    OffsetConvention,
    RawAnnotation,
    resolve_spans,
)
from chartstream.readers.decoding import read_whole
from chartstream.records.notes import ModifierSpan, Note, Span

UNREVIEWED = "Unreviewed"
INDEX_FILE = "chartstream.index"
_MAX_STEM_CHARACTERS = 80


class Index(msgspec.Struct):
    """Metadata that the tool's files cannot store: note fields by file stem, and unescaped names.

    `region_types` are those of the `ExportBatch`.
    """

    version: Literal[1]
    notes: dict[str, Fields] = {}
    names: dict[str, str] = {}
    region_types: tuple[str, ...] = ()


def assign_file_stems(notes: Sequence[Note]) -> dict[str, Note]:
    """Key notes by a file stem derived from the id, unique even on a case-insensitive file system."""
    stems: dict[str, Note] = {}
    used_stems: set[str] = set()
    for number, note in enumerate(notes, 1):
        stem = re.sub(r"[^A-Za-z0-9_-]", "_", note.id)[:_MAX_STEM_CHARACTERS]
        while stem.lower() in used_stems:
            stem = f"{stem}_{number}"
        stems[stem] = note
        used_stems.add(stem.lower())
    return stems


def write_index(
    directory: Path, notes: dict[str, Note], names: dict[str, str], region_types: tuple[str, ...] = ()
) -> None:
    write_json(
        directory / INDEX_FILE,
        Index(1, {stem: get_identity_fields(note) for stem, note in notes.items()}, names, region_types),
    )


def read_index(directory: Path) -> Index:
    path = directory / INDEX_FILE
    if not path.exists():
        return Index(1)
    stat = path.stat()
    return _read_index_cached(path.absolute(), stat.st_mtime_ns, stat.st_size)


@lru_cache(maxsize=4)
def _read_index_cached(path: Path, *_version: int) -> Index:
    """Read the index, which every note in a directory needs. `_version` invalidates the cache."""
    with open_annotation_stream(path) as stream:
        return convert_value(path, AnnotationFile(path, stream).first_record, Index)


def add_unreviewed_marker(note: Note) -> list[Span]:
    first_word = next(re.finditer(r"\S+", note.text))
    return [Span(*first_word.span(), UNREVIEWED), *(note.entities or ())]


def build_standoff_document(
    path: Path,
    text_path: Path,
    raw_annotations: list[RawAnnotation],
    default_convention: OffsetConvention,
    index: Index,
) -> AnnotatedDocument:
    if not text_path.is_file():
        raise AnnotationError(path, f"the text file {text_path} is missing")
    with open_annotation_stream(text_path) as stream:
        text = read_whole(stream).decode()
    # Strip a byte order mark from the note; the tool's offsets may include it.
    bom_length = int(text.startswith(BYTE_ORDER_MARK))
    fields = {"id": text_path.stem, **index.notes.get(text_path.stem, {}), "text": text[bom_length:]}
    if any(raw_annotation.label == UNREVIEWED for raw_annotation in raw_annotations):
        return build_annotated_document(text_path, fields, None)

    def shift_span[Item: (Span, ModifierSpan)](span: Item) -> Item:
        return replace(span, start=max(span.start - bom_length, 0), end=span.end - bom_length)

    spans = [
        replace(shift_span(span), modifiers=span.modifiers and tuple(map(shift_span, span.modifiers)))
        for span in resolve_spans(text, raw_annotations, default_convention)
    ]
    return build_annotated_document(text_path, fields, spans)
