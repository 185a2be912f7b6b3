"""Read notes with a label field that is kept outside `Note`, so that it cannot leak into features."""

import io
from collections.abc import Iterable
from pathlib import Path

from chartstream.core.errors import ChartstreamError
from chartstream.readers.decoding import detect_encoding, open_decompressed
from chartstream.readers.fields import parse_note_fields
from chartstream.readers.json import iter_json_values
from chartstream.records.notes import Note, ParseFailure
from chartstream.records.revisions import MonotonicClock


def read_subjects(paths: Iterable[Path], field: str) -> tuple[list[Note], list[str]]:
    """Return the active notes that have `field`, and its value in each.

    Raises:
        ChartstreamError: If a record is invalid, or no note has `field`.
    """
    notes, subjects, clock = [], [], MonotonicClock()
    for path in paths:
        with path.open("rb") as file:
            content = open_decompressed(file)
            text = io.TextIOWrapper(content, detect_encoding(content.peek(4), "utf-8"), "surrogateescape")
            for line_number, value in iter_json_values(text):
                if isinstance(value, ParseFailure):
                    raise ChartstreamError(f"{path}:{line_number}: {value.detail}")
                if isinstance(value, dict) and value.get(field) not in (None, ""):
                    note = parse_note_fields(value, clock.create_metadata(None))
                    if isinstance(note, ParseFailure):
                        raise ChartstreamError(f"{path}:{line_number}: {note.detail}")
                    if note.status == "active":
                        notes.append(note)
                        subjects.append(str(value[field]))
    if not notes:
        raise ChartstreamError(f"no note has the field {field!r}")
    return notes, subjects
