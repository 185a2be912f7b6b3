"""Context-dependent token features, and the segmentation of a note into windows."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from chartstream.core.arrays import Int32Array, UInt8Array, jit_compile
from chartstream.ner.config import HEADINGS_FILE
from chartstream.ner.gazetteer import Gazetteer
from chartstream.ner.genre import GenreClassifier
from chartstream.ner.headings import HeadingKeywords
from chartstream.text.characters import SYMBOL
from chartstream.text.phrase_matcher import Matches
from chartstream.text.tokenizer import Tokens

PartsOfSpeech = Callable[[Tokens], Int32Array]
"""Returns for each token an id below PARTS_OF_SPEECH."""

PARTS_OF_SPEECH = 64
MAX_WINDOW_TOKENS = 72
GAP_TYPE_COUNT = 4

_MIN_WINDOW_TOKENS = 20
_JOINED, _SPACE, _NEW_SENTENCE, _NEW_LINE = range(GAP_TYPE_COUNT)
_FIRST_PART_OF_SPEECH = 2 * GAP_TYPE_COUNT  # Each of the two genres has its own gap features.
_NO_TERM = _FIRST_PART_OF_SPEECH + PARTS_OF_SPEECH
_TERM_POSITION_COUNT = 4


class TokenFeatures(NamedTuple):
    feature_ids: Int32Array
    """Per token, ids in one embedding table: gap, gazetteer tag, then any heading and part of speech."""
    windows: Int32Array
    """The first token index of each window, followed by the token count."""


type FeaturizedNote = tuple[Tokens, TokenFeatures]


@dataclass(frozen=True, eq=False)
class TokenFeaturizer:
    gazetteer: Gazetteer
    genre: GenreClassifier
    headings: HeadingKeywords | None = None
    parts_of_speech: PartsOfSpeech | None = None

    @classmethod
    def load(cls, directory: Path, parts_of_speech: PartsOfSpeech | None = None) -> Self:
        headings = HeadingKeywords.load(directory) if (directory / HEADINGS_FILE).exists() else None
        return cls(Gazetteer.load(directory), GenreClassifier.load(directory), headings, parts_of_speech)

    def save(self, directory: Path) -> None:
        self.gazetteer.save(directory)
        self.genre.save(directory)
        if self.headings:
            self.headings.save(directory)

    @property
    def feature_count(self) -> int:
        return self._first_heading_id + (self.headings.feature_count if self.headings else 0)

    @property
    def feature_column_count(self) -> int:
        """The number of columns in `TokenFeatures.feature_ids`."""
        return 2 + (self.headings is not None) + (self.parts_of_speech is not None)

    def extract_features(self, tokens: Tokens) -> TokenFeatures:
        terms = self.gazetteer.find_terms(tokens)
        feature_ids = np.empty((len(tokens), self.feature_column_count), np.int32)
        windows = _extract_features(
            tokens.starts,
            tokens.ends,
            tokens.character_classes,
            tokens.newline_counts,
            tokens.sentences,
            terms,
            feature_ids,
        )
        if self.genre.is_other_genre(tokens):
            feature_ids[:, 0] += GAP_TYPE_COUNT
        if self.headings is not None:
            self.headings.assign_features(tokens, self._first_heading_id, feature_ids[:, 2])
        if self.parts_of_speech is not None:
            feature_ids[:, -1] = _FIRST_PART_OF_SPEECH + self.parts_of_speech(tokens).astype(np.int32)
        return TokenFeatures(feature_ids, windows)

    @property
    def _first_heading_id(self) -> int:
        return _NO_TERM + 1 + _TERM_POSITION_COUNT * self.gazetteer.class_set_count


@jit_compile
def _extract_features(
    starts: Int32Array,
    ends: Int32Array,
    character_classes: UInt8Array,
    newline_counts: UInt8Array,
    sentences: Int32Array,
    terms: Matches,
    feature_ids: Int32Array,
) -> Int32Array:
    """Write the gap and gazetteer columns of `feature_ids`, and return the window bounds."""
    for token in range(len(starts)):
        # A line break inside a sentence counts as a space, so that hard wrapping changes nothing.
        feature_ids[token, 0] = _JOINED if token > 0 and starts[token] == ends[token - 1] else _SPACE
        feature_ids[token, 1] = _NO_TERM
    for token in sentences[:-1]:
        feature_ids[token, 0] = _NEW_LINE if newline_counts[token] else _NEW_SENTENCE
    for term, class_set in enumerate(terms.values):
        first, last = terms.starts[term], terms.ends[term] - 1
        for token in range(first, last + 1):
            term_position = 2 * (token > first) + (token < last)
            feature_ids[token, 1] = _NO_TERM + 1 + _TERM_POSITION_COUNT * class_set + term_position
    return _compute_window_bounds(feature_ids[:, 0], character_classes)


@jit_compile
def _compute_window_bounds(gaps: Int32Array, character_classes: UInt8Array) -> Int32Array:
    """Pack whole sentences into windows, which keeps list items with their heading and limits padding."""
    bounds = np.zeros(len(gaps) // _MIN_WINDOW_TOKENS + 2, np.int32)
    count = 0
    while bounds[count] < len(gaps):
        start = bounds[count]
        count += 1
        bounds[count] = (
            len(gaps)
            if len(gaps) - start <= MAX_WINDOW_TOKENS
            else _find_window_end(gaps, character_classes, start)
        )
    return bounds[: count + 1]


@jit_compile
def _find_window_end(gaps: Int32Array, character_classes: UInt8Array, start: int) -> int:
    """Return the last sentence start within the window limit, else the last space after punctuation."""
    boundary = 0
    for token in range(start + MAX_WINDOW_TOKENS, start + _MIN_WINDOW_TOKENS - 1, -1):
        if gaps[token] >= _NEW_SENTENCE:
            return token
        if boundary == 0 and gaps[token] == _SPACE and character_classes[token - 1] == SYMBOL:
            boundary = token
    return boundary or start + MAX_WINDOW_TOKENS
