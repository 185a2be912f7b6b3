"""Finds identifiers by combining patterns, a learned model, an allow-list, header values and repeats."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from chartstream.core.arrays import Float32Array
from chartstream.deid.allow_list import Thresholds, compute_thresholds, get_levels, is_unsafe_in_fragment
from chartstream.deid.analysis import AnalyzedText, analyze_text
from chartstream.deid.cues import find_cues
from chartstream.deid.features import extract_features
from chartstream.deid.identifiers import Identifier, IdentifierType
from chartstream.deid.labels import TokenLabels
from chartstream.deid.lexicon import FREQUENCY, Lexicon, load_lexicon
from chartstream.deid.model import IdentifierModel
from chartstream.deid.organizations import label_organizations
from chartstream.deid.patterns import find_pattern_identifiers
from chartstream.deid.people import label_people
from chartstream.deid.propagation import (
    complete_compounds,
    complete_words,
    extend_identifiers,
    label_known_values,
    label_repeats,
)
from chartstream.deid.proper_names import label_proper_names
from chartstream.deid.redaction import mask_identifiers
from chartstream.deid.unsafe_numbers import label_unsafe_numbers
from chartstream.deid.word_groups import DATA_DIRECTORY
from chartstream.text.layout.layout import find_layout
from chartstream.text.tokenizer import Tokens, tokenize

# The English model has seen only inserted identifiers, so less is left to it than to the Spanish one.
THRESHOLDS = {"en": Thresholds(0.12, 0.03, 0.004, 0, 0), "es": Thresholds(0.3, 0.3, 0.2, 0.05, 0.1)}

_MIN_REPEAT_PROBABILITY = 0.6
_LANGUAGE_SAMPLE_CHARACTERS = 2000
_FRAGMENT_SEPARATOR = "\n\n;\n\n"


@dataclass(frozen=True, eq=False)
class IdentifierDetector:
    """One language's detector."""

    lexicon: Lexicon
    model: IdentifierModel
    thresholds: Thresholds
    uses_english_cues: bool = False

    def find_identifiers(
        self, tokens: Tokens, known_values: Sequence[str] = (), *, is_fragment: bool = False
    ) -> list[Identifier]:
        """Return the identifiers in text order. They do not overlap.

        Args:
            tokens: The text.
            known_values: Names and numbers from the message's header.
            is_fragment: Whether the text is a few words without their context, which calls for more caution.
        """
        if not len(tokens):
            return []
        text = analyze_text(tokens, self.lexicon)
        matches = find_pattern_identifiers(text)
        features = extract_features(text, matches, self.lexicon.spelling_weights)
        probabilities = self.model.predict_probabilities(features)
        labels = self._label_tokens(text, probabilities)
        for match in matches:
            _add_pattern_match(text, labels, match)
        label_known_values(text, labels, known_values)
        suspicion = probabilities[:, 1:].sum(axis=1)
        label_repeats(text, labels, suspicion >= _MIN_REPEAT_PROBABILITY)
        if is_fragment:
            labels.add_tokens(is_unsafe_in_fragment(text), IdentifierType.NAME)
        label_organizations(text, labels, suspicion >= self.thresholds.adjacent_word)
        extend_identifiers(text, labels, suspicion, self.thresholds)
        if self.uses_english_cues and not is_fragment:
            _apply_english_cues(text, labels)
        complete_words(text, labels)
        return labels.build_identifiers()

    def _label_tokens(self, text: AnalyzedText, probabilities: Float32Array) -> TokenLabels:
        thresholds = compute_thresholds(text, self.thresholds)
        # Negated, so that a probability that is not a number masks its token.
        indices = np.flatnonzero(~(probabilities[:, 1:].sum(axis=1) < thresholds))
        begins, continues = probabilities[indices, 1::2], probabilities[indices, 2::2]
        labels = TokenLabels(text)
        labels.types[indices] = (begins + continues).argmax(axis=1) + 1
        labels.boundaries[indices] = begins.sum(axis=1) > continues.sum(axis=1)
        return labels


def _apply_english_cues(text: AnalyzedText, labels: TokenLabels) -> None:
    cues = find_cues(text.tokens)
    label_people(text, labels, cues)
    label_proper_names(text, labels, cues)
    label_unsafe_numbers(text, labels, cues)
    complete_compounds(text, labels)


def _add_pattern_match(text: AnalyzedText, labels: TokenLabels, match: Identifier) -> None:
    first, last = text.find_token_range(match.start, match.end)
    types = labels.types[first:last]
    # The model's type wins for a postal code, and inside "Hospital 12 de Octubre" and "Avenida Cid, 96".
    enclosing_type = (
        IdentifierType.ADDRESS if match.type == IdentifierType.AGE else IdentifierType.ORGANIZATION
    )
    is_enclosed = (labels.types[max(first - 1, 0) : last] == enclosing_type).all()
    if not (is_enclosed or (match.type == IdentifierType.ID and types.all())):
        labels.add_range(first, last, match.type)
        labels.boundaries[first] |= match.type == IdentifierType.CONTACT


@cache
def load_detector(language: str) -> IdentifierDetector:
    """Load the shipped detector for "en" or "es"."""
    return IdentifierDetector(
        load_lexicon(language),
        IdentifierModel.load(DATA_DIRECTORY / f"model_{language}.npz"),
        THRESHOLDS[language],
        uses_english_cues=language == "en",
    )


def choose_language(text: str) -> str:
    """Return the shipped language whose lexicon has more of the text's words as common ones."""
    hashes = tokenize(text[:_LANGUAGE_SAMPLE_CHARACTERS]).norm_hashes
    return max(
        THRESHOLDS, key=lambda each: get_levels(load_lexicon(each).get_classes(hashes), FREQUENCY).sum()
    )


def find_identifiers(
    text: str, known_values: Sequence[str] = (), language: str | None = None
) -> list[Identifier]:
    """Return the identifiers in a note's text, in text order and without overlaps.

    Args:
        text: The text as received.
        known_values: Names and numbers from the message's header.
        language: "en" or "es". By default it is detected.
    """
    detector = load_detector(language or choose_language(text))
    identifiers = detector.find_identifiers(tokenize(text), known_values)
    layout = find_layout(text)
    if not layout.offset_maps or layout.text.split() == text.split():
        return identifiers
    # Escapes and markup can hide an identifier in the text as received, and the normalized text lacks its
    # page footers, so both are searched.
    for start, end, identifier_type in detector.find_identifiers(tokenize(layout.text), known_values):
        identifiers.append(Identifier(*layout.inverse.map_span(start, end), identifier_type))
    return _merge_overlaps(identifiers)


def mask_fragments(fragments: Sequence[str], known_values: Sequence[str], language: str) -> dict[str, str]:
    """Return the masked form of each short string that has no context, such as a document type."""
    if not fragments:
        return {}
    text = _FRAGMENT_SEPARATOR.join(fragments)
    identifiers = load_detector(language).find_identifiers(tokenize(text), known_values, is_fragment=True)
    masked, offset, result = mask_identifiers(text, identifiers), 0, {}
    for fragment in fragments:
        result[fragment] = masked[offset : offset + len(fragment)]
        offset += len(fragment) + len(_FRAGMENT_SEPARATOR)
    return result


def _merge_overlaps(identifiers: list[Identifier]) -> list[Identifier]:
    merged: list[Identifier] = []
    for identifier in sorted(identifiers):
        if merged and identifier.start < merged[-1].end:
            merged[-1] = merged[-1]._replace(end=max(merged[-1].end, identifier.end))
        else:
            merged.append(identifier)
    return merged
