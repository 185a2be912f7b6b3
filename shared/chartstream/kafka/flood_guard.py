"""Stop a service whose input is systematically unreadable, instead of dead-lettering the whole stream."""

import math
import time
from collections import deque
from collections.abc import Callable, Collection

from chartstream.core.errors import ChartstreamError

WINDOW_SIZE = 1000

# These indicate a faulty deployment. A feed's malformed messages never stop intake.
_ADVICE_BY_REASON = {
    "bad_record": "Check that all services run the same version, and that no other producer writes to it",
    "bundle_unavailable": "Check that CHARTSTREAM_BUNDLE_STORE holds the bundle that the records name",
}
_COMMIT_DELAY_SECONDS = 2


class FloodGuard:
    """Counts the unreadable records among the last `WINDOW_SIZE` of `topic`."""

    def __init__(self, topic: str, max_count: int, clock: Callable[[], float] = time.monotonic) -> None:
        self._topic = topic
        self._max_count = max_count
        self._clock = clock
        self._record_count = 0
        self._failed_indexes: deque[int] = deque()
        self._delay_end = -math.inf

    @property
    def can_commit(self) -> bool:
        """False just after an unreadable record. Otherwise each restart would commit the start of a flood."""
        return self._clock() >= self._delay_end

    def count_record(self, failure_reasons: Collection[str]) -> None:
        """Count one input record, and raise `ChartstreamError` if over `max_count` are now unreadable."""
        self._record_count += 1
        reason = next((reason for reason in failure_reasons if reason in _ADVICE_BY_REASON), None)
        if reason is None:
            return
        self._failed_indexes.append(self._record_count)
        while self._failed_indexes[0] <= self._record_count - WINDOW_SIZE:
            self._failed_indexes.popleft()
        if len(self._failed_indexes) > self._max_count:
            raise ChartstreamError(
                f"stopping without a commit: over {self._max_count} of the last {WINDOW_SIZE:,} records of "
                f"{self._topic} failed with {reason}. {_ADVICE_BY_REASON[reason]}. To dead-letter them "
                f"instead, set CHARTSTREAM_MAX_BAD_RECORDS={WINDOW_SIZE}."
            )
        # Delays are not consecutive, so that sporadic failures cannot postpone commits indefinitely.
        if (now := self._clock()) >= self._delay_end + _COMMIT_DELAY_SECONDS:
            self._delay_end = now + _COMMIT_DELAY_SECONDS
