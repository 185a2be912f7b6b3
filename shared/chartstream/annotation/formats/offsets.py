"""Convert a tool's offsets to code points, and validate them against the text that the tool quoted."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

from chartstream.annotation.formats.files import AnnotationError
from chartstream.evaluation.metrics import to_mention
from chartstream.records.notes import ModifierSpan, Span

BYTE_ORDER_MARK = "\ufeff"

# Tools trim and collapse whitespace in quotes, and Label Studio escapes line breaks as `\n`.
_IGNORED_IN_QUOTES = re.compile(r"\\[nr]|[\s\x00-\x1f\ufeff\ufffe\uffff]")


# (pattern, width), in the field order of `OffsetConvention`.
_WIDTH_OVERRIDES = (
    (re.compile(r"[\U00010000-\U0010ffff]"), 2),
    (re.compile(r"(?<=\r)\n"), 0),
    (re.compile(rf"\A{BYTE_ORDER_MARK}"), 0),
)


class OffsetConvention(NamedTuple):
    """A tool's offset units. In UTF-16 an emoji has width 2; in some editors CRLF has width 1."""

    utf16: bool = False
    crlf_as_one: bool = False
    skips_bom: bool = False

    def compute_offsets(self, text: str) -> Sequence[int]:
        """Return the tool's offset of each code point, followed by that of the end of `text`."""
        if self == CODE_POINTS:
            return range(len(text) + 1)
        widths = [1] * len(text)
        for is_enabled, (pattern, width) in zip(self, _WIDTH_OVERRIDES, strict=True):
            for match in pattern.finditer(text) if is_enabled else ():
                widths[match.start()] = width
        return list(accumulate(widths, initial=0))


CODE_POINTS = OffsetConvention()
_CONVENTIONS = [
    OffsetConvention(utf16, crlf, bom)
    for bom in (False, True)
    for crlf in (False, True)
    for utf16 in (False, True)
]


@dataclass(eq=False, repr=False)
class RawAnnotation:
    """An annotation in a tool's offsets. `quote` is the text of its fragments, if the tool stores it.

    `modifiers` holds each modifier's type and annotation, and is None if modifiers were not annotated.
    """

    location: str
    label: str
    fragments: list[tuple[int, int]]
    quote: str | None = None
    attributes: dict[str, str] = field(default_factory=dict)
    modifiers: list[tuple[str, RawAnnotation]] | None = None


def matches_quote(text: str, quote: str) -> bool:
    return text == quote or _IGNORED_IN_QUOTES.sub("", text) == _IGNORED_IN_QUOTES.sub("", quote)


def resolve_spans(
    text: str, raw_annotations: Sequence[RawAnnotation], default_convention: OffsetConvention = CODE_POINTS
) -> tuple[Span, ...]:
    """Convert raw annotations to sorted, whitespace-trimmed spans in code points.

    A discontinuous annotation becomes one span from its first fragment to its last. Versions of one tool
    use different conventions, so all are tried, starting with `default_convention`.

    Raises:
        AnnotationError: If no convention is valid for all of `raw_annotations`.
    """
    errors, candidates = [], []
    for convention in dict.fromkeys([default_convention, *_CONVENTIONS]):
        offsets = convention.compute_offsets(text)
        try:
            spans = tuple(
                sorted(
                    (_convert_to_span(text, offsets, raw_annotation) for raw_annotation in raw_annotations),
                    key=to_mention,
                )
            )
        except AnnotationError as error:
            errors.append(error)
            continue
        if (text.isascii() and "\r" not in text) or all(
            raw_annotation.quote is not None for raw_annotation in raw_annotations
        ):
            return spans
        candidates.append(spans)
    if not candidates:
        raise errors[0]
    # Without quotes to validate against, choose the convention that splits the fewest words.
    return min(candidates, key=lambda spans: _count_split_words(text, spans))


def _convert_to_span(text: str, offsets: Sequence[int], raw_annotation: RawAnnotation) -> Span:
    modifiers = None
    if raw_annotation.modifiers is not None:
        modifiers = sort_modifiers(
            ModifierSpan(name, *_convert_range(text, offsets, each))
            for name, each in raw_annotation.modifiers
        )
    start, end = _convert_range(text, offsets, raw_annotation)
    return Span(start, end, raw_annotation.label, raw_annotation.attributes, modifiers)


def sort_modifiers(modifiers: Iterable[ModifierSpan]) -> tuple[ModifierSpan, ...]:
    """Return the distinct `modifiers` in text order."""
    return tuple(sorted(set(modifiers), key=lambda each: (each.start, each.end, each.type)))


def _convert_range(text: str, offsets: Sequence[int], raw_annotation: RawAnnotation) -> tuple[int, int]:
    formatted_range = ";".join(f"{start}-{end}" for start, end in raw_annotation.fragments)
    if not all(0 <= start < end <= offsets[-1] for start, end in raw_annotation.fragments):
        raise AnnotationError(
            raw_annotation.location,
            f"the span {formatted_range} is empty or lies outside the text (length {offsets[-1]})",
        )
    fragments = [
        (bisect_right(offsets, start) - 1, bisect_right(offsets, end) - 1)
        for start, end in raw_annotation.fragments
    ]
    if raw_annotation.quote is not None and not any(
        matches_quote("".join(text[start:end] for start, end in order), raw_annotation.quote)
        for order in (fragments, sorted(fragments))
    ):
        raise AnnotationError(raw_annotation.location, f"the span {formatted_range} does not match its text")
    start, end = min(fragments)[0], max(end for _, end in fragments)
    span_text = text[start:end]
    if not span_text.strip():
        raise AnnotationError(raw_annotation.location, f"the span {formatted_range} contains only whitespace")
    return end - len(span_text.lstrip()), start + len(span_text.rstrip())


def _count_split_words(text: str, spans: Sequence[Span]) -> int:
    edges = (edge for span in spans for edge in (span.start, span.end) if 0 < edge < len(text))
    return sum(text[edge - 1 : edge + 1].isalnum() for edge in edges)
