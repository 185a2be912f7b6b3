"""Builds a language's lexicon from corpora, terminologies, and lists of names and places."""

from collections.abc import Iterable
from itertools import batched
from pathlib import Path

import numpy as np

from chartstream.core.arrays import jit_compile
from chartstream.deid import lexicon
from chartstream.deid.analysis import fold_characters
from chartstream.deid.features import hash_ngrams
from chartstream.deid.lexicon import SPELLING_TABLE_SIZE, Lexicon, hash_word_pairs
from chartstream.deid.word_groups import Group, get_word_groups
from chartstream.text.characters import LOWER, UPPER
from chartstream.text.tokenizer import tokenize
from recipes.deid import sources

_DICTIONARIES = {"en": Path("/usr/share/dict/american-english"), "es": Path("/usr/share/dict/spanish")}
_TERMINOLOGIES = (
    "lexicons/disease_ontology",
    "lexicons/symptom_ontology",
    "vocabularies/mesh",
    "vocabularies/mondo",
    "vocabularies/icd10cm",
    "vocabularies/loinc_top2000",
    "lexicons/drugbank_vocabulary",
)
_DRUG_LISTS = (
    "lexicons/medlineplus_drugs",
    "vocabularies/rxterms_products",
    "vocabularies/rxterms_ingredients",
)
_FIELDS = (
    lexicon.FREQUENCY,
    lexicon.CLINICAL,
    lexicon.GIVEN_NAME,
    lexicon.SURNAME,
    lexicon.TOPONYM,
    lexicon.CAPITALIZED,
)


class LexiconBuilder:
    """Collects levels for hashes. The highest level given for a hash and a field wins."""

    def __init__(self) -> None:
        self._entries: dict[int, list[tuple[np.ndarray, int]]] = {field: [] for field in _FIELDS}
        self._spellings: dict[bool, set[str]] = {True: set(), False: set()}

    def add_hashes(self, hashes: np.ndarray, field: int, level: int) -> None:
        self._entries[field].append((hashes.astype(np.uint32), level))

    def add_terms(self, terms: Iterable[str], field: int, level: int) -> None:
        """List every word of the terms."""
        terms = sorted(set(terms))
        tokens = tokenize("\n\n".join(terms))
        self.add_hashes(np.unique(tokens.norm_hashes[tokens.character_classes >= LOWER]), field, level)
        if field != lexicon.TOPONYM:
            is_name = field in (lexicon.GIVEN_NAME, lexicon.SURNAME)
            self._spellings[is_name].update(term.lower() for term in terms if term.isalpha())

    def add_pairs(self, terms: Iterable[str], field: int, required_hashes: np.ndarray | None = None) -> None:
        """List the pairs of adjacent content words, or only those with one of `required_hashes`."""
        tokens = tokenize("\n\n".join(terms))
        first, second, hashes = hash_word_pairs(tokens)
        is_content = (get_word_groups(tokens) & Group.FUNCTION == 0) & (tokens.character_classes >= LOWER)
        selection = is_content[first] & is_content[second]
        if required_hashes is not None:
            is_required = np.isin(tokens.norm_hashes.astype(np.uint32), required_hashes)
            selection &= is_required[first] | is_required[second]
        self.add_hashes(np.unique(hashes[selection]), field, 1)

    def get_keys(self, field: int, min_level: int) -> np.ndarray:
        return np.concatenate([keys for keys, level in self._entries[field] if level >= min_level])

    def build(self) -> Lexicon:
        keys = np.unique(np.concatenate([self.get_keys(field, 1) for field in _FIELDS]))
        classes = np.zeros(len(keys), np.uint16)
        for field, entries in self._entries.items():
            levels = np.zeros(len(keys), np.uint16)
            for entry_keys, level in sorted(entries, key=lambda entry: entry[1]):
                levels[np.searchsorted(keys, entry_keys)] = level
            classes |= levels << field
        return Lexicon(keys, classes, self._fit_spelling_weights())

    def _fit_spelling_weights(self) -> np.ndarray:
        """Fit naive Bayes on character n-grams, in units of 1/16."""
        counts = {}
        for is_name, words in self._spellings.items():
            tokens = tokenize(" ".join(sorted(words)))
            counts[is_name] = _count_ngrams(fold_characters(tokens.characters), tokens.starts, tokens.ends)
        ratio = counts[True].sum() / counts[False].sum()
        log_odds = np.log((counts[True] / ratio + 1) / (counts[False] + 1))
        return np.clip(np.rint(log_odds * 4) * 4, -124, 124).astype(np.int8)


@jit_compile
def _count_ngrams(characters, starts, ends):
    counts = np.zeros(SPELLING_TABLE_SIZE, np.int64)
    for index in range(len(starts)):
        for ngram in hash_ngrams(characters[starts[index] : ends[index]]):
            counts[ngram] += 1
    return counts


def build_lexicon(language: str, entity_texts: list[str], note_texts: list[str]) -> Lexicon:
    """Build the lexicon.

    Args:
        language: "en" or "es".
        entity_texts: Mentions of clinical entities.
        note_texts: Clinical notes in which names are rare or replaced by placeholders.
    """
    builder = LexiconBuilder()
    _add_names(builder)
    _add_locations(builder)
    corpora = ("text/en_pmc_rct", "text/en_medquad", "text/en_codiesp_mt", "notes/medec", "ner/psytar/train")
    texts = [
        text for name in (corpora if language == "en" else ()) for text in sources.read_public_texts(name)
    ]
    _add_frequencies(builder, [*texts, *note_texts])
    dictionary = _DICTIONARIES[language].read_text(encoding="utf-8").split()
    builder.add_terms(filter(str.islower, dictionary), lexicon.FREQUENCY, 1)

    terms = [row["term"] for name in _TERMINOLOGIES if language == "en" for row in sources.read_table(name)]
    builder.add_terms(terms, lexicon.CLINICAL, 1)
    abbreviations = (row["term"] for row in sources.read_table("vocabularies/abbreviations"))
    builder.add_terms(abbreviations, lexicon.CLINICAL, 1)
    hashes, note_counts = np.unique(
        np.concatenate(list(map(_hash_distinct_words, note_texts))), return_counts=True
    )
    builder.add_hashes(hashes[note_counts >= 3], lexicon.CLINICAL, 2)
    drugs = [row["term"] for name in _DRUG_LISTS for row in sources.read_table(name)]
    builder.add_terms(drugs, lexicon.CLINICAL, 1)
    builder.add_terms([*entity_texts, *filter(str.isalpha, drugs)], lexicon.CLINICAL, 3)
    name_keys = [
        builder.get_keys(field, 1) for field in (lexicon.GIVEN_NAME, lexicon.SURNAME, lexicon.TOPONYM)
    ]
    proper_keys = np.setdiff1d(np.concatenate(name_keys), builder.get_keys(lexicon.FREQUENCY, 2))
    builder.add_pairs([*terms, *entity_texts], lexicon.CLINICAL, proper_keys)
    return builder.build()


def _hash_distinct_words(text: str) -> np.ndarray:
    tokens = tokenize(text)
    return np.unique(tokens.norm_hashes[tokens.character_classes >= LOWER])


def _add_names(builder: LexiconBuilder) -> None:
    for field, census_kind, faker_kind, max_ranks in (
        (lexicon.GIVEN_NAME, "given_name", "first", (10**6, 1500, 400)),
        (lexicon.SURNAME, "surname", "last", (10**6, 12_000, 1500)),
    ):
        for level, max_rank in enumerate(max_ranks, start=1):
            names = (name for name, rank in sources.read_census_names(census_kind) if rank <= max_rank)
            builder.add_terms(names, field, level)
        for locale, names in sources.read_international_names(faker_kind).items():
            is_common = len(names) < 1500 or locale.startswith(("en", "es"))
            builder.add_terms(filter(str.isalpha, names), field, 2 if is_common else 1)


def _add_locations(builder: LexiconBuilder) -> None:
    toponyms = [(row["term"].removesuffix(" County"), row) for row in sources.read_locations()]
    for level, min_population in enumerate((0, 20_000, 200_000), start=1):
        names = (
            name
            for name, row in toponyms
            if row["class"] in ("state", "country") or int(row["population"] or 0) >= min_population
        )
        builder.add_terms(filter(str.isalpha, names), lexicon.TOPONYM, level)
    builder.add_pairs((name for name, _ in toponyms), lexicon.TOPONYM)


def _add_frequencies(builder: LexiconBuilder, texts: list[str]) -> None:
    hashes_by_class = {LOWER: [], UPPER: []}
    for batch in batched(texts, 200, strict=False):
        tokens = tokenize("\n".join(batch))
        for character_class, hashes in hashes_by_class.items():
            hashes.append(tokens.norm_hashes[tokens.character_classes == character_class])
    lower, lower_counts = np.unique(np.concatenate(hashes_by_class[LOWER]), return_counts=True)
    upper, upper_counts = np.unique(np.concatenate(hashes_by_class[UPPER]), return_counts=True)
    indices = np.searchsorted(lower, upper) % len(lower)
    is_capitalized = upper_counts > 4 * np.where(lower[indices] == upper, lower_counts[indices], 0)
    builder.add_hashes(upper[is_capitalized & (upper_counts >= 4)], lexicon.CAPITALIZED, 1)
    # A name that is occasionally written in lower case is not an ordinary word.
    is_ordinary = ~np.isin(lower, upper[is_capitalized])
    for level, min_count in enumerate((3, 20, 300), start=1):
        selection = (lower_counts >= min_count) & (is_ordinary | (level > 1))
        builder.add_hashes(lower[selection], lexicon.FREQUENCY, level)
