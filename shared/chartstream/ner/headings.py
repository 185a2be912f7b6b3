"""Heading features: the class of the last heading before a token.

A window seldom includes the heading of its list, yet "Family history" or "Stop taking" decides the
attributes of every item. The keywords are stored in the bundle, so a site's section rules do not affect them.
"""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from chartstream.core.arrays import Int32Array, Int64Array, UInt8Array, jit_compile
from chartstream.ner.config import HEADINGS_FILE
from chartstream.text.characters import DIGIT
from chartstream.text.hashing import ABSENT, KeyTable, build_key_table, find_slot
from chartstream.text.tokenizer import Tokens, tokenize

_MAX_HEADING_TOKENS, _MAX_UNPUNCTUATED_TOKENS = 12, 6
_COLON, _PERIOD = tokenize(": .").stem_hashes.tolist()
_BLANK_LINE = 2
# How far a token is from its heading, which says how likely the heading is to still apply.
_DIRECTLY_UNDER, _AFTER_OTHER_HEADING, _AFTER_BLANK_LINE = range(3)
_DISTANCE_COUNT = 3


@dataclass(frozen=True, eq=False)
class HeadingKeywords:
    """Maps word stems to classes. A heading with several keywords takes the lowest class."""

    keys: Int64Array
    classes: Int32Array

    @classmethod
    def load(cls, directory: Path) -> Self:
        with np.load(directory / HEADINGS_FILE) as arrays:
            return cls(arrays["keys"], arrays["classes"])

    def save(self, directory: Path) -> None:
        np.savez_compressed(directory / HEADINGS_FILE, keys=self.keys, classes=self.classes)

    @property
    def feature_count(self) -> int:
        return 1 + _DISTANCE_COUNT * (int(self.classes.max()) + 1)

    def assign_features(self, tokens: Tokens, first_id: int, feature_ids: Int32Array) -> None:
        """Write each token's feature to `feature_ids`. `first_id` itself means that no heading precedes."""
        _assign_features(
            self._key_table,
            tokens.stem_hashes,
            tokens.character_classes,
            tokens.newline_counts,
            tokens.sentences,
            first_id,
            feature_ids,
        )

    @cached_property
    def _key_table(self) -> KeyTable:
        return build_key_table(self.keys, self.classes)


@jit_compile
def _assign_features(
    keywords: KeyTable,
    stem_hashes: Int64Array,
    character_classes: UInt8Array,
    newline_counts: UInt8Array,
    sentences: Int32Array,
    first_id: int,
    feature_ids: Int32Array,
) -> None:
    current_class, distance, heading_end = ABSENT, _DIRECTLY_UNDER, 0
    for sentence in range(len(sentences) - 1):
        start, end = sentences[sentence], sentences[sentence + 1]
        if newline_counts[start] == _BLANK_LINE and start > heading_end:
            distance = _AFTER_BLANK_LINE
        colon = start
        while colon < min(end, start + _MAX_HEADING_TOKENS) and stem_hashes[colon] != _COLON:
            colon += 1
        has_colon = colon < end and stem_hashes[colon] == _COLON
        is_short_line = (
            end - start <= _MAX_UNPUNCTUATED_TOKENS
            and newline_counts[start] > 0
            and stem_hashes[end - 1] != _PERIOD
            and character_classes[start] > DIGIT
        )
        if has_colon or is_short_line:
            heading_class = ABSENT
            for token in range(start, colon):
                keyword_class = keywords.values[find_slot(keywords, stem_hashes[token])]
                if keyword_class != ABSENT and (heading_class == ABSENT or keyword_class < heading_class):
                    heading_class = keyword_class
            if heading_class != ABSENT:
                current_class, distance, heading_end = heading_class, _DIRECTLY_UNDER, colon + has_colon
            elif has_colon:
                distance = max(distance, _AFTER_OTHER_HEADING)
        feature_ids[start:end] = (
            first_id if current_class == ABSENT else first_id + 1 + _DISTANCE_COUNT * current_class + distance
        )
