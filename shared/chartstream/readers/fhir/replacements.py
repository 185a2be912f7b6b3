"""Retraction of FHIR documents that are replaced or deleted by identifier rather than by resource id."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from chartstream.readers.base import ParseWarning
from chartstream.readers.parsed_note import MAX_NAME_CHARACTERS
from chartstream.records.notes import Note

MAX_INDEXED_IDENTIFIERS = 200_000

UNRESOLVED_TARGET = ParseWarning(
    "unresolved_retraction",
    "a FHIR replacement or DELETE does not name its target by resource id, and the target is not in the same "
    "file or message, so it may still be active. Reference it as `DocumentReference/id`",
)


class _Target(NamedTuple):
    note_id: str
    patient_id: str | None


class IdentifierIndex:
    """Matches retractions by identifier token to the documents of one input, in either order."""

    def __init__(self) -> None:
        self._targets: dict[str, dict[_Target, None]] = {}
        self._retractions: dict[str, Note] = {}
        self._unresolved_tokens: set[str] = set()

    @property
    def unresolved_count(self) -> int:
        return len(self._unresolved_tokens)

    def add_document(self, tokens: Iterable[str], note_id: str, patient_id: str | None) -> Iterator[Note]:
        """Index a document, and yield its retraction if one was added earlier."""
        if len(note_id) > MAX_NAME_CHARACTERS:
            return
        target = _Target(note_id, patient_id)
        for token in tokens:
            if token in self._retractions:
                yield from self._retract_target(token, target)
            elif len(self._targets) < MAX_INDEXED_IDENTIFIERS:
                self._targets.setdefault(token, {})[target] = None

    def add_retraction(self, retraction: Note) -> Iterator[Note]:
        """Yield a copy of `retraction`, whose id is a token, for each document that has that identifier."""
        token = retraction.id
        if token not in self._retractions:
            self._unresolved_tokens.add(token)
        self._retractions[token] = retraction
        for target in self._targets.pop(token, {}):
            yield from self._retract_target(token, target)
        # A document with no resource id has its token as its note id.
        if token in self._unresolved_tokens:
            yield retraction

    def _retract_target(self, token: str, target: _Target) -> Iterator[Note]:
        retraction = self._retractions[token]
        if None in (retraction.patient_id, target.patient_id) or retraction.patient_id == target.patient_id:
            self._unresolved_tokens.discard(token)
            yield replace(retraction, id=target.note_id, patient_id=target.patient_id)
