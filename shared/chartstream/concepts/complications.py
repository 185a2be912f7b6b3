"""Replaces a code whose title denies a complication that the note affirms."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

from chartstream.concepts.icd10cm import load_titles
from chartstream.concepts.qualifiers import find_qualifiers
from chartstream.concepts.semantic_groups import PROBLEM, get_domain
from chartstream.concepts.tables import read_table
from chartstream.concepts.words import WordSet, build_word_set, split_words
from chartstream.records.results import Entity

_NO_CODE, _MENTION_CODE = "-", "*"
_MAX_DISTANCE_CHARACTERS, _MAX_NEIGHBORS = 80, 4
_DENIED_CLAUSE = re.compile(r"without (?:mention of |current |\(acute\) )?((?:(?! with )[^,()]){1,80})")
_CLAUSE_SEPARATOR = re.compile(r" (?:or|without) ")
_LIST_SEPARATOR = re.compile(r",|^ and $")
_SENTENCE_END = re.compile(r"[.;]\s|\n")


class Rule(NamedTuple):
    """`replacement` applies given a code prefix in the note, or a word set in the same sentence."""

    replacement: str
    code_prefixes: tuple[str, ...]
    word_sets: tuple[WordSet, ...]


@lru_cache(maxsize=10_000)
def _parse_word_set(text: str) -> WordSet:
    return build_word_set(split_words(text))


@cache
def load_table_rules() -> dict[str, list[Rule]]:
    rules = defaultdict(list)
    for head, conditions in read_table("complications"):
        codes, replacement = head.split(" = ")
        code_prefixes = tuple(each for each in conditions if each[0].isupper())
        word_sets = tuple(_parse_word_set(each) for each in conditions if each[0].islower())
        for code in codes.split():
            rules[code].append(Rule(replacement, code_prefixes, word_sets))
    return dict(rules)


@cache
def get_rules(code: str) -> tuple[Rule, ...]:
    """Return the table's rules for `code`, then one that withholds it given what its title denies."""
    rules = load_table_rules().get(code, [])
    clauses = _DENIED_CLAUSE.findall(load_titles()[code])
    denied = tuple(_parse_word_set(name) for clause in clauses for name in _CLAUSE_SEPARATOR.split(clause))
    return (*rules, Rule(_NO_CODE, (), denied)) if denied else tuple(rules)


class ComplicationContext:
    """The affirmed diagnoses and symptoms of one note. `codes` has the built-in code of each, by index."""

    def __init__(self, text: str, entities: Sequence[Entity], codes: dict[int, str]) -> None:
        self._text, self._entities, self._codes = text, entities, codes
        self._supporting_codes: dict[tuple[str | None, tuple[str, ...]], str | None] = {}

    def revise_code(self, entity: Entity, code: str) -> str | None:
        """Return `code`, its counterpart with the affirmed complication, or None if that is unknown."""
        if entity.negation not in (None, "found"):
            return code
        attached, listed = self._collect_nearby_word_sets(entity)
        for replacement, code_prefixes, word_sets in get_rules(code):
            supporting_code = self._find_supporting_code(entity.experiencer, code_prefixes)
            if supporting_code or any(
                denied in listed or any(map(denied.issubset, attached)) for denied in word_sets
            ):
                return {_NO_CODE: None, _MENTION_CODE: supporting_code}.get(replacement, replacement)
        return code

    def _find_supporting_code(self, experiencer: str | None, code_prefixes: tuple[str, ...]) -> str | None:
        key = (experiencer, code_prefixes)
        if code_prefixes and key not in self._supporting_codes:
            matches = [
                code
                for index, code in self._codes.items()
                if code.startswith(code_prefixes)
                and _is_supporting_mention(self._entities[index], experiencer)
            ]
            self._supporting_codes[key] = matches[0] if matches else None
        return self._supporting_codes.get(key)

    @cached_property
    def _starts(self) -> list[int]:
        return [entity.start for entity in self._entities]

    def _collect_nearby_word_sets(self, entity: Entity) -> tuple[list[WordSet], list[WordSet]]:
        """Return the affirmed problems in the sentence of `entity`: attached ones, then other list items.

        A list item must equal a complication, as "bowel obstruction, gallstones" names two conditions.
        """
        attached = list(map(_parse_word_set, find_qualifiers(entity, self._text)[0]))
        listed: list[WordSet] = []
        index = bisect_left(self._starts, entity.start)
        for other in self._entities[max(index - _MAX_NEIGHBORS, 0) : index + _MAX_NEIGHBORS + 1]:
            start, end = min(entity.end, other.end), max(entity.start, other.start)
            if (
                0 <= end - start <= _MAX_DISTANCE_CHARACTERS
                and get_domain(other.label) == PROBLEM
                and _is_supporting_mention(other, entity.experiencer)
                and not _SENTENCE_END.search(gap := self._text[start:end])
            ):
                (listed if _LIST_SEPARATOR.search(gap) else attached).append(_parse_word_set(other.text))
        return attached, listed


def _is_supporting_mention(entity: Entity, experiencer: str | None) -> bool:
    return entity.experiencer == experiencer and entity.negation in (None, "found")
