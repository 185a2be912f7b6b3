"""The table schema that CSV, Parquet and `process_frame` share. New columns go last."""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple, get_args

from chartstream.records.results import Entity, Modifier, ModifierType, Result

type Cell = str | int | float | bool | datetime | None

_CODE_SYSTEMS = ("ICD10CM", "RXNORM", "LOINC")


class Column[Source](NamedTuple):
    name: str
    cell_type: type
    get_cell: Callable[[Source], Cell]


def join_codes(entity: Entity, system: str | None = None) -> str | None:
    """Join the entity's codes in `system`, or in every system, with `|`."""
    return "|".join(each.code for each in entity.concepts or () if system in (None, each.system)) or None


def find_modifiers(entity: Entity, modifier_type: str) -> list[Modifier]:
    return [modifier for modifier in entity.modifiers or () if modifier.type == modifier_type]


def join_modifiers(entity: Entity, modifier_type: str) -> str | None:
    return "|".join(modifier.text for modifier in find_modifiers(entity, modifier_type)) or None


def find_quantity(entity: Entity, modifier_type: str) -> Modifier | None:
    """Return the entity's only modifier of this type, if it has a number. Several would be ambiguous."""
    modifiers = find_modifiers(entity, modifier_type)
    return modifiers[0] if len(modifiers) == 1 and modifiers[0].number is not None else None


def _get_quantity_field(entity: Entity, modifier_type: str, field: str) -> Cell:
    quantity = find_quantity(entity, modifier_type)
    return getattr(quantity, field) if quantity else None


def _build_field_columns(**cell_types: type) -> list[Column[Any]]:
    return [Column(name, cell_type, attrgetter(name)) for name, cell_type in cell_types.items()]


NOTE_COLUMNS: list[Column[Result]] = [
    *_build_field_columns(
        id=str, source=str, doc_type=str, patient_id=str, time=datetime, revision=int, model=str
    ),
    Column("cluster", int, lambda result: result.cluster.id if result.cluster else None),
    Column("coverage", float, lambda result: result.coverage.score if result.coverage else None),
    Column("covered", bool, lambda result: result.coverage.covered if result.coverage else None),
    Column("estimated_f1", float, lambda result: result.coverage.estimated_f1 if result.coverage else None),
    *_build_field_columns(patient_authority=str, document_status=str),
]
ENTITY_COLUMNS: list[Column[Entity]] = [
    *_build_field_columns(start=int, end=int, text=str, label=str, confidence=float, negation=str),
    *_build_field_columns(temporality=str, experiencer=str, acuity=str, affirmed=bool),
    Column("cue", str, lambda entity: entity.cue or None),
    Column("section", str, lambda entity: entity.section or None),
    Column("concepts", str, join_codes),
    *_build_field_columns(status=str, allergen=bool),
    *(Column(system.lower(), str, partial(join_codes, system=system)) for system in _CODE_SYSTEMS),
    Column("drug_class", str, lambda entity: "|".join(entity.drug_classes or ()) or None),
    *(Column(name, str, partial(join_modifiers, modifier_type=name)) for name in get_args(ModifierType)),
    *(
        Column(f"{name}_{field}", cell_type, partial(_get_quantity_field, modifier_type=name, field=field))
        for name in ("dose", "value")
        for field, cell_type in (("number", float), ("unit", str))
    ),
]

# Loaders that read CSV by position rely on these coming first, in this order.
_LEADING_NAMES = (
    "id source doc_type patient_id time revision model cluster coverage start end text label confidence "
    "negation temporality experiencer acuity affirmed cue section concepts note_text"
)
_CELL_TYPES = {name: cell_type for name, cell_type, _ in (*NOTE_COLUMNS, *ENTITY_COLUMNS)} | {
    "note_text": str
}
COLUMN_TYPES = {name: _CELL_TYPES[name] for name in (*_LEADING_NAMES.split(), *_CELL_TYPES)}
"""The columns of a table with one row per entity, in order."""


def build_cells[Source](columns: Iterable[Column[Source]], source: Source) -> dict[str, Cell]:
    return {name: get_cell(source) for name, _, get_cell in columns}


def iter_entity_rows(results: Iterable[Result]) -> Iterator[dict[str, Cell]]:
    """Yield one row per entity, with the keys of `COLUMN_TYPES` in order."""
    for result in results:
        note_cells = dict.fromkeys(COLUMN_TYPES) | build_cells(NOTE_COLUMNS, result)
        for index, entity in enumerate(result.entities):
            row = note_cells | build_cells(ENTITY_COLUMNS, entity)
            if index == 0:  # Repeating the text would make the output quadratic in note length.
                row["note_text"] = result.text
            yield row
