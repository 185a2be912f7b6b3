"""Converts modifiers to and from the regions and relations of brat and Label Studio.

A modifier is a region labelled with its type, and a `modifier` relation from each of its entities.
`indication` and `adverse_effect` are relations of those names from one entity to another.
"""

import logging
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from chartstream.annotation.formats.offsets import RawAnnotation
from chartstream.records.notes import Span
from chartstream.text.heads import MODIFIER_SPAN_TYPES

logger = logging.getLogger(__name__)

MODIFIER_COLOR = "#cccccc"
MODIFIER_RELATION = "modifier"
ENTITY_RELATIONS = ("indication", "adverse_effect")


class Relation[Region](NamedTuple):
    name: str
    source: Region
    target: Region


def list_region_types(classes: Sequence[str]) -> tuple[str, ...]:
    """Return the modifier types that can label a region. A class of the same name takes precedence."""
    return tuple(name for name in MODIFIER_SPAN_TYPES if name not in classes)


def detach_modifiers(
    spans: Sequence[Span], region_types: Sequence[str]
) -> tuple[list[Span], list[Relation[int]]]:
    """Return `spans` followed by one region per distinct modifier, and the relations, by index."""
    regions, relations = list(spans), []
    entity_indexes = {(span.start, span.end): index for index, span in enumerate(spans)}
    modifier_indexes = {}
    for index, span in enumerate(spans):
        for modifier in span.modifiers or ():
            if modifier.type in region_types:
                if modifier not in modifier_indexes:
                    modifier_indexes[modifier] = len(regions)
                    regions.append(Span(modifier.start, modifier.end, modifier.type))
                relations.append(Relation(MODIFIER_RELATION, index, modifier_indexes[modifier]))
            elif modifier.type in ENTITY_RELATIONS and (modifier.start, modifier.end) in entity_indexes:
                relations.append(Relation(modifier.type, index, entity_indexes[modifier.start, modifier.end]))
    return regions, relations


def attach_modifiers(
    regions: Iterable[RawAnnotation],
    relations: Sequence[Relation[RawAnnotation]],
    region_types: Sequence[str],
) -> list[RawAnnotation]:
    """Return the entities among `regions`, with their `modifiers` set if modifiers were annotated.

    Args:
        regions: The entities and modifiers of one note.
        relations: One between an entity and a modifier counts whatever its name or direction.
        region_types: The modifier types that the export offered. If it is empty and no relation has one of
            this module's names, the file is another project's, whose "dose" regions are entities.
    """
    if not region_types:
        if not any(each.name in (MODIFIER_RELATION, *ENTITY_RELATIONS) for each in relations):
            return list(regions)
        region_types = (
            MODIFIER_SPAN_TYPES if any(each.name == MODIFIER_RELATION for each in relations) else ()
        )
    unlinked = dict.fromkeys(regions)
    entities: dict[RawAnnotation, list[tuple[str, RawAnnotation]]] = {
        region: [] for region in unlinked if region.label not in region_types
    }
    for name, source, target in relations:
        if source in entities and target in entities:
            if name in ENTITY_RELATIONS and source is not target:
                entities[source].append((name, target))
        elif source in entities or target in entities:
            entity, modifier = (source, target) if source in entities else (target, source)
            entities[entity].append((modifier.label, modifier))
            unlinked.pop(modifier, None)
    for region in unlinked:
        if region in entities:
            region.modifiers = entities[region]
        else:
            logger.warning(
                "%s: skipped a %s region that is linked to no entity", region.location, region.label
            )
    return list(entities)
