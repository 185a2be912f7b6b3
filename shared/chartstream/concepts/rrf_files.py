"""Readers for the National Library of Medicine's RRF files: the UMLS Metathesaurus and RxNorm."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter
from pathlib import Path

from chartstream.concepts.terms import Role, Term, find_sibling, read_lines
from chartstream.core.errors import ChartstreamError

UMLS_ROW = re.compile(r"C\d{7}\|[A-Z]{3}\|")
RXNORM_ROW = re.compile(r"\d+\|ENG\|(?:[^|]*\|){16}")

# MRCONSO and RXNCONSO have the same columns.
_FIELD_COUNT = 18
_CONCEPT, _LANGUAGE, _TERM_STATUS, _SOURCE, _TERM_TYPE, _CODE, _TEXT, _SUPPRESS = 0, 1, 2, 11, 12, 13, 14, 16
_LANGUAGES = ("ENG", "SPA")
_SEMANTIC_TYPES = {
    "disease": "T019 T020 T037 T046 T047 T048 T049 T190 T191",
    "symptom": "T033 T034 T184",
    "drug": "T109 T116 T121 T125 T127 T129 T195 T197 T200",
    "procedure": "T058 T059 T060 T061 T201",
    "anatomy": "T017 T022 T023 T024 T025 T029 T030 T031",
}
_CLASS_BY_SEMANTIC_TYPE = {tui: name for name, tuis in _SEMANTIC_TYPES.items() for tui in tuis.split()}
# Each source's system, and the pattern of its codes, which excludes chapters, ranges and LOINC parts.
_SOURCES = {
    "ICD10CM": ("ICD10CM", re.compile(r"[^-]+")),
    "ICD10PCS": ("ICD10PCS", re.compile(r"\w{7}")),
    "ICD9CM": ("ICD9CM", re.compile(r"[^-]+")),
    "RXNORM": ("RXNORM", re.compile(r"\d+")),
    "LNC": ("LOINC", re.compile(r"\d+-\d")),
    "SNOMEDCT_US": ("SNOMEDCT", re.compile(r"\d+")),
    "MSH": ("MESH", re.compile(r"[CD]\d+")),
    "CPT": ("CPT", re.compile(r"\w{5}")),
}
_INGREDIENT = "IN"
_INGREDIENT_RELATIONS = {"tradename_of", "has_tradename", "form_of", "has_form", "part_of", "has_part"}
_UNNAMED_TERM_TYPES = {"DF", "DFG", "ET"}  # Dose forms, such as "Oral Tablet".


def read_umls(lines: Iterator[str], path: Path) -> Iterator[Term]:
    """Yield each unsuppressed English or Spanish name under its CUI, and under its concept's source codes."""
    classes: dict[str, str] = {}
    if types_path := find_sibling(path, "MRSTY"):
        for concept, tui, _, type_name, *_ in _read_rows(read_lines(types_path), types_path, 6):
            if tui in _CLASS_BY_SEMANTIC_TYPE or concept not in classes:
                classes[concept] = _CLASS_BY_SEMANTIC_TYPE.get(tui, type_name)
    for concept, group in groupby(_read_names(lines, path), itemgetter(_CONCEPT)):
        rows, category = list(group), classes.get(concept, "")
        for text, is_preferred in dict.fromkeys((row[_TEXT], row[_TERM_STATUS] == "P") for row in rows):
            yield Term(text, category, concept, "UMLS", is_preferred)
        yield from _iter_source_terms(rows, category)


def _iter_source_terms(rows: list[list[str]], category: str) -> Iterator[Term]:
    """Yield each source's own names. If it has one code for the concept, other sources' names get it too."""
    codes_by_system: dict[str, set[str]] = defaultdict(set)
    own_names = set()
    for row in rows:
        system, code_pattern = _SOURCES.get(row[_SOURCE], ("", None))
        if code_pattern and code_pattern.fullmatch(row[_CODE]):
            codes_by_system[system].add(row[_CODE])
            own_names.add((system, row[_TEXT]))
            is_product = system == "RXNORM" and row[_TERM_TYPE] != _INGREDIENT
            role: Role = "indirect" if is_product else ""
            yield Term(row[_TEXT], category, row[_CODE], system, row[_TERM_STATUS] == "P", role)
    texts = dict.fromkeys(row[_TEXT] for row in rows)
    for system, (code, *other_codes) in codes_by_system.items():
        if not other_codes:
            other_names = (text for text in texts if (system, text) not in own_names)
            yield from (Term(text, category, code, system, role="indirect") for text in other_names)


def read_rxnorm(lines: Iterator[str], path: Path) -> Iterator[Term]:
    """Yield the names of RxNorm's concepts. An adjacent RXNREL maps brands and salts to their ingredients."""
    names: dict[str, list[str]] = defaultdict(list)
    term_types: dict[str, set[str]] = defaultdict(set)
    for row in _read_names(lines, path):
        names[row[_CONCEPT]].append(row[_TEXT])
        if row[_SOURCE] == "RXNORM":
            term_types[row[_CONCEPT]].add(row[_TERM_TYPE])
    ingredients = {concept for concept, types in term_types.items() if _INGREDIENT in types}
    ingredients_by_product = _read_ingredient_relations(path, ingredients)
    for concept, types in term_types.items():
        if types.isdisjoint(_UNNAMED_TERM_TYPES):
            for text in dict.fromkeys(names[concept]):
                if concept in ingredients:
                    yield Term(text, "drug", concept, "RXNORM", preferred=True)
                elif codes := ingredients_by_product.get(concept):
                    yield from (
                        Term(text, "drug", code, "RXNORM", role="ingredient") for code in sorted(codes)
                    )
                else:
                    yield Term(text, "drug", concept, "RXNORM", role="indirect")


def _read_ingredient_relations(path: Path, ingredients: set[str]) -> dict[str, set[str]]:
    ingredients_by_product: dict[str, set[str]] = defaultdict(set)
    if relations_path := find_sibling(path, "RXNREL"):
        for row in _read_rows(read_lines(relations_path), relations_path, 16):
            first, second, relation = row[0], row[4], row[7]
            if relation in _INGREDIENT_RELATIONS and (first in ingredients) != (second in ingredients):
                ingredient, product = (first, second) if first in ingredients else (second, first)
                ingredients_by_product[product].add(ingredient)
    return ingredients_by_product


def _read_names(lines: Iterable[str], path: Path) -> Iterator[list[str]]:
    for row in _read_rows(lines, path, _FIELD_COUNT):
        if row[_LANGUAGE] in _LANGUAGES and row[_SUPPRESS] in ("N", ""):
            yield row


def _read_rows(lines: Iterable[str], path: Path, field_count: int) -> Iterator[list[str]]:
    for line_number, line in enumerate(lines, start=1):
        row = line.split("|")
        if len(row) >= field_count:
            yield row
        elif line.strip():
            raise ChartstreamError(
                f"{path}:{line_number}: expected {field_count} fields separated by |, found {len(row)}"
            )
