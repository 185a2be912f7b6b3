"""A note's normalized text, its tables, and the conversion of offsets to and from the text as received."""

from dataclasses import dataclass
from functools import cached_property

from chartstream.text.layout.characters import (
    find_apostrophe_edits,
    find_character_edits,
    find_escape_edits,
    normalize_whitespace,
)
from chartstream.text.layout.edits import OffsetMap, apply_edits
from chartstream.text.layout.line_breaks import (
    find_blank_line_edits,
    find_hyphenation_edits,
    find_space_run_edits,
)
from chartstream.text.layout.markup import find_reference_edits, find_tag_edits
from chartstream.text.layout.pages import find_page_break_edits
from chartstream.text.layout.placeholders import find_placeholder_edits
from chartstream.text.layout.tables import TableRow, find_table_rows

# Each step reads the output of the previous one, and returns at once if its marker is absent.
_NORMALIZATION_STEPS = (
    find_escape_edits,
    find_tag_edits,
    find_reference_edits,
    find_character_edits,
    find_apostrophe_edits,
    find_space_run_edits,
    find_blank_line_edits,
    find_page_break_edits,
    find_hyphenation_edits,
    find_placeholder_edits,
)


@dataclass(frozen=True, eq=False, repr=False)
class Layout:
    """A note's text as components read it.

    Attributes:
        source: The text as received, which results refer to.
        text: The text as its author saw it. It has no markup or page footers, and its line breaks are LF.
        offset_maps: The maps from `source` to `text`, one for each step that made an edit.
    """

    source: str
    text: str
    offset_maps: tuple[OffsetMap, ...] = ()

    @cached_property
    def table_rows(self) -> list[TableRow]:
        """The rows of all tables, with offsets into `text`."""
        return find_table_rows(self.text)

    @cached_property
    def inverse(self) -> Layout:
        """The layout that maps offsets in the opposite direction."""
        return Layout(self.text, self.source, tuple(each.invert() for each in reversed(self.offset_maps)))

    @property
    def is_unchanged(self) -> bool:
        return self.text is self.source

    def map_span(self, start: int, end: int) -> tuple[int, int]:
        """Convert a span of `source` to the span of `text` that covers it."""
        for offset_map in self.offset_maps:
            start, end = offset_map.map_start(start), offset_map.map_end(end)
        return start, max(start, end)

    def get_source_text(self, start: int, end: int) -> str:
        """Return the part of `source` that a span of `text` came from."""
        if self.offset_maps:
            start, end = self.inverse.map_span(start, end)
        return self.source[start:end]


def find_layout(source: str) -> Layout:
    """Normalize a note's text, in time linear in its length."""
    text = normalize_whitespace(source)
    offset_maps = []
    for find_edits in _NORMALIZATION_STEPS:
        if edits := list(find_edits(text)):
            text, offset_map = apply_edits(text, edits)
            offset_maps.append(offset_map)
    return Layout(source, text.replace("\f", "\n") if "\f" in text else text, tuple(offset_maps))
