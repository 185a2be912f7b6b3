"""Score the links from entities to their modifiers."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from chartstream.evaluation.metrics import Mention, PairingCounter, Score, pair_spans
from chartstream.records.notes import ModifierSpan, Span
from chartstream.records.results import Entity, Modifier


class ModifierScores(Score, frozen=True):
    """A link is right if its entity is paired, its type is equal and its span is equal or overlapping.

    The links of a missed entity are missed, and those of a spurious entity are spurious. `paired_entities`
    leaves both out, and so measures the modifiers apart from the entities.
    """

    by_type: dict[str, Score]
    paired_entities: Score


class ModifierCounter:
    """Accumulates link outcomes. Only the modifier types that the gold notes have are scored."""

    def __init__(self) -> None:
        self._gold_types: set[str] = set()
        self._by_label: defaultdict[str, PairingCounter] = defaultdict(PairingCounter)
        self._paired = PairingCounter()

    def add_pair(self, label: str, span: Span | None, entity: Entity | None) -> None:
        """Count the links of a gold `span` and its paired `entity`. None is a spurious or missed entity."""
        if span is not None and span.modifiers is None:
            return
        expected = _to_mentions(span.modifiers if span else None)
        pairing = pair_spans(expected, _to_mentions(entity.modifiers if entity else None))
        self._gold_types.update(each.label for each in expected)
        self._by_label[label].add_pairing(pairing)
        if span is not None and entity is not None:
            self._paired.add_pairing(pairing)

    def compute_scores(self, labels: Collection[str]) -> ModifierScores | None:
        """Score the links of entities with one of `labels`. Return None if the gold notes have no link."""
        if not self._gold_types:
            return None
        total = PairingCounter()
        for label in labels:
            total.merge(self._by_label[label])
        scores, paired = (each.compute_scores(self._gold_types) for each in (total, self._paired))
        return ModifierScores(
            scores.gold,
            scores.predicted,
            scores.exact,
            scores.overlap,
            scores.by_label,
            Score(paired.gold, paired.predicted, paired.exact, paired.overlap),
        )


def _to_mentions(modifiers: Iterable[ModifierSpan | Modifier] | None) -> list[Mention]:
    return [Mention(each.start, each.end, each.type) for each in modifiers or ()]
