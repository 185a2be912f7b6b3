"""The grid of tagger configurations to compare, after Casillas et al. (2019)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Literal

from msgspec.structs import replace

from chartstream.records.base import FrozenStruct

Characters = Literal["cnn", "lstm", "none"]
Layer = Literal["brown", "parts of speech", "lexicon"]


class Vectors(FrozenStruct, frozen=True):
    """The vectors of multiple `methods` are concatenated."""

    corpus: str
    methods: tuple[str, ...]
    size: int
    window: int


class Setup(FrozenStruct, frozen=True):
    vectors: Vectors | None
    characters: Characters
    layer: Layer | None = None


@dataclass(frozen=True)
class Grid:
    """Each factor's values. The first value of each forms the baseline."""

    corpora: Sequence[str]
    methods: Sequence[str] = ("skipng", "cbow", "skipgram", "fasttext", "glove")
    sizes: Sequence[int] = (200, 25, 50, 100, 300)
    windows: Sequence[int] = (1, 2, 5, 10)
    characters: Sequence[Characters] = ("lstm", "none")
    layers: Sequence[Layer] = ("brown",)
    one_at_a_time: bool = False

    @property
    def base_vectors(self) -> Vectors:
        return Vectors(self.corpora[0], (self.methods[0],), self.sizes[0], self.windows[0])

    def list_setups(self) -> list[Setup]:
        """List the factor combinations, then no vectors, each extra layer, and two methods concatenated."""
        base = Setup(self.base_vectors, self.characters[0])
        setups = [
            *self._iter_combinations(),
            *(Setup(None, characters) for characters in self.characters),
            *(replace(base, layer=layer) for layer in self.layers),
            replace(base, vectors=replace(self.base_vectors, methods=tuple(self.methods[:2]))),
        ]
        return list(dict.fromkeys(setups))

    def _iter_combinations(self) -> Iterator[Setup]:
        base_values = (self.corpora[0], self.methods[0], self.sizes[0], self.windows[0], self.characters[0])
        for values in product(self.corpora, self.methods, self.sizes, self.windows, self.characters):
            change_count = sum(
                value != base_value for value, base_value in zip(values, base_values, strict=True)
            )
            if change_count <= 1 or not self.one_at_a_time:
                corpus, method, size, window, characters = values
                yield Setup(Vectors(corpus, (method,), size, window), characters)
