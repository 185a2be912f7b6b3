"""A fitted feature space. Inference requires only NumPy and Numba, and processes one note at a time."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from chartstream.core.arrays import Float32Array, Int64Array
from chartstream.core.storage import (
    Arrays,
    dequantize_unit_vectors,
    load_arrays,
    normalize_l2,
    quantize_unit_vectors,
    save_arrays,
)
from chartstream.features.bags import SUBLINEAR_TF, Bag, is_word
from chartstream.features.extractor import BLOCKS, Bags, Block, FeatureExtractor, get_input_block
from chartstream.features.minhash import compute_sketch
from chartstream.features.vocabulary import Vocabulary
from chartstream.records.features import NoteFeatures
from chartstream.records.notes import Section
from chartstream.text.hashing import ABSENT, KeyTable, build_key_table, lookup_keys
from chartstream.text.phrase_matcher import PhraseMatcher
from chartstream.text.tokenizer import Tokens

_FILE_NAME = "space.npz"
# Stored array keys.
_PROJECTION_KEY = "mix"
_BIAS_KEY = "offset"


@dataclass(frozen=True, eq=False)
class TermTable:
    """A unit vector and a weight per term. A bag's vector is their weighted sum, L2-normalized."""

    keys: Int64Array
    weights: Float32Array
    directions: Float32Array

    @classmethod
    def from_loadings(cls, keys: Int64Array, weights: Float32Array, loadings: Float32Array) -> Self:
        """Build a table from SVD loadings, quantized so that saving and loading changes no vector."""
        norms = np.linalg.norm(loadings, axis=1)
        return cls(keys, weights * norms, dequantize_unit_vectors(quantize_unit_vectors(loadings)))

    @cached_property
    def _key_table(self) -> KeyTable:
        return build_key_table(self.keys)

    def project(self, bag: Bag | None) -> Float32Array:
        """Return the unit vector of `bag`, or zeros if it is None or has no known term."""
        if bag is None:
            return np.zeros(self.directions.shape[1], np.float32)
        rows = lookup_keys(self._key_table, bag.keys)
        known = rows != ABSENT
        rows = rows[known]
        return normalize_l2(
            SUBLINEAR_TF[bag.counts[known]] * self.weights[rows] @ self.directions.take(rows, axis=0)
        )


@dataclass(frozen=True, eq=False)
class FeatureSpace:
    """Maps a note's bags to one dense vector.

    Attributes:
        tables: The projection of each block.
        layout: Projects frequent non-medical words to a vector that represents the note's format.
        projection: With `bias`, the affine map that weights the blocks, regresses out `layout` and reduces
            the dimension.
    """

    extractor: FeatureExtractor
    tables: Mapping[Block, TermTable]
    layout: TermTable
    projection: Float32Array
    bias: Float32Array

    @property
    def dimensions(self) -> int:
        return len(self.bias)

    @property
    def vocabulary(self) -> Vocabulary:
        return self.extractor.vocabulary

    def extract_features(self, tokens: Tokens, sections: Sequence[Section] = ()) -> NoteFeatures:
        bags = self.extractor.extract_bags(tokens, sections)
        words = tokens.stem_hashes[is_word(tokens)]
        return NoteFeatures(
            vector=self.project(bags).tobytes(),
            terms=self.vocabulary.extract_terms(tokens),
            words=len(words),
            sketch=compute_sketch(words),
            stems=bags["words"].keys.tobytes(),
            counts=bags["words"].counts.tobytes(),
        )

    def project(self, bags: Bags) -> Float32Array:
        """Return a unit vector, or zeros if no term is known."""
        block_vectors = [
            table.project(bags.get(get_input_block(block))) for block, table in self.tables.items()
        ]
        stacked = np.concatenate([*block_vectors, self.layout.project(bags["words"])])
        return (
            normalize_l2(stacked @ self.projection + self.bias) if stacked.any() else np.zeros_like(self.bias)
        )

    def project_all(self, notes: Iterable[Bags]) -> Float32Array:
        return np.array([self.project(bags) for bags in notes], np.float32).reshape(-1, self.dimensions)

    def save(self, directory: Path) -> None:
        self.vocabulary.save(directory)
        arrays: Arrays = {_PROJECTION_KEY: self.projection, _BIAS_KEY: self.bias}
        for name, table in [*self.tables.items(), ("layout", self.layout)]:
            arrays[f"{name}.weights"] = table.weights
            if name != "embeddings":  # Its keys and directions are stored with the vocabulary.
                arrays |= {
                    f"{name}.keys": table.keys,
                    f"{name}.directions": quantize_unit_vectors(table.directions),
                }
        if (matcher := self.extractor.concepts) is not None:
            arrays |= {"phrases": matcher.table.keys, "codes": matcher.table.values}
        save_arrays(directory / _FILE_NAME, arrays)

    @classmethod
    def load(cls, directory: Path) -> Self:
        arrays, vocabulary = load_arrays(directory / _FILE_NAME), Vocabulary.load(directory)

        def load_table(name: str) -> TermTable:
            weights = arrays[f"{name}.weights"]
            if name == "embeddings":
                return TermTable(vocabulary.stems[: len(weights)], weights, vocabulary.topics)
            return TermTable(
                arrays[f"{name}.keys"], weights, dequantize_unit_vectors(arrays[f"{name}.directions"])
            )

        tables = {block: load_table(block) for block in BLOCKS if f"{block}.weights" in arrays}
        concepts = None
        if "concepts" in tables:
            concepts = PhraseMatcher(KeyTable(arrays["phrases"], arrays["codes"]), "stem_hashes")
        extractor = FeatureExtractor(tuple(tables), vocabulary, concepts)
        return cls(extractor, tables, load_table("layout"), arrays[_PROJECTION_KEY], arrays[_BIAS_KEY])
