"""Readers for the vocabularies that are published as CSV: LOINC's table, and OMOP's vocabulary tables."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path

from chartstream.concepts.terms import Term, find_sibling, normalize_system, read_lines
from chartstream.core.errors import ChartstreamError

LOINC_HEADER = re.compile(r'"?LOINC_NUM\b.*\bLONG_COMMON_NAME\b', re.IGNORECASE)
OMOP_HEADER = re.compile(r"(?=.*\bconcept_name\b)(?=.*\bvocabulary_id\b).*\bconcept_code\b", re.IGNORECASE)
OMOP_SYNONYM_HEADER = re.compile(r".*\bconcept_synonym_name\b", re.IGNORECASE)

_LOINC_NAME_COLUMNS = ("long_common_name", "shortname", "displayname", "consumer_name")
_CLASS_BY_DOMAIN = {
    "Condition": "disease",
    "Observation": "finding",
    "Drug": "drug",
    "Procedure": "procedure",
    "Measurement": "procedure",
    "Device": "device",
}
_SYSTEM_BY_VOCABULARY = {"SNOMED": "SNOMEDCT", "MeSH": "MESH", "CPT4": "CPT"}
_DIAGNOSIS_VOCABULARIES = ("ICD10CM", "ICD10", "ICD9CM")
# Millions of packages and labels, whose names do not occur in notes.
_PRODUCT_VOCABULARIES = ("NDC", "SPL", "RxNorm Extension")
_AMBIGUOUS = -1


def read_loinc(lines: Iterator[str], path: Path) -> Iterator[Term]:
    """Yield the names of each current code. A bare component, such as "Ferritin", gets its commonest code."""
    commonest: dict[str, tuple[int, str]] = {}
    for row in _read_records(lines, path, "loinc_num"):
        if row.get("status") not in ("DEPRECATED", "DISCOURAGED"):
            code, component = row["loinc_num"], row.get("component")
            for column in _LOINC_NAME_COLUMNS:
                if text := row.get(column):
                    is_preferred = column == _LOINC_NAME_COLUMNS[0]
                    yield Term(text, "procedure", code, "LOINC", is_preferred)
            if component and (rank := _parse_integer(row.get("common_test_rank") or "0", path)):
                commonest[component] = min(commonest.get(component, (rank, code)), (rank, code))
    for component, (_, code) in commonest.items():
        yield Term(component, "procedure", code, "LOINC", role="indirect")


def read_omop(lines: Iterator[str], path: Path) -> Iterator[Term]:
    """Yield the valid clinical concepts of CONCEPT, then their names in an adjacent CONCEPT_SYNONYM."""
    standard_ids = _read_standard_ids(path)
    terms = {}
    columns = ("concept_id", "concept_name", "domain_id", "vocabulary_id", "concept_code")
    for row in _read_records(lines, path, *columns):
        vocabulary = row["vocabulary_id"]
        category = (
            "disease" if vocabulary in _DIAGNOSIS_VOCABULARIES else _CLASS_BY_DOMAIN.get(row["domain_id"])
        )
        if not category or row.get("invalid_reason") or vocabulary in _PRODUCT_VOCABULARIES:
            continue
        concept_id = _parse_integer(row["concept_id"], path)
        is_standard = row.get("standard_concept") == "S"
        is_product = vocabulary == "RxNorm" and row.get("concept_class_id") != "Ingredient"
        is_loinc_part = vocabulary == "LOINC" and not row["concept_code"][:1].isdecimal()
        if not is_loinc_part:
            terms[row["concept_id"]] = term = Term(
                row["concept_name"],
                category,
                row["concept_code"],
                normalize_system(_SYSTEM_BY_VOCABULARY.get(vocabulary, vocabulary)),
                preferred=True,
                role="indirect" if is_product else "",
                concept_id=concept_id,
                standard_concept_id=concept_id if is_standard else max(standard_ids.get(concept_id, 0), 0),
            )
            yield term
    if synonyms_path := find_sibling(path, "CONCEPT_SYNONYM"):
        columns_read = ("concept_id", "concept_synonym_name")
        for row in _read_records(read_lines(synonyms_path), synonyms_path, *columns_read):
            if concept := terms.get(row["concept_id"]):
                yield concept._replace(text=row["concept_synonym_name"], preferred=False)


def _read_standard_ids(path: Path) -> dict[int, int]:
    """Read "Maps to" from an adjacent CONCEPT_RELATIONSHIP. A code with several targets is `_AMBIGUOUS`."""
    standard_ids: dict[int, int] = {}
    if file := find_sibling(path, "CONCEPT_RELATIONSHIP"):
        for row in _read_records(read_lines(file), file, "concept_id_1", "concept_id_2", "relationship_id"):
            if row["relationship_id"] == "Maps to" and not row.get("invalid_reason"):
                source, target = (_parse_integer(row[f"concept_id_{number}"], file) for number in (1, 2))
                if source != target and standard_ids.setdefault(source, target) != target:
                    standard_ids[source] = _AMBIGUOUS
    return standard_ids


def _read_records(lines: Iterator[str], path: Path, *required_columns: str) -> Iterator[dict[str, str]]:
    """Yield rows by lowercase column name. Athena's files are tab-separated, and their quotes are text."""
    header_line = next(lines, "")
    delimiter = "\t" if "\t" in header_line else ","
    header = [name.strip().lower() for name in next(csv.reader([header_line], delimiter=delimiter), [])]
    if missing := [name for name in required_columns if name not in header]:
        raise ChartstreamError(f"{path}: the header lacks the columns {', '.join(missing)}")
    min_cell_count = max(map(header.index, required_columns)) + 1
    is_quoted = delimiter == "," or header_line.startswith('"')
    reader = csv.reader(
        lines, delimiter=delimiter, quoting=csv.QUOTE_MINIMAL if is_quoted else csv.QUOTE_NONE
    )
    for row in filter(None, reader):
        if not min_cell_count <= len(row) <= len(header):
            raise ChartstreamError(
                f"{path}:{reader.line_num + 1}: expected {len(header)} cells, found {len(row)}"
            )
        yield dict(zip(header, row, strict=False))


def _parse_integer(cell: str, path: Path) -> int:
    if not (cell.isdecimal() and len(cell) < 19):
        raise ChartstreamError(f"{path}: expected an integer id or rank, found {cell[:20]!r}")
    return int(cell)
