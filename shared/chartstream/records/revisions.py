"""Revision numbers, which order a note's versions by edit time and ingest time."""

import time
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from enum import IntEnum

# Covers retries and reordering. After it, a new version can reinstate the note.
RETRACTION_HOLD = timedelta(hours=1)

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(frozen=True, slots=True)
class IngestMetadata:
    """The first ingest time, in microseconds since the Unix epoch, and the default note source.

    `is_producer_time` means that the time is a Kafka `CreateTime`, which the feed can set to any value.
    """

    microseconds: int
    source: str | None = None
    is_producer_time: bool = False


class MonotonicClock:
    """Creates strictly increasing ingest times, even if the system clock stalls or goes back."""

    def __init__(self) -> None:
        self._last = 0

    def create_metadata(self, source: str | None = None) -> IngestMetadata:
        self._last = max(self._last + 1, time.time_ns() // 1000)
        return IngestMetadata(self._last, source)


class RevisionType(IntEnum):
    """Tie-breaker between versions with the same time. The values are part of stored revisions.

    Versions of the same type get equal revisions, so the later record takes precedence. A content hash as
    tie-breaker would discard half of the edits that keep their note's time.
    """

    DRAFT = -1
    ORIGINAL = 0
    EDITED = 1
    RETRACTED = 999


def compute_revision(
    revision_type: RevisionType,
    metadata: IngestMetadata,
    edit_time: datetime | None = None,
    clinical_time: datetime | None = None,
) -> int:
    """Return the revision in microseconds since the epoch.

    Args:
        revision_type: The kind of version.
        metadata: Supplies the ingest time, which is the default and the upper limit.
        edit_time: When this version was created.
        clinical_time: Substitutes for `edit_time` in a draft or an original. An edit or a retraction may
            repeat it or move it backwards, so those are ordered by their ingest time.
    """
    if revision_type is RevisionType.RETRACTED:
        if edit_time is None and clinical_time is not None:
            return compute_held_revision(metadata)
        # Kafka timestamps have millisecond resolution, so a note and its retraction can share one.
        received = _get_ingest_time(metadata, is_suspect=True) + 1
        return min(_compute_period_end(edit_time), received) if edit_time else received
    own_times = (_truncate_to_milliseconds(item) for item in (edit_time, clinical_time) if item)
    received = _get_ingest_time(metadata, is_suspect=metadata.microseconds in own_times)
    version_time = edit_time or (None if revision_type is RevisionType.EDITED else clinical_time)
    if version_time is None:
        return received
    # Clamp to the ingest time: a future time would supersede every later correction.
    return min(_truncate_to_milliseconds(version_time) + revision_type, received)


def compute_held_revision(metadata: IngestMetadata) -> int:
    """Return a retraction's revision that also supersedes versions that arrive within `RETRACTION_HOLD`."""
    return _get_ingest_time(metadata, is_suspect=True) + RETRACTION_HOLD // timedelta(microseconds=1)


def _get_ingest_time(metadata: IngestMetadata, *, is_suspect: bool) -> int:
    """Return the ingest time, or the current time if a producer may have used the note's own time as it."""
    if metadata.is_producer_time and is_suspect:
        return max(metadata.microseconds, time.time_ns() // 1000)
    return metadata.microseconds


def _compute_period_end(edit_time: datetime) -> int:
    """Return the last microsecond of `edit_time`, which may have been truncated to a second or a day."""
    if edit_time.time() == _EPOCH.time():
        period_microseconds = 86_400 * 10**6
    else:
        period_microseconds = 1000 if edit_time.microsecond else 10**6
    return _truncate_to_milliseconds(edit_time) + period_microseconds - 1


def _truncate_to_milliseconds(value: datetime) -> int:
    """Return `value` in microseconds since the epoch."""
    return (value - _EPOCH) // timedelta(milliseconds=1) * 1000
