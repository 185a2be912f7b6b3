"""Converts the Python API's inputs to notes."""

import warnings
from collections.abc import Iterable, Iterator, Mapping

from chartstream.core.errors import ChartstreamError, ChartstreamWarning
from chartstream.readers.base import ReadOptions
from chartstream.readers.fields import parse_note_fields
from chartstream.records.notes import Note, ParseFailure
from chartstream.records.revisions import MonotonicClock

type NoteLike = Note | Mapping[str, object] | str

_MAX_WARNINGS = 20


def parse_notes(items: Iterable[NoteLike], options: ReadOptions, *, is_strict: bool) -> Iterator[Note]:
    """Lazily convert each item to one note.

    An invalid item raises `ChartstreamError` if `is_strict`. Otherwise it gives a `ChartstreamWarning` and a
    skipped note, so that results stay aligned with `items`.
    """
    if isinstance(items, Note | Mapping | str | bytes):
        raise ChartstreamError("expected an iterable of notes, got a single note: pass [note]")
    # Iterating over a table yields its columns or their names.
    if hasattr(items, "columns"):
        raise ChartstreamError("expected an iterable of notes, got a table: call process_frame(table)")
    return _iter_notes(items, options, is_strict)


def _iter_notes(items: Iterable[object], options: ReadOptions, is_strict: bool) -> Iterator[Note]:
    clock, failure_count = MonotonicClock(), 0
    for index, item in enumerate(items):
        fields = item if isinstance(item, Mapping) else {"text": item}
        note = item if isinstance(item, Note) else parse_note_fields(fields, clock.create_metadata(), options)
        if isinstance(note, ParseFailure):
            message = f"the note at index {index}: {note.detail}"
            if is_strict:
                raise ChartstreamError(f"{message}. To skip invalid notes, call pipe(notes)")
            failure_count += 1
            if failure_count <= _MAX_WARNINGS:
                warnings.warn(f"skipped {message}", ChartstreamWarning, stacklevel=1)
            note_id = fields.get("id")
            note = Note(
                id=str(note_id if isinstance(note_id, str | int) else index), text="", status="skipped"
            )
        yield note
    if failure_count > _MAX_WARNINGS:
        warnings.warn(f"skipped {failure_count:,} invalid notes in all", ChartstreamWarning, stacklevel=1)
