"""Replaces identifiers with invented ones that are consistent across one patient's notes."""

import random
import re
import string
from dataclasses import dataclass
from functools import cache

from chartstream.deid.allow_list import get_levels
from chartstream.deid.analysis import fold_text
from chartstream.deid.date_shift import DateShifter, copy_case
from chartstream.deid.identifiers import IdentifierType
from chartstream.deid.keys import Key
from chartstream.deid.lexicon import GIVEN_NAME, SURNAME, load_lexicon
from chartstream.deid.word_groups import DATA_DIRECTORY
from chartstream.text.rule_files import read_groups
from chartstream.text.tokenizer import tokenize

_WORD = re.compile(r"(?:[^\W_]|[\u0300-\u036f])+")
_OLD_AGE = re.compile(r"(?:9\d|1[01]\d)(?:\.\d)?")
_LOCATION_FORMATS = {
    IdentifierType.ADDRESS: {"en": "{number} {name} Street", "es": "Calle {name}, {number}"},
    IdentifierType.LOCATION: {"en": "{name}ville", "es": "Villa {name}"},
    IdentifierType.ORGANIZATION: {"en": "{name} Center", "es": "Centro {name}"},
}


@cache
def _load_words() -> dict[str, list[str]]:
    groups = read_groups(DATA_DIRECTORY / "surrogates.txt")
    return {group.name[0]: " ".join(group.phrases).split() for group in groups}


@dataclass(frozen=True, repr=False)
class SurrogateGenerator:
    """Generates the surrogates of one note. `subject` names its patient, or else the note itself."""

    key: Key
    subject: str
    language: str
    date_shifter: DateShifter

    def generate_surrogate(self, text: str, identifier_type: IdentifierType) -> str | None:
        """Return a replacement for `text`, or None if there is no safe one."""
        match identifier_type:
            case IdentifierType.DATE:
                return self.date_shifter.shift_text(text)
            case IdentifierType.NAME:
                return _WORD.sub(lambda word: self._replace_name_word(word[0]), text)
            case IdentifierType.AGE:
                return "90+" if _OLD_AGE.fullmatch(text) else None
            case IdentifierType.DEMOGRAPHIC:
                return None
            case IdentifierType.CONTACT if "@" in text:
                return f"{self._choose_word('surname', text).lower()}@example.org"
        if identifier_type in _LOCATION_FORMATS and sum(map(str.isalpha, text)) > 2:
            name, number = self._choose_word("surname", text), self._create_rng(text).randrange(1, 1000)
            return _LOCATION_FORMATS[identifier_type][self.language].format(name=name, number=number)
        return self._replace_characters(text)

    def _replace_name_word(self, word: str) -> str:
        """Replace word by word, so that "GRAVES,JOHN" and "Mr. Graves" stay the same person."""
        if len(word) == 1 or not word[0].isalpha():
            return self._replace_characters(word)
        classes = load_lexicon(self.language).get_classes(tokenize(word).norm_hashes)
        is_given = (get_levels(classes, GIVEN_NAME) > get_levels(classes, SURNAME)).any()
        return copy_case(word, self._choose_word("given" if is_given else "surname", word))

    def _choose_word(self, kind: str, text: str) -> str:
        first, second = self._create_rng(text).sample(_load_words()[kind], 2)
        return second if first.lower() in fold_text(text) else first

    def _replace_characters(self, text: str) -> str:
        """Replace each letter and digit, and keep the punctuation."""
        rng = self._create_rng(text)
        return "".join(
            rng.choice(string.digits if character.isdecimal() else string.ascii_uppercase)
            if character.isalnum()
            else character
            for character in text
        )

    def _create_rng(self, text: str) -> random.Random:
        normalized = "".join(filter(str.isalnum, fold_text(text)))
        return random.Random(self.key.derive_integer("surrogate", self.subject, normalized))
