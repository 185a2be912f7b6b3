"""Classify the differences between two annotators' spans on one note, for agreement and consensus."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Literal, NamedTuple

from chartstream.evaluation.metrics import pair_spans, to_mention
from chartstream.records.notes import Note, Span

Relation = Literal["exact", "span", "class", "only_first", "only_second"]


class SpanComparison(NamedTuple):
    """Relation `span` is one class on overlapping ranges; `class` is two classes on the same range."""

    relation: Relation
    first: Span | None
    second: Span | None

    @property
    def spans(self) -> list[Span]:
        return [span for span in (self.first, self.second) if span is not None]


def compare_annotations(first: Note, second: Note) -> list[SpanComparison]:
    """Return comparisons that cover each distinct span of either note once, in text order."""
    return compare_spans(first.entities or (), second.entities or ())


def compare_spans(first: Iterable[Span], second: Iterable[Span]) -> list[SpanComparison]:
    first_spans = {to_mention(span): span for span in first}
    second_spans = {to_mention(span): span for span in second}
    pairing = pair_spans(first_spans, second_spans)
    comparisons = [SpanComparison("exact", first_spans[each], second_spans[each]) for each in pairing.exact]
    comparisons += [
        SpanComparison("span", first_spans[one], second_spans[other]) for one, other in pairing.overlapping
    ]
    unpaired_by_range: defaultdict[tuple[int, int], list[Span]] = defaultdict(list)
    for each in pairing.only_second:
        unpaired_by_range[each.start, each.end].append(second_spans[each])
    for each in pairing.only_first:
        if same_range_spans := unpaired_by_range[each.start, each.end]:
            comparisons.append(SpanComparison("class", first_spans[each], same_range_spans.pop()))
        else:
            comparisons.append(SpanComparison("only_first", first_spans[each], None))
    comparisons += [
        SpanComparison("only_second", None, span) for spans in unpaired_by_range.values() for span in spans
    ]
    return sorted(comparisons, key=lambda each: to_mention(each.spans[0]))
