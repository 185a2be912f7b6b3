"""Detect a fall in estimated F1, or a shift in the cluster distribution, in one stream of notes."""

import math
from datetime import datetime
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from msgspec import Struct, field
from numpy.typing import NDArray

from chartstream.core.arrays import UInt8Array
from chartstream.monitoring.window import WindowEntry

if TYPE_CHECKING:
    from river.drift import ADWIN

type Float64Array = NDArray[np.float64]

STRIDE = 32
_RECENT_STRIDES = np.array([1, 2, 4, 6, 8, 12, 16, 24, 32, 64])
_MAX_STRIDES = 128
# Minimum effect sizes: with enough notes, any difference is statistically significant.
_MIN_DIFFERENCE = 0.04
_MIN_RATIO = 1.25
_MIN_COVERAGE_DECREASE = 0.02
_LOW_SCORE_PERCENT = 40
_ADWIN_DELTA = 1e-5
_ADWIN_MIN_NOTES = 4 * STRIDE


def compute_alarm_threshold(note_count: int) -> float:
    """Return the log-likelihood ratio at which a test raises an alarm.

    The final threshold gives about one false alarm per million notes. It starts lower, because a short stream
    has a short baseline, and so less statistical power, and has also been tested fewer times.
    """
    return min(13 + math.log(max(note_count / 1000, 1)), 16)


def find_shifted_label(labels: UInt8Array, threshold: float) -> int | None:
    """Return the label whose frequency in the last strides differs most significantly from before.

    Return None if no log-likelihood ratio reaches `threshold`. `labels` must hold whole strides.
    """
    strides = labels.reshape(-1, STRIDE)[::-1][:_MAX_STRIDES]
    recent = _RECENT_STRIDES[len(strides) > _RECENT_STRIDES]
    if not len(recent):
        return None
    label_count = int(strides.max()) + 1
    bin_indexes = strides + label_count * np.arange(len(strides))[:, None]
    counts = (
        np.bincount(bin_indexes.ravel(), minlength=label_count * len(strides))
        .reshape(-1, label_count)
        .cumsum(axis=0)
    )

    notes_after = STRIDE * recent[:, None]
    notes_before = strides.size - notes_after
    after = counts[recent - 1] / notes_after
    before = (counts[-1] - counts[recent - 1]) / notes_before
    overall = counts[-1] / strides.size
    log_likelihood_ratios = notes_after * compute_bernoulli_divergence(
        after, overall
    ) + notes_before * compute_bernoulli_divergence(before, overall)

    low, high = np.minimum(before, after), np.maximum(before, after)
    log_likelihood_ratios *= (high - low >= _MIN_DIFFERENCE) & (high >= _MIN_RATIO * low)
    return (
        int(log_likelihood_ratios.max(axis=0).argmax()) if log_likelihood_ratios.max() >= threshold else None
    )


def compute_bernoulli_divergence(observed: Float64Array, expected: Float64Array) -> Float64Array:
    """Return the KL divergence of `observed` from `expected`: the log-likelihood ratio per note."""
    observed, expected = np.clip(observed, 1e-9, 1 - 1e-9), np.clip(expected, 1e-9, 1 - 1e-9)
    ratio: Float64Array = observed * np.log(observed / expected) + (1 - observed) * np.log(
        (1 - observed) / (1 - expected)
    )
    return ratio


def find_change_point(values: Float64Array) -> int:
    """Return the stride boundary that splits `values` into two means with the least squared error."""
    split_indexes = np.arange(STRIDE, len(values), STRIDE)
    cumulative_deviations = np.cumsum(values - values.mean())[split_indexes - 1]
    return int(
        split_indexes[(cumulative_deviations**2 / (split_indexes * (len(values) - split_indexes))).argmax()]
    )


class ChangePoint(NamedTuple):
    """A detected change.

    `before` and `after` are means of `score_percent` / 100 if `region` is None, and otherwise that region's
    fraction of the stream.
    """

    since_note: int
    since: datetime
    before: float
    after: float
    region: int | None = None


class DriftDetector(
    Struct,
    dict=True,
    rename={"score_percents": "percents", "coverage_start": "coverage_from", "mix_start": "mix_from"},
):
    """Test the last `limit` notes of a stream for drift after every `STRIDE` notes.

    A region is the nearest of the bundle's centroids. These are fixed, so online clustering cannot cause an
    alarm. ADWIN's state is a function of the scores from `coverage_start` on, so snapshots omit it.
    """

    limit: int
    score_percents: bytearray = field(default_factory=bytearray)
    uncovered: bytearray = field(default_factory=bytearray)
    regions: bytearray = field(default_factory=bytearray)
    stride_starts: list[tuple[int, datetime]] = field(default_factory=list)
    coverage_start: int = 0
    mix_start: int = 0
    has_estimates: bool = False

    def __post_init__(self) -> None:
        self._adwin: ADWIN | None = None

    def add_note(self, note: WindowEntry, threshold: float) -> list[ChangePoint]:
        """Append `note`, and return the changes detected if it completes a stride."""
        if note.is_estimate != self.has_estimates:
            # Estimates and coverage scores are not comparable, so the baseline restarts at the next stride.
            self.coverage_start = math.ceil(len(self.score_percents) / STRIDE) * STRIDE
            self.has_estimates, self._adwin = note.is_estimate, None
        if len(self.score_percents) % STRIDE == 0:
            self.stride_starts.append((note.number, note.time))
        self.score_percents.append(note.score_percent)
        self.uncovered.append(not note.covered)
        self.regions.append(note.region)
        if len(self.score_percents) % STRIDE:
            return []
        changes = [
            change
            for change in (self._detect_coverage_fall(threshold), self._detect_mix_shift(threshold))
            if change
        ]
        if len(self.score_percents) >= self.limit:
            self._evict_oldest(self.limit // 2)
        return changes

    def _detect_coverage_fall(self, threshold: float) -> ChangePoint | None:
        start = self.coverage_start
        uncovered = _as_array(self.uncovered[start:])
        score_percents = _as_array(self.score_percents[start:])
        # 10% of the notes can fail with little effect on the mean, so test their frequency too. Very low
        # scores have their own label, since uncovered notes may already be common.
        labels = uncovered + (score_percents < _LOW_SCORE_PERCENT)
        if not self._detect_adwin_drift() and find_shifted_label(labels, threshold) is None:
            return None
        scores = score_percents / 100
        split_index = find_change_point(scores - labels)
        self.coverage_start, self._adwin = start + split_index, None
        change = self._build_change_point(scores, start, split_index)
        score_decrease = change.before - change.after
        uncovered_increase = uncovered[split_index:].mean() - uncovered[:split_index].mean()
        return (
            change
            if score_decrease > 0 and max(score_decrease, uncovered_increase) >= _MIN_COVERAGE_DECREASE
            else None
        )

    def _detect_adwin_drift(self) -> bool:
        if len(self.score_percents) - self.coverage_start < _ADWIN_MIN_NOTES:
            return False
        if self._adwin is None:
            # Imported lazily: river takes a second to import, and short runs never need it.
            from river.drift import ADWIN

            self._adwin = ADWIN(delta=_ADWIN_DELTA, clock=STRIDE)
            _update_adwin(self._adwin, self.score_percents[self.coverage_start : -STRIDE])
        return _update_adwin(self._adwin, self.score_percents[-STRIDE:])

    def _detect_mix_shift(self, threshold: float) -> ChangePoint | None:
        start = self.mix_start
        regions = _as_array(self.regions[start:])
        region = find_shifted_label(regions, threshold)
        if region is None:
            return None
        in_region = (regions == region).astype(np.float64)
        split_index = find_change_point(in_region)
        self.mix_start = start + split_index
        return self._build_change_point(in_region, start, split_index)._replace(region=region)

    def _build_change_point(self, values: Float64Array, start: int, split_index: int) -> ChangePoint:
        since_note, since = self.stride_starts[(start + split_index) // STRIDE]
        return ChangePoint(
            since_note, since, float(values[:split_index].mean()), float(values[split_index:].mean())
        )

    def _evict_oldest(self, note_count: int) -> None:
        del self.score_percents[:note_count], self.uncovered[:note_count], self.regions[:note_count]
        del self.stride_starts[: note_count // STRIDE]
        self.coverage_start, self._adwin = max(self.coverage_start - note_count, 0), None
        self.mix_start = max(self.mix_start - note_count, 0)


def _update_adwin(adwin: ADWIN, score_percents: bytearray) -> bool:
    """Return whether ADWIN detects drift. It tests once per stride, so only the last update counts."""
    for score_percent in score_percents:
        adwin.update(score_percent / 100)
    return adwin.drift_detected


def _as_array(values: bytearray) -> UInt8Array:
    return np.frombuffer(values, np.uint8)
