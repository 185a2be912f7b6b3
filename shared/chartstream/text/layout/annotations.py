"""Converts entities and sections between a note's text as received and its normalized text."""

from collections import defaultdict, deque
from collections.abc import Sequence

from msgspec.structs import replace

from chartstream.records.notes import Section, Span
from chartstream.records.results import Entity, Modifier
from chartstream.text.layout.layout import Layout


def normalize_spans(layout: Layout, spans: Sequence[Span]) -> list[Entity]:
    """Convert spans of `layout.source` to entities of `layout.text`."""
    offsets = (layout.map_span(span.start, span.end) for span in spans)
    return [
        Entity(start, end, layout.text[start:end], span.label)
        for span, (start, end) in zip(spans, offsets, strict=True)
    ]


def restore_entities(
    layout: Layout, entities: Sequence[Entity], given_spans: Sequence[Span] = ()
) -> tuple[Entity, ...]:
    """Convert `entities` and their modifiers to `layout.source`.

    An entity that came from one of `given_spans` regains its exact offsets, even inside removed markup.
    """
    if layout.is_unchanged:
        return tuple(entities)
    given: defaultdict[tuple[int, int, str], deque[Span]] = defaultdict(deque)
    for span in given_spans:
        given[*layout.map_span(span.start, span.end), span.label].append(span)
    restored = []
    for entity in entities:
        if spans := given.get((entity.start, entity.end, entity.label)):
            span = spans.popleft()
            start, end = span.start, span.end
        else:
            start, end = layout.inverse.map_span(entity.start, entity.end)
        modifiers = entity.modifiers and tuple(_restore_modifier(layout, each) for each in entity.modifiers)
        restored.append(
            replace(entity, start=start, end=end, text=layout.source[start:end], modifiers=modifiers)
        )
    return tuple(restored)


def _restore_modifier(layout: Layout, modifier: Modifier) -> Modifier:
    start, end = layout.inverse.map_span(modifier.start, modifier.end)
    return replace(modifier, start=start, end=end, text=layout.source[start:end])


def normalize_sections(layout: Layout, sections: Sequence[Section]) -> tuple[Section, ...]:
    """Convert sections of `layout.source` to `layout.text`."""
    if layout.is_unchanged:
        return tuple(sections)
    return tuple(_map_section(layout, section) for section in sections)


def restore_sections(
    layout: Layout, sections: Sequence[Section], declared: Sequence[Section] = ()
) -> tuple[Section, ...]:
    """Convert `sections` to `layout.source`. Those that were `declared` regain their offsets and heading."""
    if layout.is_unchanged or not declared:
        return normalize_sections(layout.inverse, sections)
    return tuple(
        replace(section, start=original.start, end=original.end, heading=original.heading)
        for section, original in zip(sections, declared, strict=True)
    )


def _map_section(layout: Layout, section: Section) -> Section:
    # Both offsets are mapped as starts, so that adjacent sections stay adjacent.
    start, heading_end = layout.map_span(section.start, section.start + len(section.heading))
    end, _ = layout.map_span(section.end, section.end)
    is_in_text = layout.source.startswith(section.heading, section.start)
    heading = layout.text[start:heading_end] if is_in_text else section.heading
    return replace(section, start=start, end=end, heading=heading)
