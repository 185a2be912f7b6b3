"""Results as Arrow tables, and the Parquet writer."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from itertools import batched
from typing import BinaryIO

import pyarrow
import pyarrow.parquet

from chartstream.records.results import Result
from chartstream.writers.columns import (
    COLUMN_TYPES,
    ENTITY_COLUMNS,
    NOTE_COLUMNS,
    build_cells,
    iter_entity_rows,
)

_ROW_GROUP_SIZE = 20_000
_ARROW_TYPES = {
    str: pyarrow.string(),
    int: pyarrow.int64(),
    float: pyarrow.float64(),
    bool: pyarrow.bool_(),
    datetime: pyarrow.timestamp("us", tz="UTC"),
}

ENTITY_SCHEMA = pyarrow.schema((name, _ARROW_TYPES[cell_type]) for name, cell_type in COLUMN_TYPES.items())
"""One row per entity."""

NOTE_SCHEMA = pyarrow.schema(
    [
        *(ENTITY_SCHEMA.field(column.name) for column in NOTE_COLUMNS),
        ("status", pyarrow.string()),
        (
            "entities",
            pyarrow.list_(pyarrow.struct([ENTITY_SCHEMA.field(each.name) for each in ENTITY_COLUMNS])),
        ),
        ENTITY_SCHEMA.field("note_text"),
    ]
)
"""One row per note, with its entities in a list of structs."""


def build_entity_table(results: Iterable[Result]) -> pyarrow.Table:
    return _build_table(iter_entity_rows(results), ENTITY_SCHEMA)


def build_note_table(results: Iterable[Result]) -> pyarrow.Table:
    rows = (
        {
            **build_cells(NOTE_COLUMNS, result),
            "status": result.status,
            "entities": [build_cells(ENTITY_COLUMNS, entity) for entity in result.entities],
            "note_text": result.text,
        }
        for result in results
    )
    return _build_table(rows, NOTE_SCHEMA)


def write_parquet(results: Iterable[Result], file: BinaryIO) -> None:
    with pyarrow.parquet.ParquetWriter(file, ENTITY_SCHEMA, compression="zstd") as writer:
        for rows in batched(iter_entity_rows(results), _ROW_GROUP_SIZE, strict=False):
            writer.write_table(_build_table(rows, ENTITY_SCHEMA))


def _build_table(rows: Iterable[Mapping[str, object]], schema: pyarrow.Schema) -> pyarrow.Table:
    """Convert in chunks, so that only one chunk's rows exist as Python objects at a time."""
    chunks = batched(rows, _ROW_GROUP_SIZE // 10, strict=False)
    return pyarrow.Table.from_batches(
        [pyarrow.RecordBatch.from_pylist(list(chunk), schema) for chunk in chunks], schema
    )
