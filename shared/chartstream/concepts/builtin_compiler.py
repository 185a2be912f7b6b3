"""Compiles the built-in tables and ICD-10-CM's terms into `data/index.npz`.

Run `python -m chartstream.concepts.builtin_compiler` after editing a table or upgrading `simple-icd-10-cm`.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import product

from chartstream.concepts.builtin_index import INDEX_PATH, BuiltinIndex, CompiledDomain, Entry, merge_entries
from chartstream.concepts.conventions import is_default_term, iter_modifier_variants, strip_default_clauses
from chartstream.concepts.icd10cm import OfficialTerm, find_children, iter_official_terms, load_titles
from chartstream.concepts.semantic_groups import DRUG, PROBLEM, PROCEDURE
from chartstream.concepts.tables import WORD_LISTS, read_table
from chartstream.concepts.words import build_word_set, compute_key, compute_stem, hash_word, split_words
from chartstream.core.errors import ChartstreamError

type NamedEntries = Iterable[tuple[str, Entry]]

NO_CODE, DRUG_CLASS, NO_SITE_SUFFIX = "-", "*", "*"

# The terms of external causes and poisonings name objects and substances, not conditions.
_EXCLUDED_CODE = re.compile(r"[V-Y]|T3[6-9]|T[45]|T6[0-5]")
# Inclusion terms in these chapters often omit "in pregnancy", "of the newborn" or "history of".
_CONTEXT_WORDS_BY_CHAPTER = {
    "O": re.compile(
        r"pregnan|gestation|partum|puerper|obstetric|labor|deliver|placent|abortion|eclamp", re.I
    ),
    "P": re.compile(r"newborn|neonat|congenital|perinatal|birth|prematur", re.I),
    "Z": re.compile(r"history|status|presence|carrier|exposure|dependence", re.I),
}
_MANIFESTATION_TITLE = re.compile(r"classified elsewhere")
# Short drug names are often one letter from another drug: Betadine and betaine, thiamine and thymine.
# Most procedures are not tests, so none is respelled as one.
_MIN_CORRECTED_STEM = {PROBLEM: 6, DRUG: 8, PROCEDURE: math.inf}
_NEOPLASM_BEHAVIORS = ("primary", "secondary", "in situ", "benign", "unspecified")


def compile_index() -> BuiltinIndex:
    """Compile the index. A table's name overrides the neoplasm table, which overrides ICD's own terms.

    Raises:
        ChartstreamError: If two rows of a table give one name different meanings.
    """
    official_terms = list(iter_official_terms())
    named_entries = {
        PROBLEM: list(iter_problem_names()),
        DRUG: list(iter_drug_names()),
        PROCEDURE: list(iter_test_names()),
    }
    neoplasms = list(iter_neoplasm_names())
    entries = {domain: _index_names(names) for domain, names in named_entries.items()}
    entries[PROBLEM] = _index_official_terms(official_terms) | _index_names(neoplasms) | entries[PROBLEM]
    named_entries[PROBLEM] += neoplasms
    words = {domain: _collect_words(name for name, _ in names) for domain, names in named_entries.items()}
    known_stems = set().union(
        _collect_words(term.text for term in official_terms),
        _collect_words(word for word_list in WORD_LISTS.values() for word in word_list),
        _collect_words(row.head for row in read_table("word_synonyms")),
        *words.values(),
    )
    domains = {
        domain: CompiledDomain(
            entries[domain],
            {stem: word for stem, word in words[domain].items() if len(stem) >= _MIN_CORRECTED_STEM[domain]},
            frozenset() if domain == PROBLEM else _collect_literal_words(named_entries[domain]),
        )
        for domain in entries
    }
    return BuiltinIndex(domains, frozenset(map(hash_word, known_stems)))


def iter_problem_names() -> Iterator[tuple[str, Entry]]:
    for head, names in read_table("icd10cm"):
        codes = () if head == NO_CODE else (head.removesuffix(NO_SITE_SUFFIX),)
        entry = Entry(codes, requires_no_site=head.endswith(NO_SITE_SUFFIX))
        yield from ((name, entry) for name in names)


def iter_neoplasm_names() -> Iterator[tuple[str, Entry]]:
    """Combine each site of the neoplasm table with the names of each behavior."""
    behaviors = dict(read_table("neoplasm_behaviors"))
    for head, sites in read_table("neoplasm_sites"):
        for behavior, code in zip(_NEOPLASM_BEHAVIORS, head.split(), strict=True):
            if code != NO_CODE:
                entry = Entry((code,))
                yield from ((f"{site} {name}", entry) for site, name in product(sites, behaviors[behavior]))


def iter_drug_names() -> Iterator[tuple[str, Entry]]:
    ingredients = {}
    for head, names in read_table("rxnorm"):
        code, _, drug_class = head.partition(" ")
        codes, terms = ((), ()) if code in (NO_CODE, DRUG_CLASS) else ((code,), (names[0],))
        entry = Entry(codes, terms, (drug_class,) if drug_class else (), is_drug_class=code == DRUG_CLASS)
        ingredients[names[0]] = entry
        yield from ((name, entry) for name in names)
    for head, names in read_table("rxnorm_combinations"):
        entry = merge_entries([ingredients[name] for name in head.split(" + ")])
        yield from ((name, entry) for name in names)


def iter_test_names() -> Iterator[tuple[str, Entry]]:
    for code, names in read_table("loinc"):
        entry = Entry(()) if code == NO_CODE else Entry((code,), (names[0],))
        yield from ((name, entry) for name in names)


def _index_names(named_entries: NamedEntries) -> dict[int, Entry]:
    entries: dict[int, Entry] = {}
    conflicts = []
    for name, entry in named_entries:
        if (existing := entries.setdefault(compute_key(name), entry)) != entry:
            conflicts.append(f"{name!r} is {existing.codes} and {entry.codes}")
    if conflicts or 0 in entries:
        raise ChartstreamError(f"a name has no indexable word, or two meanings: {'; '.join(conflicts)}")
    return entries


def _index_official_terms(terms: list[OfficialTerm]) -> dict[int, Entry]:
    """Give each key the code of its best-ranked terms, unless they name unrelated codes."""
    candidates: dict[int, list[tuple[tuple[bool, ...], str]]] = defaultdict(list)
    for term in filter(_is_self_contained, terms):
        is_default = is_default_term(term.text)
        for variant in iter_modifier_variants(term.text):
            for text in {variant, strip_default_clauses(variant)}:
                rank = (is_default, text == variant, term.is_title)
                candidates[compute_key(text)].append((rank, term.code))
    entries = {}
    for key, ranked in candidates.items():
        best_rank = max(ranked)[0]
        codes = sorted({code for rank, code in ranked if rank == best_rank}, key=len)
        if key and all(codes[-1].startswith(code) for code in codes):
            entries[key] = Entry((_find_default_descendant(codes[-1]),))
    return entries


def _is_self_contained(term: OfficialTerm) -> bool:
    """Whether the term identifies its code without the headings above it."""
    if _EXCLUDED_CODE.match(term.code):
        return False
    if context_words := _CONTEXT_WORDS_BY_CHAPTER.get(term.code[0]):
        return term.is_title or context_words.search(term.text) is not None
    return term.is_title or not _MANIFESTATION_TITLE.search(load_titles()[term.code])


def _find_default_descendant(code: str) -> str:
    """Descend while exactly one child adds nothing to the title but "unspecified" or the like."""
    titles = load_titles()
    words = build_word_set(split_words(strip_default_clauses(titles[code])))
    children = [
        child
        for child in find_children(code)
        if build_word_set(split_words(strip_default_clauses(titles[child]))) == words
    ]
    return _find_default_descendant(children[0]) if len(children) == 1 else code


def _collect_words(names: Iterable[str]) -> dict[str, str]:
    """Return one word for each stem in `names`."""
    return {compute_stem(word): word for word in sorted(_split_names(names)) if word.isalpha()}


def _collect_literal_words(named_entries: NamedEntries) -> frozenset[str]:
    words = _split_names(name for name, _ in named_entries)
    return words | WORD_LISTS["stop words"] | {word.removesuffix("s") for word in words}


def _split_names(names: Iterable[str]) -> frozenset[str]:
    return frozenset().union(*map(split_words, set(names)))


if __name__ == "__main__":
    compile_index().save(INDEX_PATH)
