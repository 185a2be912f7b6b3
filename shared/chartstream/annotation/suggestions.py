"""Export notes to an annotation tool, pre-annotated with the model's entities."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from chartstream.annotation.formats.base import ExportBatch
from chartstream.annotation.formats.json_lines import to_modifier_spans
from chartstream.annotation.formats.registry import WRITERS
from chartstream.annotation.formats.relations import list_region_types
from chartstream.annotation.schema import Schema
from chartstream.core.errors import ChartstreamError
from chartstream.records.concept_counts import get_attributes
from chartstream.records.notes import Note, Span
from chartstream.records.results import Entity, Result


def require_empty_directory(directory: Path) -> None:
    """Raise `ChartstreamError` unless `directory` is absent or empty, to protect saved annotations."""
    if directory.exists() and (not directory.is_dir() or any(directory.iterdir())):
        raise ChartstreamError(
            f"{directory} is already in use and may contain annotations; specify a new or empty directory"
        )


def export_suggestions(
    notes: Sequence[Note], results: Sequence[Result], schema: Schema, tool: str, directory: Path
) -> None:
    """Write `notes` for `tool`, with the entities of `results` that `schema` allows as suggestions.

    A new `directory` is created with mode 0700, because it contains patient data.

    Raises:
        ChartstreamError: If `directory` exists and is not empty.
    """
    require_empty_directory(directory)
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    suggested = [
        replace(
            note,
            entities=tuple(
                _build_suggestion(each, schema) for each in result.entities if each.label in schema.classes
            ),
        )
        for note, result in zip(notes, results, strict=True)
    ]
    region_types = list_region_types(schema.classes) if schema.has_modifiers else ()
    batch = ExportBatch(suggested, schema.classes, schema.attributes, results[0].model, region_types)
    WRITERS[tool](batch, directory)


def _build_suggestion(entity: Entity, schema: Schema) -> Span:
    attributes = {
        name: value
        for name, value in get_attributes(entity).items()
        if value in schema.attributes.get(name, ())
    }
    return Span(
        entity.start,
        entity.end,
        entity.label,
        attributes,
        to_modifier_spans(entity) if schema.has_modifiers else None,
    )
