"""Deduplication of notes or results to each note's standing revision."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing

import msgspec

from chartstream.records.notes import Note, build_note_key
from chartstream.records.results import Result

# An empty `patient` or `authority` is unknown, and matches any value.
_SCHEMA = """
    CREATE TABLE records (
        key BLOB, patient TEXT, authority TEXT, revision INTEGER, sequence INTEGER,
        set_key BLOB, set_number INTEGER, record BLOB, UNIQUE (key, patient, authority)
    );
    CREATE INDEX sets ON records (set_key, patient, authority, set_number) WHERE set_key IS NOT NULL;
"""
_UPSERT = """
    INSERT INTO records VALUES (?, ?, ?, ?, ?, ?, ?, ?)
    ON CONFLICT (key, patient, authority) DO UPDATE
    SET (revision, sequence, set_key, set_number, record) = (
        excluded.revision, excluded.sequence, excluded.set_key, excluded.set_number, excluded.record
    )
    WHERE excluded.revision >= revision
"""
_NEWER = """
    SELECT 1 FROM records AS other
    WHERE other.key = own.key AND (other.revision, other.sequence) > (own.revision, own.sequence)
"""
# Each case is a separate index lookup, so the time stays linear if many patients share one id.
_STANDING = f"""
    FROM records AS own
    WHERE NOT EXISTS (
        {_NEWER} AND other.patient IN ('', own.patient) AND other.authority IN ('', own.authority)
    )
    AND (own.authority != '' OR NOT EXISTS ({_NEWER} AND other.patient = own.patient))
    AND (own.patient != '' OR NOT EXISTS ({_NEWER}))
    AND NOT EXISTS (
        SELECT 1 FROM records AS other
        WHERE other.set_key = own.set_key AND other.patient = own.patient
        AND other.authority = own.authority AND other.set_number > own.set_number
    )
"""


class LatestRevisions[Record: (Note, Result)]:
    """Stores the highest revision per source, id and patient, in first-insertion order.

    On a tie, the later record is kept. Of the notes in one `version_set`, only the highest version is kept.
    """

    def __init__(self, record_type: type[Record]) -> None:
        self._decoder: msgspec.json.Decoder[Record] = msgspec.json.Decoder(record_type)
        # An empty filename creates a private database that spills to an unlinked file, which bounds memory.
        self._database = sqlite3.connect("")
        self._database.executescript(_SCHEMA)
        self._added_count = 0

    @property
    def superseded_count(self) -> int:
        """The number of added records that another one superseded."""
        standing_count: int = self._database.execute(f"SELECT count(*) {_STANDING}").fetchone()[0]
        return self._added_count - standing_count

    def add_records(self, records: Iterable[Record]) -> None:
        for record in records:
            self._added_count += 1
            version_set = record.version_set
            row = (
                build_note_key(record.source, record.id),
                record.patient_id or "",
                record.patient_authority or "",
                record.revision,
                self._added_count,
                version_set and build_note_key(record.source, version_set.id),
                version_set and version_set.number,
                msgspec.json.encode(record),
            )
            self._database.execute(_UPSERT, row)

    def __iter__(self) -> Iterator[Record]:
        for (record,) in self._database.execute(f"SELECT record {_STANDING} ORDER BY rowid"):
            yield self._decoder.decode(record)

    def close(self) -> None:
        self._database.close()


class LatestResults(LatestRevisions[Result]):
    """The standing revision of each result."""

    def __init__(self) -> None:
        super().__init__(Result)

    def add_results(self, results: Iterable[Result]) -> None:
        self.add_records(results)


def iter_standing_notes(notes: Iterable[Note]) -> Iterator[Note]:
    """Consume `notes`, then yield each note's standing revision unless it is a retraction."""
    with closing(LatestRevisions(Note)) as latest:
        latest.add_records(notes)
        yield from (note for note in latest if note.status == "active")
