"""Data augmentation that makes edited prose resemble clinical notes, resampled in each epoch."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path
from random import Random
from string import ascii_lowercase

from msgspec.structs import replace

from chartstream.concepts.lexicon_files import read_terms
from chartstream.records.notes import Note
from chartstream.text.layout.edits import Edit, apply_edits
from chartstream.text.layout.layout import Layout
from chartstream.training.config import Augment
from chartstream.training.datasets import map_note

_SHORTHAND = {
    "patient": "pt",
    "with": "w/",
    "without": "w/o",
    "history of": "h/o",
    "history": "hx",
    "complains of": "c/o",
    "status post": "s/p",
    "rule out": "r/o",
    "follow up": "f/u",
    "due to": "d/t",
    "secondary to": "2/2",
    "symptoms": "sx",
    "treatment": "tx",
    "diagnosis": "dx",
    "and": "&",
    "left": "L",
    "right": "R",
    "bilateral": "b/l",
    "negative": "neg",
    "positive": "pos",
    "continue": "cont",
    "the": "",
    "a": "",
    "was": "",
    "is": "",
    "has": "",
}
_SHORTHAND_PHRASE = re.compile(rf"\b({'|'.join(_SHORTHAND)})(?= )", re.IGNORECASE)
_SEPARATOR = re.compile(r",? (?:and|or|y|o|ni) |[,;] ")
# No check boxes, which would contradict the entities' attributes.
_BULLETS = ("\n", "\n- ", "\n* ", "\n• ", " / ", "; ", "/")
_WORD = re.compile(r"\b[A-Za-z]+\b")
_MIN_MISSPELLED_LENGTH, _MAX_EXPANSION_WORDS = 5, 5
_UPPERCASE_ABBREVIATION_PROBABILITY, _MAX_UPPERCASE_ABBREVIATION_LENGTH = 0.7, 4


def edit_note(note: Note, edits: Iterable[Edit]) -> Note:
    """Apply `edits`, and move entities and modifiers with their text.

    An edit is skipped if it overlaps an earlier one in `edits`, contains the boundary of an entity or a
    modifier, or deletes text at such a boundary.
    """
    boundaries, edited = bytearray(len(note.text) + 1), bytearray(len(note.text))
    for span in note.entities or ():
        boundaries[span.start] = boundaries[span.end] = 1
        for modifier in span.modifiers or ():
            boundaries[modifier.start] = boundaries[modifier.end] = 1
    kept = []
    for edit in edits:
        start, end, replacement = edit
        is_deletion_at_boundary = not replacement and (boundaries[start] or boundaries[end])
        if not (is_deletion_at_boundary or 1 in boundaries[start + 1 : end] or 1 in edited[start:end]):
            edited[start:end] = b"\1" * (end - start)
            kept.append(edit)
    text, offset_map = apply_edits(note.text, sorted(kept))
    return map_note(note, Layout(note.text, text, (offset_map,)))


class Augmenter:
    """Applies random augmentations. Mention replacement samples uniformly from distinct mentions."""

    def __init__(self, rates: Augment, notes: Iterable[Note], seed: int) -> None:
        self._rates = rates
        self._random = Random(seed)
        self._mentions = _group_texts(
            (span.label, note.text[span.start : span.end]) for note in notes for span in note.entities or ()
        )
        self._terms = _read_term_table(rates.term_table) if rates.term_table else {}
        self._abbreviations = (
            _read_abbreviation_table(rates.abbreviation_table) if rates.abbreviation_table else {}
        )

    def __call__(self, note: Note) -> Note:
        words = list(_WORD.finditer(note.text)) if self._rates.abbreviations or self._rates.typos else []
        edits = [
            *self._replace_mentions(note),
            *self._convert_series_to_lists(note),
            *self._abbreviate_phrases(note.text, words),
            *self._apply_shorthand(note.text),
            *self._misspell_words(words),
        ]
        note = edit_note(note, edits)
        for rate, change_case in ((self._rates.capitals, str.upper), (self._rates.lowercase, str.lower)):
            # A few letters, such as ß, change length with their case.
            if self._sample_bernoulli(rate) and len(text := change_case(note.text)) == len(note.text):
                return replace(note, text=text)
        return note

    def _replace_mentions(self, note: Note) -> Iterator[Edit]:
        for span in note.entities or ():
            if self._sample_bernoulli(self._rates.swaps):
                yield Edit(span.start, span.end, self._random.choice(self._mentions[span.label]))
            elif span.label in self._terms and self._sample_bernoulli(self._rates.terms):
                term = self._random.choice(self._terms[span.label])
                is_title_case = note.text[span.start : span.start + 2].istitle()
                yield Edit(span.start, span.end, term[0].upper() + term[1:] if is_title_case else term)

    def _convert_series_to_lists(self, note: Note) -> Iterator[Edit]:
        if self._sample_bernoulli(self._rates.lists):
            bullet = self._random.choice(_BULLETS)
            for previous, following in pairwise(note.entities or ()):
                if _SEPARATOR.fullmatch(note.text, previous.end, following.start):
                    yield Edit(previous.end, following.start, bullet)

    def _abbreviate_phrases(self, text: str, words: Sequence[re.Match[str]]) -> Iterator[Edit]:
        for index in self._sample_indexes(len(words), self._rates.abbreviations):
            start = words[index].start()
            for last_word in reversed(words[index : index + _MAX_EXPANSION_WORDS]):
                if candidates := self._abbreviations.get(text[start : last_word.end()].lower()):
                    short = self._random.choice(candidates)
                    if len(short) <= _MAX_UPPERCASE_ABBREVIATION_LENGTH and self._sample_bernoulli(
                        _UPPERCASE_ABBREVIATION_PROBABILITY
                    ):
                        short = short.upper()
                    yield Edit(start, last_word.end(), short)

    def _apply_shorthand(self, text: str) -> Iterator[Edit]:
        for match in _SHORTHAND_PHRASE.finditer(text) if self._rates.shorthand else ():
            if self._sample_bernoulli(self._rates.shorthand):
                short = _SHORTHAND.get(match[0].lower(), match[0])
                # A deleted word takes the space before it along.
                yield Edit(
                    match.start() - (not short and text.endswith(" ", 0, match.start())), match.end(), short
                )

    def _misspell_words(self, words: Sequence[re.Match[str]]) -> Iterator[Edit]:
        """Delete, transpose, double or substitute one letter. The token count does not change."""
        for match in (words[index] for index in self._sample_indexes(len(words), self._rates.typos)):
            if len(word := match[0]) >= _MIN_MISSPELLED_LENGTH:
                index = self._random.randrange(1, len(word) - 1)
                first, second = word[index], word[index + 1]
                other = self._random.choice("aeiou" if first in "aeiou" else ascii_lowercase)
                other = other.upper() if first.isupper() else other
                pair = self._random.choice((second, second + first, 2 * first + second, other + second))
                yield Edit(match.start(), match.end(), word[:index] + pair + word[index + 2 :])

    def _sample_indexes(self, count: int, rate: float) -> list[int]:
        return self._random.sample(range(count), self._random.binomialvariate(count, rate))

    def _sample_bernoulli(self, rate: float) -> bool:
        return self._random.random() < rate


def _group_texts(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    groups = defaultdict(set)
    for key, text in pairs:
        groups[key].add(text)
    return {key: sorted(texts) for key, texts in groups.items()}


@cache
def _read_term_table(path: Path) -> dict[str, list[str]]:
    return _group_texts((term.category, term.text) for term in read_terms(path))


@cache
def _read_abbreviation_table(path: Path) -> dict[str, list[str]]:
    return _group_texts((term.category.lower(), term.text) for term in read_terms(path))
