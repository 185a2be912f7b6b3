"""Merge two annotators' sets by the rules of South et al."""

from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from chartstream.annotation.alignment import NoteAlignment
from chartstream.annotation.differences import SpanComparison, compare_annotations, compare_spans
from chartstream.annotation.formats.offsets import sort_modifiers
from chartstream.annotation.formats.relations import ENTITY_RELATIONS
from chartstream.evaluation.metrics import to_mention
from chartstream.records.notes import UNKNOWN_SOURCE, ModifierSpan, Note, Span


def build_consensus(alignment: NoteAlignment) -> Iterator[Note]:
    """Merge aligned notes. The first set is the senior annotator's; unpaired notes are unchanged."""
    for senior, junior in alignment.pairs:
        yield senior if junior is None else _merge_notes(senior, junior)
    yield from alignment.only_second


def _merge_notes(senior: Note, junior: Note) -> Note:
    comparisons = compare_annotations(senior, junior)
    merged = list(map(_resolve_comparison, comparisons))
    ranges = {
        (span.start, span.end): (result.start, result.end)
        for comparison, result in zip(comparisons, merged, strict=True)
        for span in comparison.spans
    }
    entities = (
        replace(result, modifiers=_merge_modifiers(comparison, ranges))
        for comparison, result in zip(comparisons, merged, strict=True)
    )
    return replace(
        senior,
        source=junior.source if senior.source == UNKNOWN_SOURCE else senior.source,
        doc_type=senior.doc_type or junior.doc_type,
        entities=tuple(sorted(entities, key=to_mention)),
    )


def _resolve_comparison(comparison: SpanComparison) -> Span:
    """Keep an unpaired span. For a pair, use the shorter range; the senior's class and attributes win."""
    senior, junior = comparison.first, comparison.second
    if senior is None or junior is None:
        return comparison.spans[0]
    shorter = min(senior, junior, key=lambda span: span.end - span.start)
    return Span(shorter.start, shorter.end, senior.label, junior.attributes | senior.attributes)


def _merge_modifiers(
    comparison: SpanComparison, ranges: Mapping[tuple[int, int], tuple[int, int]]
) -> tuple[ModifierSpan, ...] | None:
    """Merge the modifiers by the rules for entities. `ranges` maps an entity's range to its merged range."""
    spans = [span for span in comparison.spans if span.modifiers is not None]
    if not spans:
        return None
    # If the classes differ, the junior's modifiers may not suit the senior's class.
    senior, junior = (
        [Span(each.start, each.end, each.type) for each in span.modifiers or ()]
        for span in (spans[0], spans[0] if comparison.relation == "class" else spans[-1])
    )
    return sort_modifiers(
        ModifierSpan(each.label, *(ranges.get(extent, extent) if each.label in ENTITY_RELATIONS else extent))
        for each in map(_resolve_comparison, compare_spans(senior, junior))
        for extent in [(each.start, each.end)]
    )
