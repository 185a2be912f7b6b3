"""A bounded, uniform sample of the active notes."""

import hashlib
import heapq
from collections.abc import Iterable

from chartstream.records.notes import Note


def sample_active_notes(notes: Iterable[Note], max_size: int, seed: int) -> list[Note]:
    """Return the newest revisions of up to `max_size` notes, excluding retracted ones.

    This is a bottom-k sample by key hash, so all revisions of a note are kept or dropped together.
    """
    notes_by_hash: dict[bytes, Note] = {}
    for note in notes:
        key_hash = hashlib.blake2b(b"%d" % seed + note.key, digest_size=8).digest()
        if key_hash not in notes_by_hash or note.revision >= notes_by_hash[key_hash].revision:
            notes_by_hash[key_hash] = note
        if len(notes_by_hash) > 2 * max_size:
            notes_by_hash = {
                key_hash: notes_by_hash[key_hash] for key_hash in heapq.nsmallest(max_size, notes_by_hash)
            }
    return [
        notes_by_hash[key_hash]
        for key_hash in heapq.nsmallest(max_size, notes_by_hash)
        if notes_by_hash[key_hash].status == "active"
    ]
