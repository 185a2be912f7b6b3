"""Reads the public data, and the lists of names and places."""

import csv
import gzip
import importlib
import json
import pkgutil
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import faker.providers.person

from chartstream.deid.identifiers import Identifier, IdentifierType

ROOT = Path(__file__).parents[2]
DATA = ROOT.parent / "shared" / "data"
LABELS = ROOT / "build" / "labels"

# By the first word of MEDDOCAN's label.
_MEDDOCAN_TYPES = {
    "NOMBRE": IdentifierType.NAME,
    "FECHAS": IdentifierType.DATE,
    "EDAD": IdentifierType.AGE,
    "CORREO": IdentifierType.CONTACT,
    "NUMERO": IdentifierType.CONTACT,
    "ID": IdentifierType.ID,
    "CALLE": IdentifierType.ADDRESS,
    "TERRITORIO": IdentifierType.LOCATION,
    "PAIS": IdentifierType.LOCATION,
    "HOSPITAL": IdentifierType.ORGANIZATION,
    "INSTITUCION": IdentifierType.ORGANIZATION,
    "CENTRO": IdentifierType.ORGANIZATION,
}
_LATIN_NAME = re.compile(r"[A-ZÀ-Ž][A-Za-zÀ-žḀ-ỹ' -]{1,24}")


def read_notes(path: Path) -> list[dict]:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as lines:
        return [json.loads(line) for line in lines]


def read_public_texts(name: str) -> list[str]:
    return [note["text"] for note in read_notes(DATA / f"{name}.jsonl.gz")]


def read_table(name: str) -> Iterator[dict[str, str]]:
    with gzip.open(DATA / f"{name}.tsv.gz", "rt", encoding="utf-8") as lines:
        yield from csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE)


def read_meddocan(split: str) -> list[tuple[str, list[Identifier]]]:
    def convert(entity: dict, text: str) -> Identifier:
        identifier_type = _MEDDOCAN_TYPES.get(entity["label"].split("_")[0], IdentifierType.DEMOGRAPHIC)
        # MEDDOCAN labels descriptions such as "raza blanca" as a patient's id.
        if identifier_type == IdentifierType.ID and not re.search(
            r"\d", text[entity["start"] : entity["end"]]
        ):
            identifier_type = IdentifierType.DEMOGRAPHIC
        return Identifier(entity["start"], entity["end"], identifier_type)

    notes = read_notes(DATA / "deid" / "meddocan" / f"{split}.jsonl.gz")
    return [
        (note["text"], sorted(convert(each, note["text"]) for each in note["entities"])) for note in notes
    ]


@cache
def read_census_names(kind: str) -> list[tuple[str, int]]:
    """Return each US Census name of the kind "given_name" or "surname", with its rank."""
    rows = read_table("deid/us_census_names")
    return [(row["term"].title(), int(row["rank"])) for row in rows if row["class"].endswith(kind)]


@cache
def read_international_names(kind: str) -> dict[str, list[str]]:
    """Return Faker's names in Latin script by locale, of the kind "first" or "last"."""
    names_by_locale = {}
    for module in pkgutil.iter_modules(faker.providers.person.__path__):
        provider = importlib.import_module(f"faker.providers.person.{module.name}").Provider
        lists = (
            getattr(provider, name) for name in dir(provider) if re.search(f"{kind}_(romanized_)?name", name)
        )
        names = {name for each in lists if isinstance(each, tuple | list | dict) for name in each}
        latin_names = sorted(name for name in names if isinstance(name, str) and _LATIN_NAME.fullmatch(name))
        if len(latin_names) >= 20:
            names_by_locale[module.name] = latin_names
    return names_by_locale


@cache
def read_locations() -> list[dict[str, str]]:
    return [row for row in read_table("deid/geonames") if _LATIN_NAME.fullmatch(row["term"].replace(".", ""))]
