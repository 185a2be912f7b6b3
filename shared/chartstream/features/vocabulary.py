"""The medical vocabulary of one language: stems, topic vectors and displayable spellings."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from chartstream.core.arrays import BoolArray, Float32Array, Int32Array, Int64Array
from chartstream.core.storage import Arrays, dequantize_unit_vectors, load_arrays, save_arrays
from chartstream.features.bags import SUBLINEAR_TF, build_bag
from chartstream.text.characters import LOWER
from chartstream.text.hashing import ABSENT, KeyTable, build_key_table, lookup_keys
from chartstream.text.tokenizer import Tokens

TERMS_PER_NOTE = 16

_MIN_CAPITALIZED_TERM_LENGTH = 9  # Shorter words ("Rose", "Hunter") are medical only in lower case.
_OUT_OF_VOCABULARY_WEIGHT = np.float32(0.3)
_FILE_NAME = "vocabulary.npz"


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Parallel arrays over stems. Only the first rows, the most frequent, have a spelling and a topic.

    Attributes:
        clinical_fractions: The fraction of each word's occurrences that are inside an entity.
        salience: Ranks a note's terms. It is zero, and the spelling empty, for a word that must not be
            displayed.
    """

    stems: Int64Array
    clinical_fractions: Float32Array
    salience: Float32Array
    spellings: list[str]
    quantized_topics: NDArray[np.int8]

    @cached_property
    def topics(self) -> Float32Array:
        """Unit vectors, similar for words that co-occur in documents of medical literature."""
        return dequantize_unit_vectors(self.quantized_topics)

    @cached_property
    def _key_table(self) -> KeyTable:
        return build_key_table(self.stems)

    def find_rows(self, stems: Int64Array) -> Int32Array:
        """Return the row of each stem, or `ABSENT`."""
        return lookup_keys(self._key_table, stems)

    def has_topic(self, rows: Int32Array) -> BoolArray:
        return (rows > ABSENT) & (rows < len(self.spellings))

    def get_term_weights(self, rows: Int32Array) -> Float32Array:
        """Return 1 for medical words and a lower weight for others, which may be local abbreviations."""
        return np.where(rows == ABSENT, _OUT_OF_VOCABULARY_WEIGHT, np.float32(1))

    def compute_clinical_fraction(self, rows: Int32Array) -> float:
        """Compute the mean cubed clinical fraction of `rows`, counting absent words as zero.

        Cubing discounts words such as "failure" and "pressure", which also occur in non-clinical text.
        """
        fractions = self.clinical_fractions[rows[rows != ABSENT]]
        return float(np.square(fractions) @ fractions) / max(len(rows), 1)

    def extract_terms(self, tokens: Tokens) -> tuple[str, ...]:
        """Return the note's most salient medical words. Names are excluded: see docs/coverage.md."""
        eligible = (tokens.character_classes == LOWER) | (
            tokens.ends - tokens.starts >= _MIN_CAPITALIZED_TERM_LENGTH
        )
        rows = self.find_rows(tokens.stem_hashes[eligible])
        term_rows, counts = build_bag(rows[self.has_topic(rows)].astype(np.int64))
        weights = SUBLINEAR_TF[counts] * self.salience[term_rows]
        top_indexes = np.argsort(-weights)[: min(TERMS_PER_NOTE, np.count_nonzero(weights))]
        return tuple(self.spellings[row] for row in term_rows[top_indexes].tolist())

    def with_stems(self, stems: Int64Array, clinical_fraction: float) -> Self:
        """Return a copy with additional `stems`, which have no topic and are never displayed."""
        new_stems = np.setdiff1d(stems, self.stems)
        fractions = np.concatenate(
            [self.clinical_fractions, np.full(len(new_stems), clinical_fraction, np.float32)]
        )
        return replace(self, stems=np.concatenate([self.stems, new_stems]), clinical_fractions=fractions)

    def save(self, directory: Path) -> None:
        arrays: Arrays = {
            "stems": self.stems,
            "clinical": self.clinical_fractions.astype(np.float16),
            "salience": self.salience.astype(np.float16),
            "spellings": np.frombuffer("".join(f"{word}\n" for word in self.spellings).encode(), np.uint8),
            "topics": self.quantized_topics,
        }
        save_arrays(directory / _FILE_NAME, arrays)

    @classmethod
    def load(cls, directory: Path) -> Self:
        arrays = load_arrays(directory / _FILE_NAME)
        return cls(
            arrays["stems"],
            arrays["clinical"].astype(np.float32),
            arrays["salience"].astype(np.float32),
            arrays["spellings"].tobytes().decode().splitlines(),
            arrays["topics"],
        )
