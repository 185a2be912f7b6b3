"""Find the notes that a report's annotation queue lists, in the input that the report was made from."""

import re
from collections.abc import Iterable
from pathlib import Path

import msgspec

from chartstream.core.errors import ChartstreamError
from chartstream.monitoring.overview import Overview, QueuedNote
from chartstream.records.monitoring import truncate_name
from chartstream.records.notes import Note

_EMBEDDED_JSON = re.compile(rb'<script type="application/json" id="report">([^<]*)')


def find_queued_notes(report: Path, notes: Iterable[Note]) -> list[tuple[Note, QueuedNote]]:
    """Return each note in the queue of `report` with its entry, by descending priority.

    Args:
        report: A file written by `run --report`. It identifies notes only by their index in the input.
        notes: The input of that run.

    Raises:
        ChartstreamError: If `report` is not a report, or `notes` differs from its input.
    """
    queue = _read_overview(report).queue
    positions = {queued.position for queued in queue}
    found = {position: note for position, note in enumerate(notes, 1) if position in positions}
    for queued in queue:
        note = found.get(queued.position)
        if note is None or note.status != "active" or not _matches_entry(note, queued):
            raise ChartstreamError(
                f"note {queued.position:,} of the input is not the one that the report lists. "
                "Pass the same files, in the same order and with the same options, as to `run --report`."
            )
    return [(found[queued.position], queued) for queued in queue]


def _matches_entry(note: Note, queued: QueuedNote) -> bool:
    doc_type = truncate_name(note.doc_type) if note.doc_type else None
    return (truncate_name(note.source), doc_type) == (queued.source, queued.doc_type)


def _read_overview(report: Path) -> Overview:
    match = _EMBEDDED_JSON.search(report.read_bytes())
    try:
        return msgspec.json.decode(match[1] if match else b"", type=dict[str, Overview])["overview"]
    except msgspec.DecodeError, KeyError:
        raise ChartstreamError(f"{report} is not a report written by `chartstream run --report`") from None
