"""Limits on the total work for one message or file record, however many attachments it has."""

import ctypes
import gc
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from enum import Enum

from chartstream.readers.base import ParseError
from chartstream.records.notes import MAX_MESSAGE_BYTES


class Resource(Enum):
    """Values are (the limit per message, its unit)."""

    INFLATED_BYTES = (4 * MAX_MESSAGE_BYTES, "decompressed bytes")
    MARKUP_TOKENS = (3_000_000, "tags, attributes, RTF tokens and MIME lines")
    PARSER_SECONDS = (60, "seconds of PDF, Word and Excel parsing")


type Usage = dict[Resource, float]

# A context variable, because attachments are extracted by callbacks several readers below the message.
_usage: ContextVar[Usage | None] = ContextVar("usage", default=None)


_message_lock = threading.RLock()
# Parsing times above which the cost of releasing memory is negligible.
_MIN_SECONDS_TO_TRIM, _MIN_SECONDS_TO_COLLECT = 0.01, 0.1


@contextmanager
def limit_message_resources() -> Iterator[None]:
    """Give the `with` block a new budget, and run it while no other thread parses a message.

    Threads gain no speed under the GIL, but their peak memory would add up.
    """
    with _message_lock, record_usage({}):
        start_time = time.thread_time()
        try:
            yield
        finally:
            _release_memory(time.thread_time() - start_time)


def _release_memory(parse_seconds: float) -> None:
    # The traceback of a caught error is a reference cycle that holds the message's buffers.
    if parse_seconds > _MIN_SECONDS_TO_COLLECT:
        gc.collect()
    # glibc keeps freed memory in the arena of each thread that has parsed a large message.
    if parse_seconds > _MIN_SECONDS_TO_TRIM and (
        malloc_trim := getattr(ctypes.CDLL(None), "malloc_trim", None)
    ):
        malloc_trim(0)


def charge_budget(resource: Resource, amount: float) -> None:
    """Add `amount` to the usage that is being recorded, and raise `ParseError` past the limit."""
    if (usage := _usage.get()) is None:
        return
    usage[resource] = usage.get(resource, 0) + amount
    limit, unit = resource.value
    if usage[resource] > limit:
        raise ParseError(
            "too_large", f"the message exceeds the total limit of {limit:,} {unit}. Split the message"
        )


@contextmanager
def record_usage(usage: Usage) -> Iterator[None]:
    """Record in `usage` what the `with` block charges. The block must not yield to a consumer."""
    token = _usage.set(usage)
    try:
        yield
    finally:
        _usage.reset(token)


def track_usage[T](items: Iterable[T], usage: Usage) -> Iterator[T]:
    """Yield `items`, recording in `usage` what producing them charges. Clear `usage` to reset the budget."""
    iterator = iter(items)
    while True:
        with record_usage(usage):
            try:
                item = next(iterator)
            except StopIteration:
                return
        yield item
