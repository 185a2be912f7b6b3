"""Groups of context words, such as titles and units, that the patterns and the model's features share."""

from functools import cache
from pathlib import Path

import numpy as np

from chartstream.core.arrays import Int32Array
from chartstream.text.hashing import KeyTable, build_key_table, lookup_keys
from chartstream.text.rule_files import read_groups
from chartstream.text.tokenizer import Tokens, tokenize

DATA_DIRECTORY = Path(__file__).parent / "data"


class Group:
    """One bit for each group in `word_groups.txt`. Plain integers are faster than `IntFlag`."""

    TITLE = 1 << 0
    CREDENTIAL = 1 << 1
    RELATIVE = 1 << 2
    ROLE = 1 << 3
    ORGANIZATION = 1 << 4
    DEPARTMENT = 1 << 5
    STREET = 1 << 6
    EPONYM = 1 << 7
    UNIT = 1 << 8
    MEASUREMENT = 1 << 9
    RATIO = 1 << 10
    ID = 1 << 11
    ROOM = 1 << 12
    CALENDAR = 1 << 13
    DATE_CUE = 1 << 14
    FUNCTION = 1 << 15
    CONNECTOR = 1 << 16
    REPORTING = 1 << 17
    AGE = 1 << 18


def get_word_groups(tokens: Tokens) -> Int32Array:
    """Return each token's groups as a bit mask of `Group` values."""
    return np.maximum(lookup_keys(_load_table(), tokens.norm_hashes), 0)


@cache
def _load_table() -> KeyTable:
    masks: dict[int, int] = {}
    for group in read_groups(DATA_DIRECTORY / "word_groups.txt"):
        bit = getattr(Group, group.name[0].upper())
        for key in tokenize(" ".join(group.phrases)).norm_hashes.tolist():
            masks[key] = masks.get(key, 0) | bit
    return build_key_table(np.array(list(masks), np.int64), np.array(list(masks.values()), np.int32))
