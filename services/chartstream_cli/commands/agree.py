import argparse

from chartstream.annotation.agreement import Agreement, QuotedSpan, SpanAgreement, compute_agreement
from chartstream.annotation.alignment import align_notes
from chartstream.annotation.confidence_intervals import Interval
from chartstream.annotation.reading import read_annotated
from chartstream.evaluation.label_map import collect_labels
from chartstream_cli.label_options import add_label_options, build_label_map
from chartstream_cli.tables import add_json_option, print_json, print_table

_MAX_QUOTED_CHARACTERS = 40


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("first", metavar="A", help="the first annotator's notes: a file or a directory")
    parser.add_argument("second", metavar="B", help="the second annotator's notes")
    add_label_options(parser)
    add_json_option(parser)


def run(arguments: argparse.Namespace) -> int:
    label_map = build_label_map(arguments)
    first, second = (
        read_annotated([path], accept_results=True) for path in (arguments.first, arguments.second)
    )
    label_map.validate_labels(collect_labels([*first, *second]))
    agreement = compute_agreement(align_notes(label_map.map_notes(first), label_map.map_notes(second)))
    if arguments.json:
        print_json(agreement)
    else:
        _print_agreement(agreement)
    return 0


def _print_agreement(agreement: Agreement) -> None:
    print(f"Notes in both sets: {agreement.notes:,}", end="")
    if agreement.notes_only_first or agreement.notes_only_second:
        print(
            f" (left out: {agreement.notes_only_first:,} only in A, "
            f"{agreement.notes_only_second:,} only in B)",
            end="",
        )
    print(
        f"\nDocument kappa: {_format_estimate(agreement.document_kappa, agreement.document_kappa_interval)}"
    )
    print("Brackets hold 95% intervals.\n")
    print_table(
        ("class", "A", "B", "F-measure, exact", "F-measure, overlap"),
        (
            (label, *_format_span_cells(each))
            for label, each in [*agreement.classes.items(), ("all", agreement)]
        ),
    )
    print_table(
        ("attribute", "pairs", "agreed", "kappa"),
        (
            (name, each.pairs, each.agreed, _format_estimate(each.kappa, each.kappa_interval))
            for name, each in agreement.attributes.items()
        ),
    )
    print(f"Disagreements to settle: {len(agreement.disagreements):,}\n")
    print_table(
        ("note", "about", "A", "B"),
        (
            (
                each.id,
                _format_differences(each.about),
                _format_span(each.first, each.about),
                _format_span(each.second, each.about),
            )
            for each in agreement.disagreements
        ),
    )


def _format_span_cells(spans: SpanAgreement) -> tuple[int, int, str, str]:
    exact = _format_estimate(spans.f_measure, spans.f_measure_interval)
    return (
        spans.first,
        spans.second,
        exact,
        _format_estimate(spans.overlap_f_measure, spans.overlap_f_measure_interval),
    )


def _format_estimate(value: float | None, interval: Interval | None) -> str:
    if value is None:
        return "undefined"
    return f"{value:.3f} [{'undefined' if interval is None else '{:.3f}, {:.3f}'.format(*interval)}]"


def _format_differences(about: list[str]) -> str:
    return ", ".join(
        {"only_first": "only in A", "only_second": "only in B"}.get(each, each) for each in about
    )


def _format_span(span: QuotedSpan | None, about: list[str]) -> str:
    if span is None:
        return ""
    text = (
        span.text if len(span.text) <= _MAX_QUOTED_CHARACTERS else f"{span.text[:_MAX_QUOTED_CHARACTERS]}..."
    )
    values = "".join(f" {name}={span.attributes[name]}" for name in about if name in span.attributes)
    return f'{span.start}-{span.end} {span.label} "{text}"{values}'
