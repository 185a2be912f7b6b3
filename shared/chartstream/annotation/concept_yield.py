"""Count concepts per note in annotation files or result files."""

import sys
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from chartstream.annotation.reading import iter_annotated_documents
from chartstream.core.progress import track_progress
from chartstream.evaluation.label_map import METADATA_FIELDS, LabelMap, collect_labels
from chartstream.records.concept_counts import ConceptCount, YieldStatistics
from chartstream.records.notes import Note, Section, Span

# `concept` holds a terminology code, which is an identifier rather than an attribute.
_EXCLUDED_ATTRIBUTES = METADATA_FIELDS | {"concept"}


class _RevisionCounts(NamedTuple):
    revision: int
    doc_type: str | None
    concepts: list[ConceptCount] | None


def compute_yield_statistics(paths: Iterable[str | Path], labels: LabelMap, language: str) -> YieldStatistics:
    """Count the concepts in `paths`.

    For results, only each note's newest revision counts, and only if it is active.

    Args:
        paths: Files or directories of annotations or results.
        labels: Applied before counting.
        language: The language of section headings, for annotations without a `section` attribute.
    """
    statistics = YieldStatistics(max_doc_types=sys.maxsize)
    newest: dict[bytes, _RevisionCounts] = {}
    present_labels: set[str] = set()
    for _, document in track_progress(iter_annotated_documents(paths), "Counting"):
        present_labels |= collect_labels([document.note])
        [note] = labels.map_notes([document.note])
        if document.author == "annotator":
            if note.status == "active":
                statistics.add(note.doc_type, _count_concepts(note, _detect_missing_sections(note, language)))
        elif note.key not in newest or note.revision >= newest[note.key].revision:
            concepts = _count_concepts(note, ()) if note.status == "active" else None
            newest[note.key] = _RevisionCounts(note.revision, note.doc_type, concepts)
    labels.validate_labels(present_labels)
    for counted in newest.values():
        if counted.concepts is not None:
            statistics.add(counted.doc_type, counted.concepts)
    return statistics


def _detect_missing_sections(note: Note, language: str) -> Sequence[Section]:
    """Detect sections from headings, unless every span has a `section` attribute."""
    if all("section" in span.attributes for span in note.entities or ()):
        return ()
    return _load_section_detector(language)(note.text)


@cache
def _load_section_detector(language: str) -> Callable[[str], Sequence[Section]]:
    # Deferred import: results already have sections, and importing Numba would dominate their run time.
    from chartstream.sections.detector import SectionDetector
    from chartstream.text.document import Document

    detector = SectionDetector(language)

    def detect_sections(text: str) -> Sequence[Section]:
        document = Document(Note(id="", text=text), language)
        detector.process_batch([document])
        return document.get_source_sections() or ()

    return detect_sections


def _count_concepts(note: Note, sections: Sequence[Section]) -> list[ConceptCount]:
    counts = Counter((span.label, _get_span_attributes(span, sections)) for span in note.entities or ())
    return [ConceptCount(label, dict(attributes), count) for (label, attributes), count in counts.items()]


def _get_span_attributes(span: Span, sections: Sequence[Section]) -> tuple[tuple[str, str], ...]:
    category = _find_section_category(sections, span.start)
    attributes = ({"section": category} if category else {}) | span.attributes
    return tuple(item for item in attributes.items() if item[0] not in _EXCLUDED_ATTRIBUTES)


def _find_section_category(sections: Sequence[Section], offset: int) -> str | None:
    """Return the category of the section at `offset`, or of its nearest ancestor that has one."""
    index: int | None = bisect_right(sections, offset, key=lambda section: section.start) - 1
    while index is not None and index >= 0:
        section = sections[index]
        if section.category and offset < section.end:
            return section.category
        index = section.parent
    return None
