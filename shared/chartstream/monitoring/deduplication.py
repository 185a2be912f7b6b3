"""Deduplicate observations in bounded memory."""

from itertools import islice
from typing import Literal

from msgspec import Struct, field

from chartstream.records.monitoring import Observation

MAX_TRACKED_NOTES = 12_000
MAX_TRACKED_RETRACTIONS = 2_000
_EVICTION_BATCH_SIZE = 256

type DeduplicationResult = Literal[
    "new", "edited", "rescored", "retracted", "skipped", "redelivered", "stale"
]


class Deduplicator(
    Struct,
    rename={
        "high_water_marks": "marks",
        "previous_model_revisions": "revisions_of_past_models",
        "max_evicted_retraction": "forgotten_retraction",
    },
):
    """Detect Kafka redeliveries and resent notes.

    Notes stay in order between one partition of `notes.raw` and one of `notes`, so a high-water mark per
    partition pair detects a redelivery after any delay. Resent notes are detected by (`key`, `revision`)
    among the last `MAX_TRACKED_NOTES` keys.

    A truncated `notes.raw` reuses offsets. A record that is newer than the pair's entry in `max_timestamps`
    cannot be a redelivery, so it resets the mark.
    """

    high_water_marks: dict[tuple[bool, int, int], tuple[int, int]] = field(default_factory=dict)
    revisions: dict[int, int] = field(default_factory=dict)
    previous_model_revisions: dict[int, int] = field(default_factory=dict)
    retractions: dict[int, int] = field(default_factory=dict)
    max_evicted_retraction: int | None = None
    max_timestamps: dict[tuple[bool, int, int], int] = field(default_factory=dict)

    def register_observation(self, observation: Observation) -> DeduplicationResult:
        """Classify `observation` against the earlier ones, and record it."""
        key, revision = observation.key, observation.revision
        if not self._advance_high_water_mark(observation):
            return "redelivered"
        if key in self.retractions and revision <= self.retractions[key]:
            return "stale"
        tracked_revision = self.revisions.get(key, self.previous_model_revisions.get(key))
        if tracked_revision is not None and revision < tracked_revision:
            return "stale"
        if observation.status == "retracted":
            self._track_retraction(key, revision)
            return "retracted"
        if observation.status == "skipped":
            if tracked_revision is not None:
                self._track_revision(key, revision)
            return "skipped"
        is_scored = key in self.revisions
        if is_scored and revision == tracked_revision:
            return "stale"
        self._track_revision(key, revision)
        return "new" if tracked_revision is None else "edited" if is_scored else "rescored"

    def reset_for_new_model(self) -> None:
        """Classify the next resend of each tracked note as `rescored`, not `stale`."""
        self.previous_model_revisions |= self.revisions
        self.revisions = {}

    def is_possibly_retracted(self, observation: Observation) -> bool:
        """Return whether an evicted retraction could apply to this revision."""
        return self.max_evicted_retraction is not None and observation.revision <= self.max_evicted_retraction

    def _advance_high_water_mark(self, observation: Observation) -> bool:
        """Return False if `observation` is at or below the mark of its partition pair."""
        origin, destination = observation.origin, observation.partition_offset
        if origin is None or destination is None:
            return True
        partition_pair = (observation.backfill, origin.partition, destination.partition)
        raw_position = (origin.offset, origin.index)
        if origin.timestamp_ms and origin.timestamp_ms > self.max_timestamps.get(partition_pair, 0):
            self.max_timestamps[partition_pair] = origin.timestamp_ms
        elif raw_position <= self.high_water_marks.get(partition_pair, (-1, -1)):
            return False
        self.high_water_marks[partition_pair] = raw_position
        return True

    def _track_revision(self, key: int, revision: int) -> None:
        tables = (self.previous_model_revisions, self.revisions)
        for table in tables:
            table.pop(key, None)
        self.revisions[key] = revision
        if sum(map(len, tables)) > MAX_TRACKED_NOTES + _EVICTION_BATCH_SIZE:
            table = self.previous_model_revisions or self.revisions
            for oldest_key in list(islice(table, _EVICTION_BATCH_SIZE)):
                del table[oldest_key]

    def _track_retraction(self, key: int, revision: int) -> None:
        self.retractions[key] = revision
        if len(self.retractions) > MAX_TRACKED_RETRACTIONS + _EVICTION_BATCH_SIZE:
            for lowest_key in sorted(self.retractions, key=self.retractions.__getitem__)[
                :_EVICTION_BATCH_SIZE
            ]:
                evicted_revision = self.retractions.pop(lowest_key)
                if self.max_evicted_retraction is None or evicted_revision > self.max_evicted_retraction:
                    self.max_evicted_retraction = evicted_revision
