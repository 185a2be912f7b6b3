"""The envelope that carries an already parsed note through `notes.raw` unchanged."""

import msgspec

from chartstream.readers.base import ParseError
from chartstream.readers.parsed_note import validate_note
from chartstream.records.notes import Note

ENVELOPE_KEY = "chartstream.note"


def encode_note_envelope(note: Note) -> bytes:
    """Encode `note` as a payload that `read_payload` returns unchanged, regardless of ingest metadata."""
    return msgspec.json.encode({ENVELOPE_KEY: note})


def decode_note_envelope(content: object) -> Note:
    try:
        note = msgspec.convert(content, Note)
    except msgspec.ValidationError:
        raise ParseError("malformed", f"`{ENVELOPE_KEY}` does not match this version's note schema") from None
    ranges = [(span.start, span.end) for span in note.entities or ()]
    ranges += [(section.start, section.end) for section in note.sections or ()]
    if not all(0 <= start <= end <= len(note.text) for start, end in ranges):
        raise ParseError("bad_field", "an offset in `entities` or `sections` is outside `text`")
    if note.revision.bit_length() >= 64 or (note.version_set and note.version_set.number.bit_length() >= 64):
        raise ParseError("bad_field", "`revision` and `version_set.number` must be signed 64-bit integers")
    return validate_note(note)
