"""Text edits, and the conversion of offsets between the text before and after them."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from typing import NamedTuple


class Edit(NamedTuple):
    """Replaces the characters from `start` to `end`, exclusive."""

    start: int
    end: int
    replacement: str


class OffsetMap(NamedTuple):
    """The sorted range of each edit in an input text, and the range of its replacement in the output."""

    input_starts: list[int]
    input_ends: list[int]
    output_starts: list[int]
    output_ends: list[int]

    def invert(self) -> OffsetMap:
        return OffsetMap(self.output_starts, self.output_ends, self.input_starts, self.input_ends)

    def map_start(self, offset: int) -> int:
        """Map a span's start. An offset inside an edit moves to the start of its replacement."""
        index = bisect_right(self.input_ends, offset)
        if index < len(self.input_starts) and self.input_starts[index] <= offset:
            return self.output_starts[index]
        return offset + self.output_ends[index - 1] - self.input_ends[index - 1] if index else offset

    def map_end(self, offset: int) -> int:
        """Map a span's exclusive end. An offset inside an edit moves to the end of its replacement."""
        index = bisect_left(self.input_starts, offset) - 1
        return self.output_ends[index] + max(offset - self.input_ends[index], 0) if index >= 0 else offset


def apply_edits(text: str, edits: Iterable[Edit]) -> tuple[str, OffsetMap]:
    """Return the edited text and the offset map into it. `edits` must be sorted and must not overlap."""
    offset_map = OffsetMap([], [], [], [])
    parts: list[str] = []
    position = length = 0
    for start, end, replacement in edits:
        parts += (text[position:start], replacement)
        length += start - position
        offset_map.input_starts.append(start)
        offset_map.input_ends.append(end)
        offset_map.output_starts.append(length)
        length += len(replacement)
        offset_map.output_ends.append(length)
        position = end
    return "".join((*parts, text[position:])), offset_map
