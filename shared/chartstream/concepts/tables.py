"""The format of the built-in tables: one "head: name | name" row per line.

Braces expand as in a shell, and lines that start with # are comments.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from chartstream.text.rule_files import expand_braces

DATA_DIRECTORY = Path(__file__).with_name("data")


class Row(NamedTuple):
    head: str
    names: list[str]


def read_table(table_name: str) -> Iterator[Row]:
    """Yield the rows of `data/{table_name}.txt`, in file order."""
    for line in (DATA_DIRECTORY / f"{table_name}.txt").read_text(encoding="utf-8").splitlines():
        if line and not line.startswith("#"):
            head, _, patterns = line.partition(": ")
            names = patterns.split(" | ")
            if "{" in patterns:
                names = [name for pattern in names for name in expand_braces(pattern, table_name)]
            yield Row(head, names)


def read_word_lists() -> dict[str, frozenset[str]]:
    """Return the lists of `word_lists.txt` by name. Rows with the same head are merged."""
    word_lists: dict[str, frozenset[str]] = {}
    for list_name, lines in read_table("word_lists"):
        word_lists[list_name] = word_lists.get(list_name, frozenset()).union(*map(str.split, lines))
    return word_lists


WORD_LISTS = read_word_lists()
