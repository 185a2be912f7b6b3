"""Inference of a file's date order: 13/02/2024 in one record disambiguates 01/02/2024 in another."""

import json
import tempfile
from collections.abc import Iterable, Iterator
from itertools import chain

from chartstream.readers.base import DateOrder
from chartstream.readers.dates import get_possible_orders
from chartstream.readers.fields import TIME_FIELDS, Record
from chartstream.records.notes import ParseFailure


def infer_date_order(
    records: Iterable[Record], explicit_order: DateOrder | None
) -> Iterator[tuple[Record, DateOrder | None]]:
    """Yield each record, in input order, with `explicit_order`, the inferred date order, or None."""
    observed_orders: set[DateOrder] = set()
    records = iter(records)
    for record in records:
        needs_lookahead = (
            explicit_order is None and _collect_orders(record, observed_orders) and not observed_orders
        )
        for buffered_record in (
            _read_ahead(chain([record], records), observed_orders) if needs_lookahead else [record]
        ):
            yield (
                buffered_record,
                explicit_order or (next(iter(observed_orders)) if len(observed_orders) == 1 else None),
            )


def _collect_orders(record: Record, observed_orders: set[DateOrder]) -> bool:
    """Add the record's unambiguous date orders to `observed_orders`; return whether any date is ambiguous."""
    _, fields = record
    values = [] if isinstance(fields, ParseFailure) else map(fields.get, TIME_FIELDS)
    possible_orders = [get_possible_orders(value) for value in values if isinstance(value, str)]
    observed_orders.update(orders[0] for orders in possible_orders if len(orders) == 1)
    return any(len(orders) > 1 for orders in possible_orders)


def _read_ahead(records: Iterator[Record], observed_orders: set[DateOrder]) -> Iterator[Record]:
    """Read ahead to the first record with an unambiguous date order, spooling to disk to bound memory."""
    with tempfile.SpooledTemporaryFile(max_size=1 << 24, mode="w+") as spool:
        for record in records:
            line, content = record
            serialized = [content.reason, content.detail] if isinstance(content, ParseFailure) else content
            spool.write(json.dumps([line, serialized], default=str) + "\n")
            _collect_orders(record, observed_orders)
            if observed_orders:
                break
        spool.seek(0)
        for line, serialized in map(json.loads, spool):
            yield (
                line,
                ParseFailure(serialized[0], serialized[1]) if isinstance(serialized, list) else serialized,
            )
