"""Selection of a patient's record number, and collection of a header's identifiers, for every format."""

import re
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from chartstream.readers.decoding import has_undecoded_bytes

MAX_IDENTIFIERS = 200
MAX_IDENTIFIER_CHARACTERS = 200
MAX_CANDIDATES = 2000

# Identifier types from HL7 table 0203, which FHIR also uses.
_RANK_BY_TYPE = {"MR": 0, "MRN": 0, "PI": 1, "PT": 1, "MRT": 1, "": 2}
_OTHER_TYPE_RANK = 3
# Social security, licence, passport, account, visit, insurance and clinician numbers.
_EXCLUDED_TYPES = {
    "SS",
    "SSN",
    "SB",
    "TAX",
    "DL",
    "PPN",
    "AN",
    "VN",
    "MA",
    "MC",
    "MB",
    "SN",
    "NPI",
    "PRN",
    "DN",
}
# The OID arcs of US social security, driver's licence and provider numbers, and the matching names.
_EXCLUDED_AUTHORITY = re.compile(
    r"2\.16\.840\.1\.113883\.4\.(?:1|3|6)(?!\d)|(?<![a-z])(?:ssn|ssa|usssa|us-npi|passport)(?![a-z])",
    re.IGNORECASE,
)
_RECORD_NUMBER_AUTHORITY = re.compile("mrn", re.IGNORECASE)
_SSN = re.compile(r"[\d*Xx]{3}-[\d*Xx]{2}-\d{4}")
_NULL_VALUES = frozenset(
    ("", '""', "UNK", "UNKNOWN", "NI", "NA", "N/A", "MSK", "ASKU", "NASK", "NAV", "NULL")
)


class PatientIdentifier(NamedTuple):
    """An identifier with its assigning authority and its type code. The default means that there is none."""

    value: str | None = None
    authority: str | None = None
    type_code: str = ""


def select_record_number(candidates: Iterable[PatientIdentifier]) -> PatientIdentifier:
    """Return the first of the candidates that are most likely a medical record number."""
    eligible = filter(_is_eligible, islice(candidates, MAX_IDENTIFIERS))
    return min(eligible, key=_get_rank, default=PatientIdentifier())


def collect_identifiers(candidates: Iterable[str | None]) -> tuple[str, ...]:
    """Return the first `MAX_IDENTIFIERS` distinct values, omitting initials and oversized or invalid ones."""
    values = (
        " ".join(candidate.split())
        for candidate in islice(candidates, MAX_CANDIDATES)
        if candidate and len(candidate) <= MAX_IDENTIFIER_CHARACTERS
    )
    distinct = dict.fromkeys(
        value
        for value in values
        if len(value) > 1 and value.upper() not in _NULL_VALUES and not has_undecoded_bytes(value)
    )
    return tuple(islice(distinct, MAX_IDENTIFIERS))


def _is_eligible(candidate: PatientIdentifier) -> bool:
    value = candidate.value or ""
    return not (
        value.upper() in _NULL_VALUES
        or candidate.type_code.upper() in _EXCLUDED_TYPES
        or _EXCLUDED_AUTHORITY.search(candidate.authority or "")
        or (_SSN.fullmatch(value) and _get_rank(candidate) > 0)
    )


def _get_rank(candidate: PatientIdentifier) -> int:
    if not candidate.type_code and _RECORD_NUMBER_AUTHORITY.search(candidate.authority or ""):
        return 0
    return _RANK_BY_TYPE.get(candidate.type_code.upper(), _OTHER_TYPE_RANK)
