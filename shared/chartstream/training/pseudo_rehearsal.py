"""Pseudo-rehearsal (Robins 1995): limit forgetting in fine-tuning without the original notes.

A bundle stores bigram counts for each training source. On text sampled from those counts, the fine-tuned
model is trained to match the base model's scores.
"""

import gzip
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from random import Random
from typing import Self

import msgspec

from chartstream.records.base import VersionedRecord
from chartstream.records.notes import Note

BIGRAM_FILE = "word_pairs.json.gz"

_TOKEN_WITH_WHITESPACE = re.compile(r"\s{0,2}(?:\w{1,30}|[^\w\s])")
_MIN_DOCUMENT_FREQUENCY = 2
_MAX_NOTES_PER_SOURCE = 500
_GENERATED_WORD_COUNT = 140

BigramCounts = dict[str, dict[str, int]]


class BigramModel(VersionedRecord, frozen=True):
    """Bigram counts per source. Longer n-grams, and words that occur in only one note, are not stored."""

    sources: tuple[BigramCounts, ...] = ()

    @classmethod
    def load(cls, directory: Path) -> Self:
        return msgspec.json.decode(gzip.decompress((directory / BIGRAM_FILE).read_bytes()), type=cls)

    def save(self, directory: Path) -> None:
        encoded = msgspec.json.encode(self, order="sorted")
        (directory / BIGRAM_FILE).write_bytes(gzip.compress(encoded, mtime=0))

    def add_notes(self, notes: Sequence[Note]) -> Self:
        """Return a copy with the bigram counts of each source in `notes` appended."""
        by_source = defaultdict(list)
        for note in notes:
            by_source[note.source].append(note.text)
        return type(self)((*self.sources, *filter(None, map(_count_bigrams, by_source.values()))))

    def generate_texts(self, seed: int) -> Iterator[str]:
        """Yield texts indefinitely, sampling a source in proportion to the square root of its size."""
        random = Random(seed)
        chains = [
            {word: list(Counter(counts).elements()) for word, counts in source.items()}
            for source in self.sources
        ]
        weights = [sum(map(len, chain.values())) ** 0.5 for chain in chains]
        while chains:
            [chain] = random.choices(chains, weights)
            words = [random.choice(list(chain))]
            while len(words) < _GENERATED_WORD_COUNT:
                words.append(random.choice(chain[words[-1]]))
            yield "".join(words)


def _count_bigrams(texts: list[str]) -> BigramCounts:
    sampled = Random(0).sample(texts, min(len(texts), _MAX_NOTES_PER_SOURCE))
    notes = [_TOKEN_WITH_WHITESPACE.findall(f"\n\n{text}") for text in sampled]
    document_frequencies = Counter(word for note in notes for word in {each.strip().lower() for each in note})
    words = [
        each
        for note in notes
        for each in note
        if document_frequencies[each.strip().lower()] >= _MIN_DOCUMENT_FREQUENCY
    ]
    bigrams: dict[str, Counter[str]] = defaultdict(Counter)
    # Wrap around from the last word to the first, so that every word has a successor.
    for word, successor in pairwise(words + words[:1]):
        bigrams[word][successor] += 1
    return {word: dict(counts) for word, counts in bigrams.items()}
