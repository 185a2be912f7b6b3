"""The feature blocks of Haridas and Kim (2020), and embeddings. Each maps a note to a bag of terms."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from chartstream.core.arrays import BoolArray, Int64Array
from chartstream.features.bags import Bag, build_bag, build_word_bag, hash_pairs, is_word
from chartstream.features.vocabulary import Vocabulary
from chartstream.records.notes import Section
from chartstream.text.hashing import ABSENT
from chartstream.text.phrase_matcher import PhraseMatcher
from chartstream.text.tokenizer import Tokens, tokenize

Block = Literal["words", "embeddings", "unigrams", "bigrams", "trigrams", "headings", "concepts"]
type Bags = Mapping[Block, Bag]

BLOCKS: tuple[Block, ...] = get_args(Block)
DEFAULT_WEIGHTS: Mapping[Block, float] = {"words": 1, "embeddings": 1}

_WORD_INPUT_BLOCKS: tuple[Block, ...] = ("words", "embeddings", "unigrams")


@dataclass(frozen=True, eq=False)
class FeatureExtractor:
    """Extracts the input bags of `blocks`. `concepts` maps lexicon terms to integer concept codes."""

    blocks: tuple[Block, ...]
    vocabulary: Vocabulary
    concepts: PhraseMatcher | None = None

    def extract_bags(self, tokens: Tokens, sections: Sequence[Section]) -> Bags:
        """Extract one bag per input block. The `words` bag is always included."""
        bags: dict[Block, Bag] = {"words": build_word_bag(tokens)}
        if "bigrams" in self.blocks:
            bags["bigrams"] = build_bag(self._hash_medical_ngrams(tokens, 2))
        if "trigrams" in self.blocks:
            bags["trigrams"] = build_bag(self._hash_medical_ngrams(tokens, 3))
        if "headings" in self.blocks:
            bags["headings"] = build_bag(_hash_heading_ngrams(sections))
        if self.concepts is not None:
            bags["concepts"] = build_bag(self.concepts.find_matches(tokens).values.astype(np.int64))
        return bags

    def _hash_medical_ngrams(self, tokens: Tokens, length: int) -> Int64Array:
        return _hash_ngrams(
            tokens.stem_hashes, self.vocabulary.find_rows(tokens.stem_hashes) != ABSENT, length
        )


def get_input_block(block: Block) -> Block:
    """Return the key of the bag that `block` is computed from."""
    return "words" if block in _WORD_INPUT_BLOCKS else block


def _hash_heading_ngrams(sections: Sequence[Section]) -> Int64Array:
    tokens = tokenize(" | ".join(section.heading for section in sections))
    return np.concatenate([_hash_ngrams(tokens.stem_hashes, is_word(tokens), length) for length in (1, 2, 3)])


def _hash_ngrams(stems: Int64Array, token_mask: BoolArray, length: int) -> Int64Array:
    """Hash every sequence of `length` consecutive tokens that are all in `token_mask`."""
    hashes, valid = stems, token_mask
    for offset in range(1, length):
        hashes, valid = hash_pairs(hashes[:-1], stems[offset:]), valid[:-1] & token_mask[offset:]
    return hashes[valid]
