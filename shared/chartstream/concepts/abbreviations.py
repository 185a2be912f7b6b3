"""Expands clinical abbreviations. An ambiguous one is resolved by its label, section and nearby words."""

import re
from functools import cache

from chartstream.concepts.semantic_groups import PROCEDURE
from chartstream.concepts.tables import WORD_LISTS, read_table
from chartstream.concepts.words import split_words
from chartstream.records.results import Entity

_HOMOGRAPHS = WORD_LISTS["homographs"]
_WINDOW_CHARACTERS, _VALUE_CHARACTERS = 160, 24
_VALUE_END = re.compile(r"[,;\n]|\. ")
_NO_LONG_FORM, _DEFAULT_CUE = "?", "default"


class Abbreviations:
    """The abbreviations of one domain, and its other names whose meaning depends on context.

    Attributes:
        ambiguous: For each such name, its long forms by cue. A cue is a nearby word, ">word" in a test's
            value, or "@category" of the section.
    """

    def __init__(self, domain: str) -> None:
        self._domain = domain
        self.ambiguous: dict[str, dict[str, str]] = {}
        self._long_forms: dict[str, str] = {}
        for head, cues in read_table("senses"):
            row_domain, _, definition = head.partition(" ")
            if row_domain == domain:
                short_forms, long_form = definition.split(" = ")
                for short_form in short_forms.lower().split(", "):
                    self._add_sense(short_form, "" if long_form == _NO_LONG_FORM else long_form, cues)
        for head, names in read_table("abbreviations"):
            row_domain, _, long_form = head.partition(" ")
            if row_domain == domain:
                self._long_forms |= dict.fromkeys(map(str.lower, names), long_form)

    def _add_sense(self, short_form: str, long_form: str, cues: list[str]) -> None:
        senses = self.ambiguous.setdefault(short_form, {})
        senses |= dict.fromkeys(" ".join(cues).split(), long_form)
        if senses.pop(_DEFAULT_CUE, None):
            self._long_forms[short_form] = long_form

    def expand_words(self, words: list[str], text: str) -> list[str]:
        """Replace the abbreviations in `words`, which were split from `text`, by their long forms."""
        if self._long_forms.keys().isdisjoint(words):
            return words
        expanded = []
        for word in words:
            long_form = self._long_forms.get(word)
            if long_form and (word not in _HOMOGRAPHS or word.upper() in text):
                expanded += split_words(long_form)
            else:
                expanded.append(word)
        return expanded

    def resolve_sense(self, senses: dict[str, str], entity: Entity, text: str) -> str:
        """Return the long form whose cue is nearest to `entity` in the note's `text`, else the mention."""
        mention = text[entity.start : entity.end]
        if mention.lower() in _HOMOGRAPHS and not mention.isupper():
            return mention
        before = text[max(entity.start - _WINDOW_CHARACTERS, 0) : entity.start]
        if self._domain == PROCEDURE:
            # A specimen or panel is named before its tests, in the same sentence.
            value = _VALUE_END.split(text[entity.end : entity.end + _VALUE_CHARACTERS], maxsplit=1)[0]
            sentence = before.rpartition(". ")[2].rpartition("\n")[2]
            value_cues = [">number" if word[0].isdigit() else f">{word}" for word in split_words(value)]
            cues = [*value_cues, *reversed(split_words(sentence))]
        else:
            after = text[entity.end : entity.end + _WINDOW_CHARACTERS]
            distances = [*enumerate(reversed(split_words(before))), *enumerate(split_words(after))]
            cues = [word for _, word in sorted(pair for pair in distances if pair[1] in senses)]
        cue = next(filter(senses.__contains__, cues), f"@{entity.section}")
        return senses.get(cue, mention)


load_abbreviations = cache(Abbreviations)
