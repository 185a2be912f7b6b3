"""A text with its identifiers replaced, and the conversion of spans to it."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from chartstream.deid.identifiers import Identifier
from chartstream.text.layout.edits import Edit, apply_edits

# Combining accents are masked with their letters.
_MASKED_CHARACTER = re.compile(r"[^\W_]|[\u0300-\u036f]")


def mask_characters(text: str) -> str:
    """Replace each letter and digit with `*`."""
    return _MASKED_CHARACTER.sub("*", text)


def mask_identifiers(text: str, identifiers: Sequence[Identifier]) -> str:
    """Mask each identifier. The length does not change."""
    parts: list[str] = []
    offset = 0
    for start, end, _ in identifiers:
        parts += text[offset:start], mask_characters(text[start:end])
        offset = end
    return "".join((*parts, text[offset:]))


class RedactedSpan(NamedTuple):
    """A span in the redacted text.

    Attributes:
        is_changed: Whether it overlaps an identifier.
        is_identifier: Whether all its letters and digits belong to identifiers.
    """

    start: int
    end: int
    text: str
    is_changed: bool
    is_identifier: bool = False


class Redaction:
    """Replaces identifiers in a text.

    Args:
        source: The original text.
        identifiers: In text order, without overlaps.
        get_replacement: Returns the text for an identifier. None masks it, which keeps every offset.
    """

    def __init__(
        self,
        source: str,
        identifiers: Sequence[Identifier],
        get_replacement: Callable[[Identifier], str] | None = None,
    ) -> None:
        self._source = source
        self.text = self._masked_text = mask_identifiers(source, identifiers)
        self._offset_map = None
        if get_replacement and identifiers:
            edits = [Edit(each.start, each.end, get_replacement(each)) for each in identifiers]
            self.text, self._offset_map = apply_edits(source, edits)

    def map_span(self, start: int, end: int) -> RedactedSpan:
        """Convert a span of the original text. It grows to cover any replacement that it cuts."""
        masked = self._masked_text[start:end]
        is_changed = masked != self._source[start:end]
        is_identifier = is_changed and not _MASKED_CHARACTER.search(masked)
        if self._offset_map:
            start, end = self._offset_map.map_start(start), self._offset_map.map_end(end)
        return RedactedSpan(start, end, self.text[start:end], is_changed, is_identifier)
