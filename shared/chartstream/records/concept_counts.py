"""Concept yield: concepts per note, as counted by the `yield` command and the monitor.

Monitor snapshots store `YieldStatistics` and its nested structs by field name.
"""

from collections import Counter
from collections.abc import Iterable, Iterator

from msgspec import Struct, field

from chartstream.records.base import FrozenStruct
from chartstream.records.results import Entity

ENTITY_ATTRIBUTES = ("negation", "temporality", "experiencer", "acuity", "section")
NO_VALUE = "(none)"
OTHER_TYPES = "(other)"
MAX_NAME_CHARACTERS = 100


class ConceptCount(FrozenStruct, frozen=True):
    """The number of a note's concepts that have this label and these attributes."""

    label: str
    attributes: dict[str, str]
    count: int = 1


class YieldRow(Struct, frozen=True, omit_defaults=True):
    """One row of a yield table.

    Attributes:
        by: `doc_type`, `section`, `class` or an attribute name.
        notes: The denominator of `per_note`: that type's notes for `doc_type`, otherwise all notes.
        label: If set, only concepts of this class are counted.
    """

    by: str
    value: str
    notes: int
    concepts: int
    per_note: float
    label: str | None = None


def get_attributes(entity: Entity) -> dict[str, str]:
    """Return the entity's non-empty `ENTITY_ATTRIBUTES` as annotation attributes."""
    return {name: value for name in ENTITY_ATTRIBUTES if (value := getattr(entity, name))}


def count_concepts(entities: Iterable[Entity]) -> tuple[ConceptCount, ...]:
    counts = Counter((entity.label, tuple(get_attributes(entity).items())) for entity in entities)
    return tuple(ConceptCount(label, dict(values), count) for (label, values), count in counts.items())


class _DocTypeCount(Struct):
    notes: int = 0
    concepts: int = 0


class _ClassCount(Struct):
    concepts: int = 0
    attributes: dict[str, dict[str, int]] = field(default_factory=dict)


class YieldStatistics(Struct):
    """Concept counts. Document types beyond `max_doc_types` are aggregated under `OTHER_TYPES`."""

    max_doc_types: int = 200
    doc_types: dict[str, _DocTypeCount] = field(default_factory=dict)
    classes: dict[str, _ClassCount] = field(default_factory=dict)

    @property
    def notes(self) -> int:
        return sum(count.notes for count in self.doc_types.values())

    @property
    def concepts(self) -> int:
        return sum(count.concepts for count in self.classes.values())

    def add(self, doc_type: str | None, concepts: Iterable[ConceptCount]) -> None:
        """Count one note and its concepts."""
        name = (doc_type or NO_VALUE)[:MAX_NAME_CHARACTERS]
        if name not in self.doc_types and len(self.doc_types) >= self.max_doc_types:
            name = OTHER_TYPES
        type_count = self.doc_types.setdefault(name, _DocTypeCount())
        type_count.notes += 1
        for concept in concepts:
            type_count.concepts += concept.count
            class_count = self.classes.setdefault(concept.label, _ClassCount())
            class_count.concepts += concept.count
            for attribute, value in concept.attributes.items():
                values = class_count.attributes.setdefault(attribute, {})
                values[value] = values.get(value, 0) + concept.count

    def build_rows(self) -> list[YieldRow]:
        """Build rows by document type, class, section and attribute, each in descending order of yield."""
        tables: dict[str, Counter[str]] = {"class": Counter(), "section": Counter()}
        for label, class_count in self.classes.items():
            tables["class"][label] = class_count.concepts
            for attribute, values in class_count.attributes.items():
                tables.setdefault(attribute, Counter()).update(values)
        if outside_sections := self.concepts - tables["section"].total():
            tables["section"][NO_VALUE] = outside_sections
        by_type = [
            YieldRow("doc_type", name, count.notes, count.concepts, count.concepts / count.notes)
            for name, count in self.doc_types.items()
        ]
        by_type.sort(key=lambda row: -row.per_note)
        return [*by_type, *(row for by, counts in tables.items() for row in self._iter_rows(by, counts))]

    def build_rows_by_class(self) -> list[YieldRow]:
        """Build rows for each attribute within each class, such as the number of negated symptoms."""
        return [
            row
            for label, class_count in sorted(self.classes.items())
            for attribute, values in sorted(class_count.attributes.items())
            for row in self._iter_rows(attribute, Counter(values), label)
        ]

    def _iter_rows(self, by: str, counts: Counter[str], label: str | None = None) -> Iterator[YieldRow]:
        notes = self.notes
        for value, concepts in counts.most_common():
            yield YieldRow(by, value, notes, concepts, concepts / notes, label)
