"""A site's own vocabularies. To favor precision, a term must match the whole mention."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple, Self

from chartstream.concepts.conventions import is_default_term
from chartstream.concepts.index import TermIndex, compute_code_key, open_index
from chartstream.concepts.lexicon_files import find_lexicon_files
from chartstream.concepts.semantic_groups import get_domain, get_semantic_group
from chartstream.concepts.tables import WORD_LISTS
from chartstream.concepts.terms import Term
from chartstream.concepts.words import build_word_set, compute_key, split_words

_MAX_ACRONYM_LENGTH = 6
_HOMOGRAPHS = WORD_LISTS["homographs"]
_LOCANT = re.compile(r"\d+|[a-z]|alpha|beta|gamma|cis|trans")


class Match(NamedTuple):
    """`is_direct` is false if `term` only implies the mention, and so does not override a built-in code."""

    term: Term
    is_direct: bool


class Lexicon:
    """The terms of one or more files, and their codes."""

    def __init__(self, indexes: Sequence[TermIndex]) -> None:
        self._indexes = indexes

    @classmethod
    def load(cls, path: Path | str) -> Self:
        """Load a lexicon in any supported format, a file written by `save`, or a directory of those.

        Raises:
            ChartstreamError: If a file is unreadable or malformed, or has no term with an id.
        """
        return cls(list(map(open_index, find_lexicon_files(Path(path)))))

    def save(self, path: Path | str) -> None:
        """Write the compiled lexicon. `path` must end in `.npz` for `load` to recognize it."""
        index = self._indexes[0] if len(self._indexes) == 1 else TermIndex.from_terms(self.iter_terms())
        index.save(Path(path))

    def iter_terms(self) -> Iterator[Term]:
        return chain.from_iterable(index.iter_terms() for index in self._indexes)

    def find_code(self, system: str, code: str) -> Term | None:
        """Return the term that holds the OMOP ids of `code`, if an OMOP vocabulary lists it."""
        return next(self._find_terms(compute_code_key(system, code)), None)

    def find_matches(self, text: str, label: str, variants: Iterable[list[str]]) -> list[Match]:
        """Return the matches of the mention `text`. The first variant that a system lists decides."""
        matches: dict[str, list[Match]] = {}
        for words in variants:
            key = sum(build_word_set(words))
            terms = [term for term in self._find_terms(key) if _is_compatible(term, text, label, words)]
            for system in dict.fromkeys(term.system for term in terms if term.system not in matches):
                selected = _select_terms(
                    [term for term in terms if term.system == system], text, label, words
                )
                # An ambiguous name has no code, rather than the code of a less literal variant.
                matches[system] = [
                    Match(term, term.role != "indirect" and compute_key(term.text) == key)
                    for term in selected
                ]
        return list(chain.from_iterable(matches.values()))

    def _find_terms(self, key: int) -> Iterator[Term]:
        return chain.from_iterable(index.find_terms(key) for index in self._indexes)


def load_lexicons(paths: Sequence[Path]) -> tuple[Lexicon, ...]:
    return tuple(map(Lexicon.load, paths))


def _is_compatible(term: Term, text: str, label: str, words: list[str]) -> bool:
    domain, term_domain = get_domain(label), get_domain(term.category)
    if domain and term_domain and domain != term_domain:
        return False
    term_words = split_words(term.text)
    if _is_acronym(term.text):
        is_distinctive = len(term.text) > 2 and term.text.lower() not in _HOMOGRAPHS
        return term_words == words and (term.text in text or is_distinctive)
    if _is_acronym(text) and len(words) == 1 and words[0] == text.lower():
        return term_words == words  # Stemming would match TIPS to "tip".
    # Order matters among the numbers and letters of a chemical's name, or of "trisomy 13 type 2".
    locants, term_locants = (list(filter(_LOCANT.fullmatch, each)) for each in (words, term_words))
    return min(len(locants), len(term_locants)) < 2 or locants == term_locants


def _is_acronym(text: str) -> bool:
    return len(text) <= _MAX_ACRONYM_LENGTH and text.isupper()


def _select_terms(terms: list[Term], text: str, label: str, words: list[str]) -> list[Term]:
    """Filter one system's `terms` by each preference in order. Return none if unrelated codes remain."""
    semantic_group, key = get_semantic_group(label), sum(build_word_set(words))
    preferences: list[Callable[[Term], bool]] = [
        lambda term: term.role != "indirect",
        lambda term: is_default_term(term.text),
        lambda term: split_words(term.text) == words,
        lambda term: compute_key(term.text) == key,
        lambda term: semantic_group is not None and get_semantic_group(term.category) == semantic_group,
        lambda term: term.text.isupper() == text.isupper(),
        lambda term: term.preferred and not _is_acronym(text),
    ]
    for preference in preferences:
        if len(terms) > 1:
            terms = list(filter(preference, terms)) or terms
    terms_by_code = {term.code: term for term in reversed(terms)}
    if all(term.role == "ingredient" for term in terms):
        return list(reversed(terms_by_code.values()))
    longest = max(terms_by_code, key=len)
    is_one_branch = "." in longest and all(map(longest.startswith, terms_by_code))
    return [terms_by_code[longest]] if len(terms_by_code) == 1 or is_one_branch else []
