"""Span pairing, and precision, recall and F1 for exact and overlapping matches."""

import heapq
import operator
from collections import defaultdict
from collections.abc import Container, Iterable
from typing import NamedTuple, Protocol, Self

from msgspec import Struct


class LabelledSpan(Protocol):
    """An annotation or a tagged entity."""

    @property
    def start(self) -> int: ...
    @property
    def end(self) -> int: ...
    @property
    def label(self) -> str: ...


class Mention(NamedTuple):
    start: int
    end: int
    label: str


class Pairing(NamedTuple):
    """A partition of both sides' mentions: each is in exactly one list."""

    exact: list[Mention]
    overlapping: list[tuple[Mention, Mention]]
    only_first: list[Mention]
    only_second: list[Mention]


def to_mention(span: LabelledSpan) -> Mention:
    return Mention(span.start, span.end, span.label)


def pair_spans(first: Iterable[LabelledSpan], second: Iterable[LabelledSpan]) -> Pairing:
    """Pair equal spans, then find a maximum matching of the remaining same-label overlapping spans.

    Each span is in at most one pair, so a long span is credited once. Duplicate spans count once.
    """
    first_mentions, second_mentions = set(map(to_mention, first)), set(map(to_mention, second))
    exact = first_mentions & second_mentions
    by_label: defaultdict[str, list[tuple[Mention, int]]] = defaultdict(list)
    for side, mentions in enumerate((first_mentions, second_mentions)):
        for each in mentions - exact:
            by_label[each.label].append((each, side))
    overlapping = sorted(span_pair for items in by_label.values() for span_pair in _pair_overlapping(items))
    return Pairing(
        sorted(exact),
        overlapping,
        sorted(first_mentions - exact - {one for one, _ in overlapping}),
        sorted(second_mentions - exact - {other for _, other in overlapping}),
    )


def _pair_overlapping(items: list[tuple[Mention, int]]) -> Iterable[tuple[Mention, Mention]]:
    """Match greedily by earliest end offset, which is optimal. Items are (mention, side index)."""
    pending = sorted(items, reverse=True)
    active: tuple[list[tuple[int, Mention]], ...] = ([], [])
    while pending or any(active):
        earliest_end, side = min(
            ((heap[0][0], side) for side, heap in enumerate(active) if heap), default=(0, 0)
        )
        if pending and (not any(active) or pending[-1][0].start < earliest_end):
            each, side = pending.pop()
            heapq.heappush(active[side], (each.end, each))
        elif all(active):
            yield heapq.heappop(active[0])[1], heapq.heappop(active[1])[1]
        else:
            heapq.heappop(active[side])


class Measures(Struct, frozen=True):
    """Precision, recall and F1. As in seqeval, a zero denominator gives 0."""

    precision: float
    recall: float
    f1: float
    matched: int

    @classmethod
    def from_counts(cls, matched: int, gold: int, predicted: int) -> Self:
        if not matched:
            return cls(0.0, 0.0, 0.0, 0)
        return cls(matched / predicted, matched / gold, 2 * matched / (gold + predicted), matched)


class Score(Struct, frozen=True):
    """`gold` and `predicted` count spans."""

    gold: int
    predicted: int
    exact: Measures
    overlap: Measures

    @classmethod
    def from_counts(cls, exact: int, overlapping: int, missed: int, spurious: int) -> Self:
        matched = exact + overlapping
        totals = matched + missed, matched + spurious
        return cls(*totals, Measures.from_counts(exact, *totals), Measures.from_counts(matched, *totals))


class Scores(Score, frozen=True):
    """The micro-average over `notes` notes, and the score for each label."""

    notes: int
    by_label: dict[str, Score]


def score_entities(
    gold: Iterable[Iterable[LabelledSpan]], predicted: Iterable[Iterable[LabelledSpan]]
) -> Scores:
    """Score `predicted` against `gold`. Each has one span collection per note, in the same order."""
    return score_pairings(pair_spans(*note) for note in zip(gold, predicted, strict=True))


def score_pairings(pairings: Iterable[Pairing]) -> Scores:
    counter = PairingCounter()
    for pairing in pairings:
        counter.add_pairing(pairing)
    return counter.compute_scores()


class PairingCounter:
    """Accumulates the outcomes of pairings by label, in memory that does not grow with their number."""

    def __init__(self) -> None:
        self._pairing_count = 0
        self._counts: defaultdict[str, list[int]] = defaultdict(lambda: [0] * len(Pairing._fields))

    def add_pairing(self, pairing: Pairing) -> None:
        self._pairing_count += 1
        overlapping = [first for first, _ in pairing.overlapping]
        for index, mentions in enumerate(
            (pairing.exact, overlapping, pairing.only_first, pairing.only_second)
        ):
            for mention in mentions:
                self._counts[mention.label][index] += 1

    def merge(self, other: PairingCounter) -> None:
        self._pairing_count += other._pairing_count
        for label, counts in other._counts.items():
            self._counts[label] = list(map(operator.add, self._counts[label], counts, strict=True))

    def compute_scores(self, labels: Container[str] | None = None) -> Scores:
        """Score the second side of each pairing against the first, for `labels` or else for all labels."""
        counts = {label: each for label, each in self._counts.items() if labels is None or label in labels}
        by_label = {label: Score.from_counts(*counts[label]) for label in sorted(counts)}
        micro = Score.from_counts(*map(sum, zip([0] * len(Pairing._fields), *counts.values(), strict=True)))
        return Scores(micro.gold, micro.predicted, micro.exact, micro.overlap, self._pairing_count, by_label)
