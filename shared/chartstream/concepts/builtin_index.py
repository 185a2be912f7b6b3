"""The compiled form of the built-in tables and ICD-10-CM's terms, which ships in the package.

It holds hashes rather than ICD's text, and loads in milliseconds. `builtin_compiler` writes it.
"""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple, Self

import msgspec
import numpy as np

from chartstream.concepts.semantic_groups import DRUG, PROBLEM, PROCEDURE
from chartstream.concepts.spelling import SpellingCorrector
from chartstream.concepts.tables import DATA_DIRECTORY

INDEX_PATH = DATA_DIRECTORY / "index.npz"
SYSTEMS = {PROBLEM: "ICD10CM", DRUG: "RXNORM", PROCEDURE: "LOINC"}


class Entry(msgspec.Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """What a name means. With no `codes`, the name is known and has no code.

    Attributes:
        codes: Several for a drug with several ingredients.
        terms: The name of each code. Empty for ICD-10-CM, whose titles come from the tabular list.
        requires_no_site: Whether the code is wrong when the text gives a body site, as for "pain".
        is_drug_class: Whether the name is a class or category rather than a named drug.
    """

    codes: tuple[str, ...]
    terms: tuple[str, ...] = ()
    drug_classes: tuple[str, ...] = ()
    requires_no_site: bool = False
    is_drug_class: bool = False


def merge_entries(entries: Sequence[Entry]) -> Entry:
    """Return the entry of a combination of drugs."""
    terms = {code: term for entry in entries for code, term in zip(entry.codes, entry.terms, strict=True)}
    drug_classes = dict.fromkeys(name for entry in entries for name in entry.drug_classes)
    return Entry(tuple(terms), tuple(terms.values()), tuple(drug_classes))


class CompiledDomain(NamedTuple):
    """One domain's entries by key, its spelling dictionary, and the words of its drug or test names."""

    entries: dict[int, Entry]
    words_by_stem: dict[str, str]
    literal_words: frozenset[str]


class BuiltinIndex:
    """Entries and spelling correctors by domain. `known_word_ids` are the words that are never corrected."""

    def __init__(self, domains: dict[str, CompiledDomain], known_word_ids: frozenset[int]) -> None:
        self.domains = domains
        self.known_word_ids = known_word_ids
        self.correctors: dict[str | None, SpellingCorrector] = {
            name: SpellingCorrector(domain.words_by_stem, known_word_ids)
            for name, domain in domains.items()
            if domain.words_by_stem
        }

    def save(self, path: Path) -> None:
        arrays = {"known_word_ids": np.array(sorted(self.known_word_ids), np.int64)}
        for name, (entries, words_by_stem, literal_words) in self.domains.items():
            entry_indexes = {entry: index for index, entry in enumerate(dict.fromkeys(entries.values()))}
            arrays[f"{name}_keys"] = np.array(list(entries), np.int64)
            arrays[f"{name}_indexes"] = np.array(list(map(entry_indexes.get, entries.values())), np.int32)
            encoded = msgspec.json.encode((list(entry_indexes), words_by_stem, sorted(literal_words)))
            arrays[f"{name}_json"] = np.frombuffer(encoded, np.uint8)
        np.savez_compressed(path, allow_pickle=False, **arrays)

    @classmethod
    def load(cls, path: Path) -> Self:
        domains = {}
        with np.load(path) as arrays:
            for name in SYSTEMS:
                entries, words_by_stem, literal_words = msgspec.json.decode(
                    arrays[f"{name}_json"].tobytes(), type=tuple[list[Entry], dict[str, str], frozenset[str]]
                )
                keys, indexes = arrays[f"{name}_keys"].tolist(), arrays[f"{name}_indexes"].tolist()
                entries_by_key = dict(zip(keys, map(entries.__getitem__, indexes), strict=True))
                domains[name] = CompiledDomain(entries_by_key, words_by_stem, literal_words)
            return cls(domains, frozenset(arrays["known_word_ids"].tolist()))


@cache
def load_builtin_index() -> BuiltinIndex:
    return BuiltinIndex.load(INDEX_PATH)
