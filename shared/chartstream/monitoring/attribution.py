"""Identify the sources that caused a change in the whole stream."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from statistics import fmean, pstdev
from typing import NamedTuple

from chartstream.monitoring.window import WindowEntry

_MAX_SOURCES = 5
_MIN_Z_SCORE = 3.5
_MIN_RELATIVE_CONTRIBUTION = 0.1
_MIN_MISSING_NOTES = 10
_CHANGE_POINT_TOLERANCE_NOTES = 64


class Attribution(NamedTuple):
    """`is_volume_change` is true if `sources` started, stopped or grew, and their notes are as before."""

    sources: tuple[str, ...]
    is_volume_change: bool = False


def attribute_change(
    notes: Sequence[WindowEntry], since_note: int, get_value: Callable[[WindowEntry], float]
) -> Attribution:
    """Return the sources that explain a rise in the mean of `get_value` from `since_note` on.

    The rise is decomposed into changes of each source's mean and of its share (shift-share analysis). Only
    significant terms count, so a source that is merely diluted by another is not named.
    """
    before: dict[str, list[float]] = defaultdict(list)
    after: dict[str, list[float]] = defaultdict(list)
    for note in notes:
        (after if note.number >= since_note else before)[note.source].append(get_value(note))
    before_count, after_count = (sum(map(len, each.values())) for each in (before, after))
    if not before_count or not after_count:
        return Attribution(_select_sources({name: len(values) for name, values in after.items()}))
    baseline = sum(map(sum, before.values())) / before_count

    mean_terms, share_terms = {}, {}
    for source, later in after.items():
        earlier = before.get(source, [])
        if earlier and _is_significant_rise(earlier, later):
            mean_terms[source] = len(later) / after_count * (fmean(later) - fmean(earlier))
        earlier_flags = [1.0] * len(earlier) + [0.0] * (before_count - len(earlier))
        later_flags = [1.0] * len(later) + [0.0] * (after_count - len(later))
        if _is_significant_rise(earlier_flags, later_flags):
            share_terms[source] = (fmean(later_flags) - fmean(earlier_flags)) * (fmean(later) - baseline)
    established = {note.source for note in notes if note.number < since_note - _CHANGE_POINT_TOLERANCE_NOTES}
    has_new_source = not share_terms.keys() <= established
    stopped = _find_stopped_sources(
        notes, since_note, {name: len(each) / before_count for name, each in before.items()}
    )
    if stopped and not (mean_terms or has_new_source):
        # The shares of the other sources rose only because these stopped.
        return Attribution(_select_sources(stopped), is_volume_change=True)
    terms = {source: mean_terms.get(source, 0) + share_terms.get(source, 0) for source in after}
    if sources := _select_sources(terms):
        return Attribution(sources, is_volume_change=mean_terms.keys().isdisjoint(sources))
    return Attribution(tuple(after) if len(after) == 1 else ())


def _find_stopped_sources(
    notes: Sequence[WindowEntry], since_note: int, shares: dict[str, float]
) -> dict[str, float]:
    """Return the entries of `shares` whose sources have been silent from about `since_note` on."""
    last_numbers = {note.source: note.number for note in notes}
    return {
        source: share
        for source, share in shares.items()
        if last_numbers[source] >= since_note - _CHANGE_POINT_TOLERANCE_NOTES
        and share * (notes[-1].number - last_numbers[source]) >= _MIN_MISSING_NOTES
    }


def _is_significant_rise(earlier: list[float], later: list[float]) -> bool:
    standard_error = pstdev(earlier + later) * math.sqrt(1 / len(earlier) + 1 / len(later))
    return standard_error > 0 and fmean(later) - fmean(earlier) > _MIN_Z_SCORE * standard_error


def _select_sources(contributions: dict[str, float] | dict[str, int]) -> tuple[str, ...]:
    """Return the sources with a substantial positive contribution, largest first."""
    minimum = max(_MIN_RELATIVE_CONTRIBUTION * max(contributions.values(), default=0), 0)
    ranked = sorted(contributions, key=contributions.__getitem__, reverse=True)
    return tuple(source for source in ranked[:_MAX_SOURCES] if contributions[source] > minimum)
