"""Inter-annotator agreement, as measured by South et al., and the disagreements to adjudicate."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping

from msgspec import Struct
from msgspec.structs import asdict

from chartstream.annotation.alignment import NoteAlignment
from chartstream.annotation.confidence_intervals import (
    BootstrapTotals,
    Estimate,
    Event,
    Interval,
    compute_f_measure,
    compute_kappa,
)
from chartstream.annotation.differences import SpanComparison, compare_annotations
from chartstream.core.errors import ChartstreamError
from chartstream.evaluation.label_map import METADATA_FIELDS
from chartstream.records.notes import Note, Span

# Pseudo-attribute for "the note has a concept". Real attribute names are never empty.
_HAS_CONCEPTS = ""


class SpanAgreement(Struct, frozen=True):
    """Span F-measures; None means undefined. `first` and `second` are the annotators' span counts."""

    first: int
    second: int
    f_measure: float | None
    f_measure_interval: Interval | None
    overlap_f_measure: float | None
    overlap_f_measure_interval: Interval | None


class AttributeAgreement(Struct, frozen=True):
    """Agreement on one attribute, over the `pairs` of spans that both annotators found."""

    pairs: int
    agreed: int
    kappa: float | None
    kappa_interval: Interval | None


class QuotedSpan(Struct, frozen=True):
    start: int
    end: int
    label: str
    text: str
    attributes: dict[str, str]


class Disagreement(Struct, frozen=True):
    """`about` lists `span`, `class`, `only_first` or `only_second`, and the attributes that differ."""

    id: str
    source: str
    about: list[str]
    first: QuotedSpan | None
    second: QuotedSpan | None


class Agreement(SpanAgreement, frozen=True):
    """Agreement over the `notes` in both sets. `document_kappa` rates whether a note has any concept."""

    document_kappa: float | None
    document_kappa_interval: Interval | None
    notes: int
    notes_only_first: int
    notes_only_second: int
    classes: dict[str, SpanAgreement]
    attributes: dict[str, AttributeAgreement]
    disagreements: list[Disagreement]


def compute_agreement(alignment: NoteAlignment) -> Agreement:
    """Compute agreement, with bootstrap confidence intervals, over the notes in both sets.

    Raises:
        ChartstreamError: If the sets have no note in common; notes are matched by id and text.
    """
    shared = alignment.shared
    if not shared:
        raise ChartstreamError("the two sets have no note in common; notes are matched by id and text")
    attributes_by_class = _collect_attributes_by_class(note for note_pair in shared for note in note_pair)
    compared = [compare_annotations(*note_pair) for note_pair in shared]
    totals = BootstrapTotals(
        Counter(_iter_events(comparisons, attributes_by_class)) for comparisons in compared
    )
    document_kappa = _compute_attribute_kappa(totals, _HAS_CONCEPTS)
    return Agreement(
        **asdict(_compute_span_agreement(totals, attributes_by_class)),
        document_kappa=document_kappa.value,
        document_kappa_interval=document_kappa.interval,
        notes=len(shared),
        notes_only_first=len(alignment.pairs) - len(shared),
        notes_only_second=len(alignment.only_second),
        classes={label: _compute_span_agreement(totals, [label]) for label in sorted(attributes_by_class)},
        attributes={
            name: AttributeAgreement(
                int(totals.get_total("first", name)[0]),
                int(totals.get_total("agreed", name)[0]),
                *_compute_attribute_kappa(totals, name),
            )
            for name in sorted(set().union(*attributes_by_class.values()))
        },
        disagreements=[
            disagreement
            for (note, _), comparisons in zip(shared, compared, strict=True)
            for disagreement in _iter_disagreements(note, comparisons, attributes_by_class)
        ],
    )


def _collect_attributes_by_class(notes: Iterable[Note]) -> dict[str, set[str]]:
    """Return the attributes that each class uses, so that unused ones do not count as agreement."""
    used: defaultdict[str, set[str]] = defaultdict(set)
    for note in notes:
        for span in note.entities or ():
            used[span.label].update(span.attributes)
    return {label: names - METADATA_FIELDS for label, names in used.items()}


def _iter_events(
    comparisons: list[SpanComparison], attributes_by_class: Mapping[str, set[str]]
) -> Iterator[Event]:
    yield from _iter_rating_events(
        _HAS_CONCEPTS, any(each.first for each in comparisons), any(each.second for each in comparisons)
    )
    for relation, first, second in comparisons:
        if first:
            yield "first spans", first.label, None
        if second:
            yield "second spans", second.label, None
        if first and second and relation != "class":
            yield f"{relation} matches", first.label, None
            for name in attributes_by_class[first.label]:
                yield from _iter_rating_events(name, first.attributes.get(name), second.attributes.get(name))


def _iter_rating_events(name: str, first: Hashable, second: Hashable) -> Iterator[Event]:
    """Yield the events for one pair of ratings. An unset attribute (None) is a distinct value."""
    yield "first", name, first
    yield "second", name, second
    if first == second:
        yield "agreed", name, None


def _compute_span_agreement(totals: BootstrapTotals, labels: Collection[str]) -> SpanAgreement:
    first, second = totals.get_total("first spans", *labels), totals.get_total("second spans", *labels)
    exact = totals.get_total("exact matches", *labels)
    overlapping = exact + totals.get_total("span matches", *labels)
    return SpanAgreement(
        int(first[0]),
        int(second[0]),
        *compute_f_measure(exact, first, second),
        *compute_f_measure(overlapping, first, second),
    )


def _compute_attribute_kappa(totals: BootstrapTotals, name: str) -> Estimate:
    return compute_kappa(
        totals.get_total("agreed", name),
        totals.get_totals_by_value("first", name),
        totals.get_totals_by_value("second", name),
    )


def _iter_disagreements(
    note: Note, comparisons: list[SpanComparison], attributes_by_class: Mapping[str, set[str]]
) -> Iterator[Disagreement]:
    def build_quoted_span(span: Span | None) -> QuotedSpan | None:
        if span is None:
            return None
        return QuotedSpan(span.start, span.end, span.label, note.text[span.start : span.end], span.attributes)

    for relation, first, second in comparisons:
        about: list[str] = [] if relation == "exact" else [relation]
        if first and second:
            names = attributes_by_class[first.label] & attributes_by_class[second.label]
            about += sorted(
                name for name in names if first.attributes.get(name) != second.attributes.get(name)
            )
        if about:
            yield Disagreement(
                note.id, note.source, about, build_quoted_span(first), build_quoted_span(second)
            )
