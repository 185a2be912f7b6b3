"""Other names for a mention, under which a site's lexicon may list it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache

from chartstream.concepts.semantic_groups import DRUG, PROBLEM
from chartstream.concepts.tables import read_table
from chartstream.concepts.variants import iter_variants
from chartstream.concepts.words import build_word_set, compute_key, compute_stem, split_words
from chartstream.records.results import Concept

_GENERIC_HEADS = ("disease", "syndrome")


def iter_lexicon_variants(text: str, domain: str | None, builtin: Sequence[Concept]) -> Iterator[list[str]]:
    """Yield each variant of `text` followed by its synonyms, then the broader names of each variant.

    Args:
        builtin: The mention's built-in codes, which give a brand's ingredient.
    """
    variants = list(iter_variants(text, domain))
    for words in variants:
        yield words
        if synonym := _load_synonyms().get(sum(build_word_set(words))):
            yield synonym
        if domain == DRUG:
            yield from _iter_acid_names(words)
    if domain == DRUG and len(builtin) == 1:
        yield from iter_lexicon_variants(builtin[0].term, domain, ())
    if domain == PROBLEM:
        for words in variants:
            yield from _iter_broader_names(words)


def _iter_acid_names(words: list[str]) -> Iterator[list[str]]:
    """Turn "valproate" into "valproic acid", and the reverse."""
    if len(words) == 1 and words[0].endswith("ate"):
        yield [words[0].removesuffix("ate") + "ic", "acid"]
    elif len(words) == 2 and words[0].endswith("ic") and words[1] == "acid":
        yield [words[0].removesuffix("ic") + "ate"]


def _iter_broader_names(words: list[str]) -> Iterator[list[str]]:
    if words:
        yield from ([*words, head] for head in _GENERIC_HEADS)
    for index, word in enumerate(words):
        if len(words) > 1:
            for replacement in _load_replacements().get(compute_stem(word), ()):
                yield [*words[:index], *replacement, *words[index + 1 :]]


@cache
def _load_synonyms() -> dict[int, list[str]]:
    return {
        compute_key(name): split_words(head) for head, names in read_table("paraphrases") for name in names
    }


@cache
def _load_replacements() -> dict[str, list[list[str]]]:
    replacements = defaultdict(list)
    for head, words in read_table("word_alternatives"):
        for stem in dict.fromkeys(map(compute_stem, words)):
            replacements[stem].append(head.split())
    return replacements
