"""Generates training notes: real clinical text with surrogate identifiers inserted."""

import random
import re
from collections.abc import Callable, Iterator
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from chartstream.deid.identifiers import Identifier
from recipes.deid import sources
from recipes.deid.grammar import Grammar, TextBuilder

_DIRECTORY = Path(__file__).parent

# Places in real text that a surrogate fits, with its template and the share of them to replace.
_SLOTS = {
    "en": (
        (r"(?<=Dr\. )(?:ABCD?|Abcd?|XYZ|Xyz|[A-Z])\b(?!\.\s[A-Z][a-z]+,)", "<after_title>", 1.0),
        (r"(?:(?<=M[rs]\. )|(?<=Mrs\. ))(?:ABCD?|Abcd?|XYZ|Xyz|[A-Z])\b", "<after_title>", 1.0),
        (r"\b(?:ABCD?|XYZ)(?: Hospital| Medical Center| Clinic)", "<hospital>", 1.0),
        (r"\b[Tt]he patient\b(?! [a-z]+ing)|\b(?:He|She|Pt|Patient)(?= [a-z])", "<subject>", 0.22),
        (
            r"(?:(?<=[Hh](?:is|er) )|(?<=[Mm]y ))"
            r"(?:wife|husband|daughter|son|mother|father|sister|brother|mom)\b",
            "<relative_and_name>",
            0.6,
        ),
        (
            r"\b(?:the|an outside|a local) (?:hospital|emergency room|clinic|nursing home)\b",
            "<hospital>",
            0.5,
        ),
        (r"\byesterday\b|\b(?:\w+) (?:days|weeks|months) ago\b", "on <date>", 0.3),
    ),
    "es": ((r"\b(?:El|La) paciente\b", "<subject>", 0.4),),
}
_SLOT_PATTERNS = {
    language: re.compile(
        "|".join([*(f"({slot[0]})" for slot in slots), r"(?<=[a-z]\. )(?=[A-Z])|(?<=\n)(?=\S)"])
    )
    for language, slots in _SLOTS.items()
}
_INSERTION_RATE = 0.12


class TrainingNote(NamedTuple):
    """`unreviewed` holds the offsets of real text outside clinical entities, which may have identifiers."""

    text: str
    identifiers: list[Identifier]
    unreviewed: tuple[tuple[int, int], ...] = ()


class NoteGenerator:
    """Draws notes in one language. `entity_texts` are clinical mentions, which serve as hard negatives."""

    def __init__(self, language: str, entity_texts: list[str], seed: int) -> None:
        self._language = language
        self._rng = random.Random(seed)
        paths = [_DIRECTORY / f"{name}.txt" for name in ("values_en", "templates_en")]
        paths += [_DIRECTORY / "templates_es.txt"] if language == "es" else []
        self._grammar = Grammar(paths, self._build_lists(entity_texts), self._rng)

    def generate_note(self) -> TrainingNote:
        """Return a note that is made of templates alone."""
        builder = TextBuilder()
        self._grammar.expand("<note>", builder)
        return self.vary_layout(TrainingNote(builder.text, builder.identifiers))

    def insert_surrogates(self, text: str, entity_spans: list[tuple[int, int]]) -> TrainingNote:
        """Return real text with surrogates for its placeholders and some pronouns, and added lines."""
        builder, unreviewed, offset = TextBuilder(), [], 0
        coverage = bytearray(len(text))
        for start, end in entity_spans:
            coverage[start:end] = b"\1" * (end - start)
        for start, end, template in [*self._choose_slots(text), (len(text), len(text), "")]:
            for run in re.finditer(rb"\0+", coverage[offset:start]):
                unreviewed.append((len(builder.text) + run.start(), len(builder.text) + run.end()))
            builder.append(text[offset:start])
            self._grammar.expand(template, builder)
            offset = end
        return self.vary_layout(TrainingNote(builder.text, builder.identifiers, tuple(unreviewed)))

    def vary_layout(self, note: TrainingNote) -> TrainingNote:
        """Sometimes change the whole note's case, or wrap its lines. Offsets do not change."""
        text = self._rng.choices((str, str.upper, str.lower), (76, 12, 12))[0](note.text)
        if self._rng.random() < 0.06:
            text = re.sub(r"(.{50,70}) ", "\\1\n", text)
        return note._replace(text=text) if len(text) == len(note.text) else note

    def _choose_slots(self, text: str) -> Iterator[tuple[int, int, str]]:
        for match in _SLOT_PATTERNS[self._language].finditer(text):
            if match.lastindex:
                _, template, rate = _SLOTS[self._language][match.lastindex - 1]
            else:
                template = "<line>~" if text[match.start() - 1] == "\n" else "<sentence> "
                rate = _INSERTION_RATE
            if self._rng.random() < rate:
                yield *match.span(), template

    def _build_lists(self, entity_texts: list[str]) -> dict[str, Callable[[], str]]:
        toponyms = sources.read_locations()
        country_codes = ("US",) if self._language == "en" else ("ES", "MX")
        cities = [row for row in toponyms if row["class"] == "city"]
        city_weights = [
            (int(row["population"] or 0) + 500) ** 0.5 * (12 if row["country_code"] in country_codes else 1)
            for row in cities
        ]
        distinct_entities = sorted(set(entity_texts))
        capitalized_entities = [each for each in distinct_entities if not each.islower()]
        lists = {
            "given": self._create_name_sampler("given_name", "first"),
            "surname": self._create_name_sampler("surname", "last"),
            "city_name": self._create_sampler([row["term"] for row in cities], city_weights),
            "entity": self._create_sampler([*distinct_entities, *capitalized_entities]),
            "clinical_word": self._create_sampler(
                [each for each in distinct_entities if each.isalpha() and each.istitle()]
            ),
            "Entity": self._create_sampler([each[0].upper() + each[1:] for each in distinct_entities]),
        }
        for kind in ("county", "state", "country"):
            lists[f"{kind}_name"] = self._create_sampler(
                [row["term"] for row in toponyms if row["class"] == kind]
            )
        lists["state_code"] = self._create_sampler(
            [row["region_code"] for row in toponyms if row["class"] == "county"]
        )
        return lists

    def _create_name_sampler(self, census_kind: str, faker_kind: str) -> Callable[[], str]:
        """Half of the weight goes to the Census list by rank, and half to the locales."""
        census = [(name, (rank + 30) ** -0.8) for name, rank in sources.read_census_names(census_kind)]
        census_total = sum(weight for _, weight in census) * (1 if self._language == "en" else 10)
        weighted = [(name, weight / census_total) for name, weight in census]
        locales = sources.read_international_names(faker_kind)
        for locale, names in locales.items():
            share = (8 if locale.startswith(self._language) and self._language == "es" else 1) / len(locales)
            weighted += [(name, share / len(names)) for name in names]
        return self._create_sampler(*zip(*weighted, strict=True))

    def _create_sampler(self, values, weights=None) -> Callable[[], str]:
        cumulative_weights = list(accumulate(weights)) if weights else None
        return lambda: self._rng.choices(values, cum_weights=cumulative_weights)[0]
