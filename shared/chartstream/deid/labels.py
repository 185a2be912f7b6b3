"""The identifier type of each token of one text, as the detector's steps accumulate it."""

from collections.abc import Iterator

import numpy as np

from chartstream.core.arrays import BoolArray
from chartstream.deid.analysis import PUNCTUATION, AnalyzedText
from chartstream.deid.identifiers import Identifier, IdentifierType


class TokenLabels:
    """Steps only add labels, so no step can expose what another has masked.

    Attributes:
        types: An `IdentifierType` for each token, or 0.
        boundaries: Whether the token starts a new identifier, even after a token of the same type.
    """

    def __init__(self, text: AnalyzedText) -> None:
        self._text = text
        self.types = np.zeros(len(text.tokens), np.uint8)
        self.boundaries = np.zeros(len(text.tokens), np.bool_)

    def add_range(self, first: int, last: int, identifier_type: int) -> None:
        """Label the tokens from `first` to the exclusive `last` as one identifier."""
        self.types[first:last] = identifier_type
        self.boundaries[first + 1 : last] = False

    def add_tokens(self, selection: BoolArray, identifier_type: int) -> None:
        """Label the selected tokens that have no label yet."""
        self.types[selection & (self.types == 0)] = identifier_type

    def iter_ranges(self) -> Iterator[tuple[int, int, int]]:
        """Yield each identifier's first token index, exclusive last token index, and type."""
        is_first = (
            self.boundaries | (np.diff(self.types, prepend=0) != 0) | (self._text.tokens.newline_counts > 1)
        )
        firsts = np.flatnonzero(is_first).tolist()
        for first, last in zip(firsts, [*firsts[1:], len(self.types)], strict=False):
            if self.types[first]:
                yield first, last, int(self.types[first])

    def build_identifiers(self) -> list[Identifier]:
        """Return the identifiers in text order, without the punctuation at their edges."""
        tokens, identifiers = self._text.tokens, []
        for first, last, identifier_type in self.iter_ranges():
            while first < last and self._is_outer_punctuation(first, first, last):
                first += 1
            while first < last and self._is_outer_punctuation(last - 1, first, last):
                last -= 1
            if first < last:
                start, end = int(tokens.starts[first]), int(tokens.ends[last - 1])
                identifiers.append(Identifier(start, end, IdentifierType(identifier_type)))
        return identifiers

    def _is_outer_punctuation(self, index: int, first: int, last: int) -> bool:
        tokens = self._text.tokens
        character = tokens.text[tokens.starts[index]]
        if self._text.cases[index] != PUNCTUATION or character.isalnum():
            return False
        # A bracket or quotation mark stays if its partner is inside the identifier.
        partner = {"(": ")", ")": "(", '"': '"'}.get(character)
        return not partner or tokens.text.find(partner, tokens.ends[first], tokens.starts[last - 1]) < 0
