"""Links a mention to the built-in ICD-10-CM, RxNorm and LOINC codes."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import NamedTuple

from chartstream.concepts.abbreviations import load_abbreviations
from chartstream.concepts.builtin_index import SYSTEMS, Entry, load_builtin_index, merge_entries
from chartstream.concepts.icd10cm import SIDES, load_titles, refine_by_side
from chartstream.concepts.qualifiers import NO_QUALIFIERS, Qualifiers
from chartstream.concepts.semantic_groups import DRUG, PROBLEM
from chartstream.concepts.tables import WORD_LISTS
from chartstream.concepts.variants import iter_variants
from chartstream.concepts.words import WordSet, build_word_set, compute_stem, split_words
from chartstream.records.results import Concept

MENTION_CACHE_SIZE = 50_000

_MIN_DISTINCTIVE_STEM = 6
_INGREDIENT_SEPARATOR = re.compile(r"[-/+&–]|\b(?:and|with|plus|con|y)\b", re.IGNORECASE)
_POSITION_WORDS, _NEEDS_CONTEXT = WORD_LISTS["position"], WORD_LISTS["needs context"]
_NO_WORDS: WordSet = frozenset()
_SIDE_BY_WORD_SET = {build_word_set([side]): side for side in SIDES}
_SIDE_BY_INITIAL = {"l": "left", "r": "right"}
_SIDE_IDS = frozenset().union(*_SIDE_BY_WORD_SET)
_ACUTE, _CHRONIC = build_word_set(["acute"]), build_word_set(["chronic"])
_REFINING_IDS = _SIDE_IDS | _ACUTE | _CHRONIC


class Links(NamedTuple):
    """A mention's codes. `problem_code` is its built-in ICD-10-CM code, if that is among `concepts`."""

    concepts: tuple[Concept, ...] = ()
    drug_classes: tuple[str, ...] | None = None
    problem_code: str | None = None


NO_LINKS = Links()


class BuiltinLinker:
    """Gives the most specific code that a mention and its qualifiers support, or none."""

    def __init__(self) -> None:
        self._domains = load_builtin_index().domains
        self._problems = self._domains[PROBLEM].entries
        self._titles = load_titles()
        self._get_word_sets = lru_cache(maxsize=MENTION_CACHE_SIZE)(self._compute_word_sets)

    def link_mention(self, text: str, domain: str | None, qualifiers: Qualifiers = NO_QUALIFIERS) -> Links:
        if text in _NEEDS_CONTEXT or text.lower() in _NEEDS_CONTEXT:
            return NO_LINKS
        if domain == PROBLEM:
            code = self._find_problem_code(text, qualifiers)
            return build_problem_links(code) if code else NO_LINKS
        if domain in self._domains and (entry := self.find_entry(text, domain)):
            concepts = zip(entry.codes, entry.terms, strict=True)
            system = SYSTEMS[domain]
            return Links(tuple(Concept(*concept, system) for concept in concepts), entry.drug_classes or None)
        return NO_LINKS

    def find_entry(self, text: str, domain: str) -> Entry | None:
        """Return the entry of a drug or test. A drug may be written as its ingredients, if all are known."""
        entries, _, literal_words = self._domains[domain]
        for words in iter_variants(text, domain):
            # Spanish names and misspellings have a listed drug's stem. Tests are matched only as listed.
            if domain == DRUG or _are_listed(words, literal_words):
                entry = entries.get(sum(build_word_set(words)))
                if entry and (
                    literal_words.issuperset(words)
                    or _are_listed([word for word in words if not _has_long_stem(word)], literal_words)
                ):
                    return entry
        if domain == DRUG and len(names := _INGREDIENT_SEPARATOR.split(text)) > 1:
            parts = [part for name in names if (part := self.find_entry(name, DRUG)) and part.codes]
            if len(parts) == len(names):
                return merge_entries(parts)
        return None

    def _compute_word_sets(self, text: str) -> tuple[WordSet, ...]:
        """Return the variants of a problem, up to the first that has an entry."""
        word_sets = []
        for words in iter_variants(text, PROBLEM):
            if word_set := build_word_set(words):
                word_sets.append(word_set)
                if sum(word_set) in self._problems:
                    break
        return tuple(word_sets)

    def _find_problem_code(self, text: str, qualifiers: Qualifiers) -> str | None:
        entries, word_sets = self._problems, self._get_word_sets(text)
        if not word_sets:
            return None
        if qualifiers is NO_QUALIFIERS and len(word_sets) == 1 and word_sets[0].isdisjoint(_REFINING_IDS):
            entry = entries.get(sum(word_sets[0]))
            return entry.codes[0] if entry and entry.codes and entry.codes[0] in self._titles else None
        phrases, body_sites = qualifiers
        phrase_sets, side_set = _parse_phrases(phrases)
        if not _SIDE_IDS.isdisjoint(word_sets[0]):
            side_set |= word_sets[0] & _SIDE_IDS
        site_readings = _parse_body_sites(body_sites)
        for word_set in word_sets:
            # Most sets are empty, and a union would copy the other operand.
            for site_set, site_side_set in site_readings:
                side_ids = side_set | site_side_set if site_side_set else side_set
                located = word_set | site_set if site_set else word_set
                for phrase_set in phrase_sets:
                    qualified = located | phrase_set if phrase_set else located
                    entry = entries.get(sum(qualified | side_ids)) if side_ids else None
                    entry = entry or entries.get(sum(qualified))
                    if entry is None:
                        continue
                    if not entry.codes or (entry.requires_no_site and body_sites):
                        return None
                    stated = word_sets[0] | phrase_sets[0]
                    return self._refine_code(entry.codes[0], stated, _SIDE_BY_WORD_SET.get(side_ids))
        return None

    def _refine_code(self, code: str, stated: WordSet, side: str | None) -> str | None:
        """Add `side` to `code`. Return None if its title contradicts the `stated` acuity."""
        # The installed edition may be newer than the index, and have deleted the code.
        title = self._titles.get(code)
        is_acute, is_chronic = stated >= _ACUTE, stated >= _CHRONIC
        if not title or (
            is_acute != is_chronic
            and ("acute" in title.lower(), "chronic" in title.lower()) == (is_chronic, is_acute)
        ):
            return None
        return refine_by_side(code, side) if side else code


def _are_listed(words: list[str], literal_words: frozenset[str]) -> bool:
    """Whether each word is in the tables, or is the plural of one that is."""
    return literal_words.issuperset(words) or all(
        word in literal_words or word.removesuffix("s") in literal_words for word in words
    )


def _has_long_stem(word: str) -> bool:
    """A short stem does not identify a drug: GenTeal is not "gent"."""
    return len(compute_stem(word)) >= _MIN_DISTINCTIVE_STEM


@cache
def build_problem_links(code: str) -> Links:
    return Links((Concept(code, load_titles()[code], SYSTEMS[PROBLEM]),), problem_code=code)


def _parse_words(text: str) -> list[str]:
    words = load_abbreviations(PROBLEM).expand_words(split_words(text), text)
    return [_SIDE_BY_INITIAL.get(word, word) for word in words]


@lru_cache(maxsize=MENTION_CACHE_SIZE)
def _parse_phrases(phrases: tuple[str, ...]) -> tuple[tuple[WordSet, ...], WordSet]:
    """Return the combinations of `phrases` to try, the largest first, and the sides that they name."""
    word_sets = [build_word_set(_parse_words(phrase)) for phrase in phrases]
    side_set = _NO_WORDS.union(*word_sets) & _SIDE_IDS
    word_sets = [word_set for word_set in word_sets if word_set and not word_set & _SIDE_IDS]
    prefixes = (_NO_WORDS.union(*word_sets[:count]) for count in range(len(word_sets), 0, -1))
    return tuple(dict.fromkeys((*prefixes, *word_sets, _NO_WORDS))), side_set


@lru_cache(maxsize=MENTION_CACHE_SIZE)
def _parse_body_sites(body_sites: tuple[str, ...]) -> tuple[tuple[WordSet, WordSet], ...]:
    """Return the site words and side words of each reading to try, ending with no site."""
    readings = list(_iter_site_readings(body_sites))
    distinct = dict.fromkeys((*readings, readings[0] & _SIDE_IDS))
    return tuple([(reading - _SIDE_IDS, reading & _SIDE_IDS) for reading in distinct])


def _iter_site_readings(body_sites: tuple[str, ...]) -> Iterator[WordSet]:
    sites = list(map(_parse_words, body_sites))
    if len(sites) != 1:
        sites.insert(0, [word for site in sites for word in site])
    for words in sites:
        yield build_word_set(words)
        essential_words = [word for word in words if word not in _POSITION_WORDS]
        if len(essential_words) < len(words):
            yield build_word_set(essential_words)
        # "Obturator lymph nodes" are lymph nodes, but "bladder neck" is no neck.
        if len(essential_words) > 2:
            yield build_word_set(essential_words[-2:])
