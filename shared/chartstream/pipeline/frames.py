"""Reads notes from a pandas, Polars or Arrow table, and returns results in the same type of table."""

from collections.abc import Iterable, Iterator
from copy import replace
from typing import Any, Literal

import narwhals
import pyarrow

from chartstream.core.errors import ChartstreamError
from chartstream.readers.base import DEFAULT_OPTIONS
from chartstream.readers.columns import find_columns, merge_date_and_time
from chartstream.records.results import Result
from chartstream.writers.arrow import build_entity_table, build_note_table

_CHUNK_ROW_COUNT = 1024
_TABLE_BUILDERS = {"entities": build_entity_table, "notes": build_note_table}


def iter_note_fields(
    frame: Any, text_column: str | None, id_column: str | None
) -> Iterator[dict[str, object]]:
    """Yield each row's note fields. Without an id column, a note's id is its row index."""
    table = _wrap_frame(frame)
    options = replace(DEFAULT_OPTIONS, text_column=text_column, id_column=id_column)
    indexes = find_columns(list(map(str, table.columns)), options)
    for field, is_required in (("text", True), ("id", id_column is not None)):
        if is_required and field not in indexes:
            raise ChartstreamError(f"cannot identify the {field} column: pass its name as `{field}_column`")
    for start in range(0, len(table), _CHUNK_ROW_COUNT):
        chunk = table[start : start + _CHUNK_ROW_COUNT]
        columns = [_convert_series(chunk[:, index]) for index in indexes.values()]
        for row_index, cells in enumerate(zip(*columns, strict=True), start):
            yield merge_date_and_time({"id": str(row_index)} | dict(zip(indexes, cells, strict=True)))


def build_frame(results: Iterable[Result], rows: Literal["entities", "notes"], like: Any) -> Any:
    """Tabulate `results` in the same type of table as `like`."""
    if rows not in _TABLE_BUILDERS:
        raise ChartstreamError(f"`rows` must be 'entities' or 'notes', got {rows!r}")
    table = _TABLE_BUILDERS[rows](results)
    if isinstance(like, pyarrow.RecordBatch):
        return pyarrow.record_batch([column.combine_chunks() for column in table.columns], table.schema)
    return narwhals.from_arrow(table, backend=_wrap_frame(like).implementation).to_native()


def _wrap_frame(frame: Any) -> narwhals.DataFrame[Any]:
    native = pyarrow.table(frame) if isinstance(frame, pyarrow.RecordBatch) else frame
    wrapped = narwhals.from_native(native, eager_only=True, pass_through=True)
    if not isinstance(wrapped, narwhals.DataFrame):
        raise ChartstreamError(f"expected a pandas, Polars or Arrow table, got {type(frame).__name__}")
    return wrapped


def _convert_series(series: narwhals.Series[Any]) -> list[object]:
    """Convert to Python values, with None for every kind of missing value, such as NaN, NA and NaT."""
    return [
        None if is_null else cell for cell, is_null in zip(series.to_list(), series.is_null(), strict=True)
    ]
