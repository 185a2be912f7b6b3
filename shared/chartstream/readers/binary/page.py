"""Positioned text on a page. Coordinates are in points, with y increasing downward."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

_LIST_MARKER = re.compile(r"[-•*·▪◦☐☑☒]|\[[ xX]\]|\d{1,2}[.)]")


@dataclass(slots=True)
class Segment:
    """Words on one line with no wide gap between them, or a table cell of several such lines."""

    text: str
    left: float
    top: float
    right: float
    bottom: float
    first_word_width: float

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def middle(self) -> float:
        return (self.top + self.bottom) / 2

    def is_level_with(self, other: Segment) -> bool:
        return self.top < other.middle < self.bottom or other.top < self.middle < other.bottom

    def is_followed_by(self, word: Segment, max_gap: float) -> bool:
        """Return whether `word` continues this line within `max_gap` line heights, or follows its bullet."""
        gap = (word.left - self.right) / self.height
        return -0.5 < gap < (4 if _LIST_MARKER.fullmatch(self.text) else max_gap) and self.is_level_with(word)

    def is_directly_above(self, other: Segment) -> bool:
        is_overlapping = self.left < other.right and other.left < self.right
        return is_overlapping and -0.4 < (other.top - self.bottom) / other.height < 1.05

    def append_word(self, word: Segment, spacing: str) -> None:
        self.text += spacing + word.text
        self.right = word.right

    def append_line(self, line: Segment) -> None:
        self.text += line.text if self.text.endswith("-") else f" {line.text}"
        self.left, self.right = min(self.left, line.left), max(self.right, line.right)
        self.bottom = line.bottom


type Row = list[Segment]


@dataclass
class Page:
    """A page's segments in drawing order, its bounds, and its text at other angles."""

    segments: list[Segment]
    left: float
    top: float
    right: float
    bottom: float
    margin_texts: list[str] = field(default_factory=list)

    def get_x_fraction(self, x: float) -> float:
        return (x - self.left) / (self.right - self.left)


def group_into_rows(segments: Iterable[Segment]) -> list[Row]:
    rows: list[Row] = []
    for segment in sorted(segments, key=lambda item: item.middle):
        if rows and rows[-1][0].is_level_with(segment):
            rows[-1].append(segment)
        else:
            rows.append([segment])
    return [sorted(row, key=lambda item: item.left) for row in rows]
