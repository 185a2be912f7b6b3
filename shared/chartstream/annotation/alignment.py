"""Pair the notes of two annotated sets."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from chartstream.core.errors import ChartstreamError
from chartstream.records.notes import Note

# Tools drop sources and renumber notes, so each key is applied to the notes that are still unmatched.
_MATCH_KEYS: tuple[Callable[[Note], Hashable], ...] = (
    lambda note: (note.source, note.id, note.text),
    lambda note: (note.id, note.text),
    lambda note: note.text,
)


class NoteAlignment(NamedTuple):
    """Each note of the first set with its match or None, and the notes only in the second set."""

    pairs: list[tuple[Note, Note | None]]
    only_second: list[Note]

    @property
    def shared(self) -> list[tuple[Note, Note]]:
        return [(one, other) for one, other in self.pairs if other is not None]


def align_notes(first: Sequence[Note], second: Sequence[Note]) -> NoteAlignment:
    """Pair notes by (source, id, text), then by (id, text), then by text.

    Raises:
        ChartstreamError: If two unmatched notes have the same key but different text.
    """
    pairs: list[Note | None] = [None] * len(first)
    remaining = dict(enumerate(second))
    for key in _MATCH_KEYS:
        indexes_by_key: defaultdict[Hashable, deque[int]] = defaultdict(deque)
        for index, note in remaining.items():
            indexes_by_key[key(note)].append(index)
        for index, note in enumerate(first):
            if pairs[index] is None and (candidates := indexes_by_key[key(note)]):
                pairs[index] = remaining.pop(candidates.popleft())
    unmatched = {note.key: index for index, note in remaining.items()}
    for index, note in enumerate(first):
        if pairs[index] is None and note.key in unmatched:
            raise ChartstreamError(
                f"note {index + 1} of the first set and note {unmatched[note.key] + 1} of the second have "
                "the same id but different text, so their spans cannot be compared"
            )
    return NoteAlignment(list(zip(first, pairs, strict=True)), list(remaining.values()))
