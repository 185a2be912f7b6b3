"""Modifier types and entity kinds, as the indexes and bit masks that the compiled loops use."""

from collections.abc import Iterable
from functools import lru_cache
from typing import get_args

import numpy as np

from chartstream.records.results import ModifierType
from chartstream.text.heads import MODIFIER_SPAN_TYPES

# Span types come first, in the order of the head's columns.
MODIFIER_TYPES: tuple[ModifierType, ...] = get_args(ModifierType)
TYPE_COUNT = len(MODIFIER_TYPES)
SPAN_TYPE_COUNT = len(MODIFIER_SPAN_TYPES)
VALUE = MODIFIER_TYPES.index("value")

MEDICATION, PROCEDURE, DIAGNOSIS, SYMPTOM, OTHER = range(5)
NOT_ENTITY = -1

# Links that replace the scorer's: for a candidate's item index, each entity's item index and a type index.
type Overrides = dict[int, list[tuple[int, int]]]

# A site's own bundle may use other names for the four classes.
_KIND_BY_LABEL = {
    label: kind
    for kind, labels in {
        MEDICATION: "medication drug chemical medicine",
        PROCEDURE: "procedure test lab treatment measurement vital",
        DIAGNOSIS: "diagnosis disease disorder condition problem",
        SYMPTOM: "symptom sign finding",
    }.items()
    for label in labels.split()
}


@lru_cache(maxsize=256)
def get_entity_kind(label: str) -> int:
    return _KIND_BY_LABEL.get(label.lower(), OTHER)


def build_type_mask(names: Iterable[str]) -> int:
    return sum(1 << MODIFIER_TYPES.index(name) for name in set(names))


ENTITY_LINK_TYPES = build_type_mask(["indication", "adverse_effect"])
_FINDING_TYPES = build_type_mask(["body_site", "laterality", "severity", "size", "date"])

# The types that an entity of each kind accepts.
ACCEPTED_TYPES = np.array(
    [
        build_type_mask(["dose", "form", "route", "duration", "frequency", "date"]) | ENTITY_LINK_TYPES,
        _FINDING_TYPES | 1 << VALUE | ENTITY_LINK_TYPES,
        _FINDING_TYPES,
        _FINDING_TYPES,
        0,
    ],
    np.int32,
)
