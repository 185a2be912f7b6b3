"""Checks that need more than one record, across all the inputs of a command."""

import time
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from chartstream.readers.base import LocatedOutcome, ParseWarning
from chartstream.records.notes import Note

MIN_TRACKED_NOTES = 50_000

SHARED_ID = ParseWarning(
    "shared_id",
    "one note id has two patients. Both notes are kept: tell them apart by `patient_id`, or give each "
    "system its own source",
)


class _TrackedNote(NamedTuple):
    patient_hash: int | None
    ingest_revision: int | None


class RevisionTracker:
    """Compares each note with the recent notes that have its source and id, in bounded memory.

    In a file, the ingest time is later than every time in the records. A version that is ordered by ingest
    time would therefore supersede its own dated retraction, so that retraction's revision is raised.
    """

    def __init__(self) -> None:
        self._start_microseconds = time.time_ns() // 1000
        self._recent: dict[int, _TrackedNote] = {}
        self._previous: dict[int, _TrackedNote] = {}

    def track_outcomes(self, outcomes: Iterable[LocatedOutcome]) -> Iterator[LocatedOutcome]:
        for line, outcome in outcomes:
            if isinstance(outcome, Note):
                yield from ((line, item) for item in self._track_note(outcome))
            else:
                yield line, outcome

    def _track_note(self, note: Note) -> Iterator[Note | ParseWarning]:
        key = hash((note.source, note.id))
        known = self._recent.get(key) or self._previous.get(key) or _TrackedNote(None, None)
        patient_hash = hash(note.patient_id) if note.patient_id else None
        ingest_revision = known.ingest_revision
        if note.status == "retracted" and ingest_revision is not None:
            note = replace(note, revision=max(note.revision, ingest_revision + 1))
        elif note.status == "active" and note.revision >= self._start_microseconds:
            ingest_revision = note.revision
        if len(self._recent) >= MIN_TRACKED_NOTES:
            self._previous, self._recent = self._recent, {}
        self._recent[key] = _TrackedNote(patient_hash or known.patient_hash, ingest_revision)
        yield note
        if patient_hash and known.patient_hash not in (None, patient_hash):
            yield SHARED_ID
