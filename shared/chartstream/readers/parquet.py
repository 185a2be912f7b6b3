"""Streaming Parquet reader."""

import io
from collections.abc import Iterator
from itertools import chain

import pyarrow
import pyarrow.parquet

from chartstream.readers.base import ParseError, ReadOptions
from chartstream.readers.columns import check_columns, find_columns, merge_date_and_time
from chartstream.readers.decoding import BUFFER_BYTES
from chartstream.readers.fields import Record
from chartstream.readers.split_notes import find_part_columns, join_split_notes

_BATCH_SIZE = 64


def iter_parquet_records(file: io.BufferedReader, options: ReadOptions) -> Iterator[Record]:
    if not file.seekable():
        raise ParseError("unsupported_format", "Parquet requires a seekable file, not a pipe or gzip")
    try:
        table = pyarrow.parquet.ParquetFile(file, buffer_size=BUFFER_BYTES, pre_buffer=False)
        names = table.schema_arrow.names
        columns = find_columns(names, options)
        check_columns(columns, options)
        part_columns = find_part_columns(names, columns)
        column_by_field = {field: names[index] for field, index in (columns | part_columns).items()}
        records = _iter_rows(table, column_by_field, options.encoding)
        yield from join_split_notes(records) if part_columns else records
    except pyarrow.ArrowException, OSError, ValueError, OverflowError:
        raise ParseError("malformed", "the Parquet file is invalid") from None


def _iter_rows(
    table: pyarrow.parquet.ParquetFile, column_by_field: dict[str, str], encoding: str
) -> Iterator[Record]:
    batches = table.iter_batches(
        _BATCH_SIZE, columns=sorted(set(column_by_field.values())), use_threads=False
    )
    for row_number, row in enumerate(chain.from_iterable(map(_convert_batch, batches)), 1):
        fields = {field: _decode_cell(row[name], encoding) for field, name in column_by_field.items()}
        yield row_number, merge_date_and_time(fields)


def _convert_batch(batch: pyarrow.RecordBatch) -> list[dict[str, object]]:
    schema = pyarrow.schema(column.with_type(_to_microsecond_type(column.type)) for column in batch.schema)
    rows: list[dict[str, object]] = batch.cast(schema, safe=False).to_pylist()
    return rows


def _to_microsecond_type(data_type: pyarrow.DataType) -> pyarrow.DataType:
    """Convert a timestamp type to microseconds: `datetime` cannot represent the nanoseconds of pandas."""
    return pyarrow.timestamp("us", data_type.tz) if pyarrow.types.is_timestamp(data_type) else data_type


def _decode_cell(value: object, encoding: str) -> object:
    return value.decode(encoding, "surrogateescape") if isinstance(value, bytes) else value
