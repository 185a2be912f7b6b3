"""The NOTE_NLP table of the OMOP Common Data Model 5.4, as CSV."""

import re
import warnings
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import count
from typing import BinaryIO, get_args

from chartstream.core.errors import ChartstreamWarning
from chartstream.records.results import Entity, ModifierType, Result
from chartstream.writers.columns import Cell, find_quantity, join_codes, join_modifiers
from chartstream.writers.csv import write_table

COLUMNS = (
    "note_nlp_id",
    "note_id",
    "section_concept_id",
    "snippet",
    "offset",
    "lexical_variant",
    "note_nlp_concept_id",
    "note_nlp_source_concept_id",
    "nlp_system",
    "nlp_date",
    "nlp_datetime",
    "term_exists",
    "term_temporal",
    "term_modifiers",
)

_NO_MATCHING_CONCEPT = 0
_EXISTS = {True: "Y", False: "N", None: None}
_TEMPORAL = {"recent": "present", "historic": "past", None: None}
_INTEGER = re.compile(r"0|[1-9][0-9]{0,18}")
_SNIPPET_MARGIN = 60
# Column widths minus one, to allow for the apostrophe that escapes a formula.
_MAX_SHORT_CHARACTERS, _MAX_LONG_CHARACTERS = 249, 1999


def write_omop(results: Iterable[Result], file: BinaryIO, id_bits: int = 32) -> None:
    """Write one row per entity. `id_bits` is the width of the database's signed `note_id` column."""
    write_table(COLUMNS, _iter_rows(results, datetime.now(UTC), id_bits), file)


def _iter_rows(results: Iterable[Result], now: datetime, id_bits: int) -> Iterator[tuple[Cell, ...]]:
    nlp_date, nlp_datetime = f"{now:%Y-%m-%d}", f"{now:%Y-%m-%d %H:%M:%S}"
    row_numbers, surrogate_count = count(1), 0
    for result in results:
        fits = bool(_INTEGER.fullmatch(result.id)) and int(result.id) < 2 ** (id_bits - 1)
        surrogate_count += not fits
        # Negative, so that a surrogate can never join to another patient's row of NOTE.
        note_id = int(result.id) if fits else -surrogate_count
        note_fields = {"source": result.source, "note_source_value": None if fits else result.id}
        for entity in result.entities:
            mapped = next((concept for concept in entity.concepts or () if concept.concept_id), None)
            yield (
                next(row_numbers),
                note_id,
                _NO_MATCHING_CONCEPT,
                _extract_snippet(result.text or "", entity)[:_MAX_SHORT_CHARACTERS],
                entity.start,
                entity.text[:_MAX_SHORT_CHARACTERS],
                (mapped and mapped.standard_concept_id) or _NO_MATCHING_CONCEPT,
                mapped.concept_id if mapped else _NO_MATCHING_CONCEPT,
                f"Chartstream {result.model}",
                nlp_date,
                nlp_datetime,
                _EXISTS[entity.affirmed],
                _TEMPORAL[entity.temporality],
                _format_modifiers(entity, note_fields)[:_MAX_LONG_CHARACTERS],
            )
    if surrogate_count:
        warnings.warn(
            f"NOTE_NLP.note_id is a {id_bits}-bit integer, and {surrogate_count:,} note id(s) are not. "
            "They were numbered from -1, with the original id as note_source_value in term_modifiers.",
            ChartstreamWarning,
            stacklevel=1,
        )


def _extract_snippet(text: str, entity: Entity) -> str:
    return " ".join(text[max(entity.start - _SNIPPET_MARGIN, 0) : entity.end + _SNIPPET_MARGIN].split())


def _format_modifiers(entity: Entity, note_fields: dict[str, str | None]) -> str:
    fields = {
        "label": entity.label,
        "negation": entity.negation,
        "experiencer": entity.experiencer,
        "acuity": entity.acuity,
        "section": entity.section,
        **note_fields,
        "codes": join_codes(entity),
        "status": entity.status,
        "allergen": "true" if entity.allergen else None,
    }
    for modifier_type in get_args(ModifierType) if entity.modifiers else ():
        fields[modifier_type] = join_modifiers(entity, modifier_type)
        if quantity := find_quantity(entity, modifier_type):
            fields |= {
                f"{modifier_type}_number": str(quantity.number),
                f"{modifier_type}_unit": quantity.unit,
            }
    # Replace delimiters, because the values are untrusted and could inject a modifier.
    return ";".join(
        f"{name}={value.replace(';', ',').replace('=', ':')}" for name, value in fields.items() if value
    )
