"""Gazetteer features: whether a token is inside a lexicon term, and that term's classes."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from chartstream.core.arrays import Int32Array, Int64Array
from chartstream.ner.config import LEXICON_FILE
from chartstream.text.hashing import build_key_table
from chartstream.text.phrase_matcher import Matches, PhraseMatcher
from chartstream.text.tokenizer import Tokens


@dataclass(frozen=True, eq=False)
class Gazetteer:
    """Phrase matcher entries. A term's value is the index of its set of classes."""

    keys: Int64Array
    values: Int32Array
    class_set_count: int

    @classmethod
    def load(cls, directory: Path) -> Self:
        with np.load(directory / LEXICON_FILE) as arrays:
            return cls(arrays["keys"], arrays["values"], int(arrays["class_sets"]))

    def save(self, directory: Path) -> None:
        np.savez_compressed(
            directory / LEXICON_FILE, keys=self.keys, values=self.values, class_sets=self.class_set_count
        )

    def find_terms(self, tokens: Tokens) -> Matches:
        return self._matcher.find_matches(tokens)

    @cached_property
    def _matcher(self) -> PhraseMatcher:
        return PhraseMatcher(build_key_table(self.keys, self.values), "stem_hashes")
