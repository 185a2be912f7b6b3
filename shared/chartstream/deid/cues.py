"""The English phrases of `cues.txt`, which tell the rules what the next words are likely to be."""

from dataclasses import dataclass, field
from functools import cache

import numpy as np

from chartstream.core.arrays import Int32Array
from chartstream.deid.word_groups import DATA_DIRECTORY
from chartstream.text.rule_files import read_groups
from chartstream.text.tokenizer import Tokens, tokenize


class Cue:
    """One bit for each group in `cues.txt`."""

    ORGANIZATION = 1 << 0
    FIELD = 1 << 1
    LOCATION = 1 << 2
    VENUE = 1 << 3
    PREPOSITION = 1 << 4
    PERSON = 1 << 5
    DATE = 1 << 6
    NUMBER = 1 << 7
    GENERIC = 1 << 8
    STOP = 1 << 9
    ABBREVIATION = 1 << 10
    SUFFIX = 1 << 11
    HEAD = 1 << 12
    BUSINESS = 1 << 13


# These groups list single words, which describe their own token. The others describe the next token.
_WORD_CUES = Cue.GENERIC | Cue.STOP | Cue.ABBREVIATION | Cue.SUFFIX | Cue.HEAD | Cue.BUSINESS


@dataclass
class _TrieNode:
    mask: int = 0
    children: dict[int, _TrieNode] = field(default_factory=dict)


def find_cues(tokens: Tokens) -> Int32Array:
    """Return, per token, the `Cue` bits of its own word and of the phrases that precede it on its line."""
    hashes, root = tokens.norm_hashes.tolist(), _load_trie()
    masks = [0] * len(hashes)
    for first, key in enumerate(hashes):
        node, index = root.children.get(key), first
        while node:
            masks[index] |= node.mask
            index += 1
            node = node.children.get(hashes[index]) if index < len(hashes) else None
    phrase_ends = np.array(masks, np.int32)
    cues = phrase_ends & _WORD_CUES
    cues[1:] |= np.where(tokens.newline_counts[1:] == 0, phrase_ends[:-1] & ~_WORD_CUES, 0)
    return cues


@cache
def _load_trie() -> _TrieNode:
    root = _TrieNode()
    for group in read_groups(DATA_DIRECTORY / "cues.txt"):
        bit = getattr(Cue, group.name[0].upper())
        for phrase in " ".join(group.phrases).split() if bit & _WORD_CUES else group.phrases:
            node = root
            for key in tokenize(phrase).norm_hashes.tolist():
                node = node.children.setdefault(key, _TrieNode())
            node.mask |= bit
    return root
