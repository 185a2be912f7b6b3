"""Splits a stream of notes into batches that are bounded in note count and in characters."""

from collections.abc import Iterable, Iterator

from chartstream.records.notes import Note

MAX_BATCH_NOTES = 64
_MAX_BATCH_CHARACTERS = 250_000


def iter_batches(notes: Iterable[Note], size: int = MAX_BATCH_NOTES) -> Iterator[list[Note]]:
    batch: list[Note] = []
    character_count = 0
    for note in notes:
        batch.append(note)
        character_count += len(note.text)
        if len(batch) == size or character_count >= _MAX_BATCH_CHARACTERS:
            yield batch
            batch, character_count = [], 0
    if batch:
        yield batch
