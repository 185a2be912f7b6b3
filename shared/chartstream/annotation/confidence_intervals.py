"""Agreement measures with 95% confidence intervals.

Mentions in one note are not independent, so the bootstrap resamples whole notes.
"""

from array import array
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array

RESAMPLE_COUNT = 1000

Event = tuple[str, str, Hashable]
"""(event kind, class or attribute name, value)."""
Totals = NDArray[np.float64]
Interval = tuple[float, float]


class Estimate(NamedTuple):
    """A point estimate and its confidence interval. None means undefined."""

    value: float | None
    interval: Interval | None


class BootstrapTotals:
    """Event counts summed over notes. Index 0 is the observed total; the rest are seeded resamples."""

    def __init__(self, notes: Iterable[Counter[Event]]) -> None:
        columns: dict[Event, int] = {}
        indices, counts, bounds = array("q"), array("d"), array("q", [0])
        for note in notes:
            indices.extend(columns.setdefault(event, len(columns)) for event in note)
            counts.extend(note.values())
            bounds.append(len(counts))
        note_count = len(bounds) - 1
        by_note = csc_array((counts, indices, bounds), shape=(len(columns), note_count))
        sums = np.array([by_note @ weights for weights in _iter_bootstrap_weights(note_count)])
        self._zero = np.zeros(len(sums))
        self._sums: defaultdict[tuple[str, str], dict[Hashable, Totals]] = defaultdict(dict)
        for (kind, name, value), column in columns.items():
            self._sums[kind, name][value] = sums[:, column]

    def get_totals_by_value(self, kind: str, name: str) -> dict[Hashable, Totals]:
        return self._sums[kind, name]

    def get_total(self, kind: str, *names: str) -> Totals:
        return sum((sums for name in names for sums in self._sums[kind, name].values()), self._zero)


def _iter_bootstrap_weights(note_count: int) -> Iterator[NDArray[np.int64]]:
    """Yield note weights: all ones, then one array per resample. A single note is not resampled."""
    yield np.ones(note_count, np.int64)
    rng = np.random.default_rng(0)
    for _ in range(RESAMPLE_COUNT if note_count > 1 else 0):
        yield np.bincount(rng.integers(note_count, size=note_count), minlength=note_count)


def compute_f_measure(matched: Totals, first: Totals, second: Totals) -> Estimate:
    """Compute the F-measure, which is undefined if neither annotator has a span."""
    return _estimate_ratio(2 * matched, first + second)


def compute_kappa(
    agreed: Totals, first: Mapping[Hashable, Totals], second: Mapping[Hashable, Totals]
) -> Estimate:
    """Compute Cohen's kappa from the agreement count and each annotator's count of each value.

    If an annotator uses only one value, the formula gives 0 or 0/0 regardless of agreement, so the result
    is undefined, as in South et al.
    """
    if len(first) < 2 or len(second) < 2:
        return Estimate(None, None)
    item_count = np.sum(list(first.values()), axis=0)
    expected_agreement = np.sum(
        [count * second[value] for value, count in first.items() if value in second], axis=0
    )
    return _estimate_ratio(
        agreed * item_count - expected_agreement, item_count * item_count - expected_agreement
    )


def _estimate_ratio(numerator: Totals, denominator: Totals) -> Estimate:
    if not denominator[0]:
        return Estimate(None, None)
    value, *resampled = (numerator[denominator > 0] / denominator[denominator > 0]).tolist()
    if not resampled:
        return Estimate(value, None)
    low, high = np.percentile(resampled, [2.5, 97.5]).tolist()
    return Estimate(value, (low, high))
