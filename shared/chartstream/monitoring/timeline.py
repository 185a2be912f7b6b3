"""Coverage over time, in at most `MAX_PERIODS` periods of adaptive length."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from msgspec import Struct, field

from chartstream.monitoring.accuracy import AccuracySums
from chartstream.monitoring.overview import Period, Traffic
from chartstream.records.results import Coverage

HISTORY = timedelta(days=7)
_ONE_DAY = timedelta(hours=24)
MAX_PERIODS = 240
_TARGET_PERIOD_COUNT = 120
_MIN_PERIOD_NOTES = 20


class _PeriodSums(Struct, array_like=True):
    start: datetime
    first_note: int
    note_count: int = 0
    score_sum: float = 0.0
    covered_count: int = 0
    accuracy: AccuracySums = AccuracySums()

    @property
    def hour(self) -> int:
        return _get_epoch_hour(self.start)


class Timeline(Struct, rename={"period_sums": "sums"}):
    """A period ends on the hour or at `period_notes` notes. Small periods merge at `MAX_PERIODS`."""

    period_sums: list[_PeriodSums] = field(default_factory=list)
    period_notes: int = _MIN_PERIOD_NOTES

    def add_note(self, time: datetime, note_number: int, coverage: Coverage, accuracy: AccuracySums) -> None:
        """Add a note to the current period. `note_number` counts from the monitor's start."""
        last = self.period_sums[-1] if self.period_sums else None
        if last is None or last.note_count >= self.period_notes or _get_epoch_hour(time) > last.hour:
            # Worker clocks are skewed, and period start times must not decrease.
            last = self._start_period(
                _PeriodSums(time if last is None else max(time, last.start), note_number)
            )
        last.note_count += 1
        last.score_sum += coverage.score
        last.covered_count += coverage.covered
        last.accuracy += accuracy

    def build_periods(self) -> tuple[Period, ...]:
        return tuple(
            Period(
                start=sums.start,
                first_note=sums.first_note,
                notes=sums.note_count,
                coverage=sums.score_sum / sums.note_count,
                covered_share=sums.covered_count / sums.note_count,
                estimate_weight=sums.accuracy.weight,
                **sums.accuracy.compute_estimates(),
            )
            for sums in self.period_sums
        )

    def summarize_last_day(self, now: datetime) -> Traffic:
        return _summarize_periods(
            [sums for sums in self.period_sums if sums.hour > _get_epoch_hour(now - _ONE_DAY)]
        )

    def _start_period(self, period: _PeriodSums) -> _PeriodSums:
        self.period_sums = [sums for sums in self.period_sums if period.start - sums.start < HISTORY]
        if len(self.period_sums) >= MAX_PERIODS:
            self._merge_smallest_pair()
        self.period_notes = max(
            _MIN_PERIOD_NOTES, sum(sums.note_count for sums in self.period_sums) // _TARGET_PERIOD_COUNT
        )
        self.period_sums.append(period)
        return period

    def _merge_smallest_pair(self) -> None:
        """Merge within one hour. `MAX_PERIODS` exceeds the hours in `HISTORY`, so such a pair exists."""
        sums = self.period_sums
        pairs = (index for index in range(len(sums) - 1) if sums[index].hour == sums[index + 1].hour)
        index = min(pairs, key=lambda index: sums[index].note_count + sums[index + 1].note_count)
        earlier, later = sums[index], sums.pop(index + 1)
        earlier.note_count += later.note_count
        earlier.score_sum += later.score_sum
        earlier.covered_count += later.covered_count
        earlier.accuracy += later.accuracy


def _get_epoch_hour(time: datetime) -> int:
    return int(time.timestamp() // 3600)


def _summarize_periods(periods: Sequence[_PeriodSums]) -> Traffic:
    note_count = sum(sums.note_count for sums in periods)
    return Traffic(
        notes=note_count,
        coverage=sum(sums.score_sum for sums in periods) / note_count if note_count else None,
        covered_share=sum(sums.covered_count for sums in periods) / note_count if note_count else None,
        **sum((sums.accuracy for sums in periods), AccuracySums()).compute_estimates(),
    )
