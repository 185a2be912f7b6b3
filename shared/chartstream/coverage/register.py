"""Count the words that mark a text's register: clinical documentation, or an everyday topic.

Medical words alone cannot tell them apart, since a forecast has pressure and depressions, an engine has
valves and leaks, and a computer has viruses.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from chartstream.core.arrays import Int64Array
from chartstream.features.bags import build_word_bag
from chartstream.text.hashing import ABSENT, KeyTable, build_key_table, lookup_keys
from chartstream.text.rule_files import read_groups
from chartstream.text.tokenizer import tokenize

_WORDS_FILE = Path(__file__).with_name("register_words.txt")
_HALF_WEIGHT_NOTE_FRACTION = 0.005
_MIN_EVERYDAY_EXCESS, _MIN_EVERYDAY_FRACTION = 0.5, 0.03


class RegisterCounts(NamedTuple):
    """The numbers of a note's distinct words in each list."""

    clinical: int
    everyday: float

    def is_everyday(self, distinct_word_count: int) -> bool:
        """Return whether everyday words outnumber clinical ones, and are more than a passing mention."""
        return (
            self.everyday - self.clinical > _MIN_EVERYDAY_EXCESS
            and self.everyday > _MIN_EVERYDAY_FRACTION * distinct_word_count
        )


def count_register_words(stems: Int64Array, note_fractions: NDArray[np.floating]) -> RegisterCounts:
    """Count `stems` by list. An everyday word counts less the more annotated notes use it.

    Args:
        stems: A note's distinct words.
        note_fractions: For each, the fraction of annotated notes that contain it.
    """
    clinical, everyday = (lookup_keys(table, stems) != ABSENT for table in _load_tables())
    weights = 1 / (1 + note_fractions[everyday] / _HALF_WEIGHT_NOTE_FRACTION)
    return RegisterCounts(int(np.count_nonzero(clinical)), float(weights.sum()))


@cache
def _load_tables() -> list[KeyTable]:
    bags = (build_word_bag(tokenize(" ".join(group.phrases))) for group in read_groups(_WORDS_FILE))
    return [build_key_table(bag.keys) for bag in bags]
