"""The pipeline component that finds a note's sections."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import ClassVar

from msgspec.structs import replace

from chartstream.records.notes import Section
from chartstream.sections.headings import HeadingMatcher
from chartstream.sections.nesting import categorize_sections, nest_headings
from chartstream.text.document import Document
from chartstream.text.language import load_rules
from chartstream.text.layout.annotations import normalize_sections


class SectionDetector:
    """Categorizes the sections that a note's format declared, or else detects them in its text."""

    requires: ClassVar = frozenset[str]()
    assigns: ClassVar = frozenset({"sections"})

    def __init__(self, language: str, site_rules: Path | None = None) -> None:
        self._get_matcher = load_rules(
            "headings.txt", lambda files: HeadingMatcher(list(chain(*files))), language, site_rules
        )

    def process_batch(self, documents: Sequence[Document]) -> None:
        for document in documents:
            document.sections = self.detect_sections(document)

    def detect_sections(self, document: Document) -> tuple[Section, ...]:
        matcher = self._get_matcher(document.language)
        if declared := document.note.sections:
            return categorize_sections(normalize_sections(document.layout, declared), matcher)
        return nest_headings(
            matcher.find_headings(document.tokens, document.layout.table_rows), document.tokens.text
        )

    def mask_unknown_headings(self, sections: Sequence[Section], language: str) -> tuple[Section, ...]:
        """Reduce each `heading` to its known part, which may be empty. The rest may be a person's name."""
        get_known_prefix = self._get_matcher(language).get_known_prefix
        return tuple(
            section if heading == section.heading else replace(section, heading=heading)
            for section in sections
            for heading in [get_known_prefix(section.heading)]
        )
