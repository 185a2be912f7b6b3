"""Unit spellings and their UCUM codes."""

import unicodedata
from functools import cache
from pathlib import Path
from typing import NamedTuple

DATA_DIRECTORY = Path(__file__).parent / "data"


class Unit(NamedTuple):
    """`code` is None if the spellings do not determine one unit."""

    class_name: str
    code: str | None
    spellings: list[str]


@cache
def load_units() -> list[Unit]:
    lines = (DATA_DIRECTORY / "units.txt").read_text(encoding="utf-8").splitlines()
    rows = (line.split("\t") for line in lines if not line.startswith("#"))
    return [Unit(name, None if code == "-" else code, spellings.split("|")) for name, code, spellings in rows]


def normalize_spelling(text: str) -> str:
    """Remove case, accents and spaces. Superscript digits become digits."""
    characters = unicodedata.normalize("NFKD", text.replace("º", "°")).lower()
    return "".join(each for each in characters if not (each.isspace() or unicodedata.combining(each)))


@cache
def load_unit_codes() -> dict[str, str | None]:
    """Map each normalized spelling to its UCUM code."""
    return {normalize_spelling(spelling): unit.code for unit in load_units() for spelling in unit.spellings}
