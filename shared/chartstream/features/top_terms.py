"""The terms that distinguish groups of notes."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable

MIN_NOTES = 5
"""The minimum document frequency within a group for a term to be displayed."""


class TermCounter[Group: Hashable]:
    """Counts the document frequency of each term, per group and overall."""

    def __init__(self) -> None:
        self.note_counts: Counter[Group] = Counter()
        self._term_counts: defaultdict[Group, Counter[str]] = defaultdict(Counter)
        self._total_counts: Counter[str] = Counter()

    def add(self, group: Group, terms: tuple[str, ...]) -> None:
        self.note_counts[group] += 1
        self._term_counts[group].update(terms)
        self._total_counts.update(terms)

    def get_top_terms(self, group: Group, limit: int = 8) -> tuple[str, ...]:
        """Return up to `limit` terms that are frequent in `group` and rare elsewhere, best first."""
        weights = {
            term: frequency * math.sqrt(frequency / self._total_counts[term])
            for term, frequency in self._term_counts[group].items()
            if frequency >= MIN_NOTES
        }
        return tuple(sorted(weights, key=lambda term: (-weights[term], term))[:limit])


def compute_top_terms(
    groups: Iterable[int], terms: Iterable[tuple[str, ...]], group_count: int
) -> tuple[tuple[str, ...], ...]:
    """Return the top terms of each group in `range(group_count)`, given each note's group and terms."""
    counter: TermCounter[int] = TermCounter()
    for group, note_terms in zip(groups, terms, strict=True):
        counter.add(group, note_terms)
    return tuple(counter.get_top_terms(group) for group in range(group_count))
