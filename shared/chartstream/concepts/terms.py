"""A lexicon's terms, and the line reader that all lexicon formats share."""

import gzip
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

type Role = Literal["", "indirect", "ingredient"]

_SYSTEM_NAMES = {"ICD10CM": "ICD10CM", "RXNORM": "RXNORM", "LOINC": "LOINC", "LNC": "LOINC"}


class Term(NamedTuple):
    """One name of a concept. `category` is its class and `system` its vocabulary; either may be empty.

    Attributes:
        role: An "indirect" term does not override a built-in code. An "ingredient" term names a product,
            which gets the codes of all its ingredients.
        concept_id: The code's OMOP concept id, or 0.
        standard_concept_id: The standard OMOP concept that the code maps to, or 0.
    """

    text: str
    category: str
    code: str
    system: str = ""
    preferred: bool = False
    role: Role = ""
    concept_id: int = 0
    standard_concept_id: int = 0


def normalize_system(system: str) -> str:
    """Return the built-in spelling of "ICD-10-CM", "RxNorm" or "LOINC". Other names are unchanged."""
    return _SYSTEM_NAMES.get(system.upper().replace("-", ""), system)


def read_lines(path: Path) -> Iterator[str]:
    """Yield the lines of a UTF-8 file, which may be gzipped."""
    with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rt", encoding="utf-8-sig") as lines:
        yield from lines


def find_sibling(path: Path, name: str) -> Path | None:
    """Return the file in the directory of `path` that is called `name`, ignoring case and extensions."""
    siblings = (file for file in sorted(path.parent.iterdir()) if file.is_file())
    return next((file for file in siblings if file.name.partition(".")[0].upper() == name), None)
