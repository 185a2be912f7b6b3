"""Score assertion and status on the entities that both the gold notes and the tagger found."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from msgspec import Struct

from chartstream.evaluation.metrics import Measures
from chartstream.records.notes import Span
from chartstream.records.results import Entity

_REQUIRED_ATTRIBUTES = ("affirmed", "negation", "temporality", "experiencer")
"""Scored on each gold entity that has them."""

_OPTIONAL_ATTRIBUTES = ("status", "allergen")
"""Left out where they do not apply, so scored on every entity of a source that uses them."""

_RELATIVES = ("first_degree_relative", "second_degree_relative")

type _Confusion = Counter[tuple[str | None, str | None]]


class ValueScore(Measures, frozen=True):
    gold: int
    predicted: int


class AttributeScore(Struct, frozen=True):
    """`entities` counts the pairs in which either side has a value; `accuracy` is the fraction that agree."""

    entities: int
    accuracy: float
    by_value: dict[str, ValueScore]


class AttributeCounter:
    """Accumulates a confusion matrix for each attribute and source."""

    def __init__(self) -> None:
        self._confusions: defaultdict[tuple[str, str], _Confusion] = defaultdict(Counter)

    def add_pair(self, source: str, span: Span, entity: Entity | None) -> None:
        """Count a gold `span` against its paired `entity`, which is None if the tagger missed it."""
        for name in (*_REQUIRED_ATTRIBUTES, *_OPTIONAL_ATTRIBUTES):
            expected = span.attributes.get(name) or None
            if expected is None and name in _REQUIRED_ATTRIBUTES:
                continue
            confusion = self._confusions[name, source]
            if entity is None:
                confusion[expected, None] += 0  # Records that the source uses the attribute.
            else:
                confusion[expected, _get_predicted_value(entity, name, expected)] += 1

    def compute_scores(self) -> dict[str, AttributeScore]:
        """Return the score of each attribute that the gold notes have."""
        confusions = {
            name: sum(self._iter_annotated_confusions(name), Counter())
            for name in (*_REQUIRED_ATTRIBUTES, *_OPTIONAL_ATTRIBUTES)
        }
        for confusion in confusions.values():
            del confusion[None, None]
        return {name: _score_confusion(confusion) for name, confusion in confusions.items() if confusion}

    def _iter_annotated_confusions(self, name: str) -> Iterator[_Confusion]:
        for (attribute, _), confusion in self._confusions.items():
            if attribute == name and any(expected for expected, _ in confusion):
                yield confusion


def _get_predicted_value(entity: Entity, name: str, expected: str | None) -> str | None:
    """Return the attribute as an annotation would write it, at the granularity of `expected`."""
    value = getattr(entity, name)
    if value in _RELATIVES and expected not in _RELATIVES:
        return "relative"
    if value is None:
        return "false" if name == "allergen" and expected == "false" else None
    return str(value).lower()


def _score_confusion(confusion: _Confusion) -> AttributeScore:
    gold: Counter[str | None] = Counter()
    predicted: Counter[str | None] = Counter()
    for (expected, actual), count in confusion.items():
        gold[expected] += count
        predicted[actual] += count
    by_value = {}
    for value in sorted(filter(None, gold | predicted)):
        each = Measures.from_counts(confusion[value, value], gold[value], predicted[value])
        by_value[value] = ValueScore(
            each.precision, each.recall, each.f1, each.matched, gold[value], predicted[value]
        )
    matched = sum(each.matched for each in by_value.values())
    return AttributeScore(confusion.total(), matched / confusion.total(), by_value)
