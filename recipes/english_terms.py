"""Write the term tables that `en.toml` derives from the public vocabularies.

`gazetteer.tsv` adds gazetteer features, `mentions.tsv` has replacement mentions by label, and
`abbreviations.tsv` has abbreviations with their expansions.
"""

import argparse
import csv
import gzip
import re
from pathlib import Path

from chartstream.training.tables import iter_plain_terms

NOTE_TERMS = Path(__file__).parent / "note_terms.tsv"
LABEL_BY_CLASS = {
    "disease": "diagnosis",
    "symptom": "symptom",
    "drug": "medication",
    "procedure": "procedure",
    "diagnostic_procedure": "procedure",
    "test": "procedure",
}
OMITTED_MESH_CLASSES = {"chemical", "technique", "behaviour"}
MIN_SENSE_FREQUENCY = 0.3
SHORT_NAME = re.compile(r"[A-Za-z][A-Za-z0-9-]+(?: [A-Za-z0-9-]+){0,2}")
LOINC_PROPERTY = re.compile(r" \[| in | by | of |[./]")


def read_rows(path):
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        return list(csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE))


def iter_drug_names(vocabularies):
    """Yield RxTerms names. It writes brands in uppercase, and some ingredients in tall man lettering."""
    for row in read_rows(vocabularies / "rxterms_ingredients.tsv.gz"):
        for name in filter(SHORT_NAME.fullmatch, row["term"].split("/")):
            yield name.split()[0].capitalize() if name.isupper() else name.lower()


def iter_test_names(vocabularies):
    """Yield the component of each LOINC long name, and the first word of each short name."""
    for row in read_rows(vocabularies / "loinc_top2000.tsv.gz"):
        name = LOINC_PROPERTY.split(row["term"])[0] if row["preferred"] == "1" else row["term"].split()[0]
        # Allergen tests are named after foods and plants.
        if SHORT_NAME.fullmatch(name) and not re.search(r"\bIg[EG]", row["term"]):
            yield name


def iter_abbreviations(vocabularies):
    """Yield (abbreviation, expansion, whether it was counted in clinical notes) for the common senses."""
    for row in read_rows(vocabularies / "abbreviations.tsv.gz"):
        # The table writes a slash as an underscore.
        short, expansion = row["term"].replace("_", "/"), row["expansion"].lower().strip('"')
        frequency = row["sense_frequency"]
        is_common = float(frequency) >= MIN_SENSE_FREQUENCY if frequency else len(short) > 2
        if is_common and " " not in short and 1 < len(short) < len(expansion):
            yield short, expansion, bool(frequency)


def write_tables(data_directory, output_directory):
    vocabularies = data_directory / "vocabularies"
    drugs = {(name, "drug") for name in iter_drug_names(vocabularies) if len(name) > 3}
    tests = {(name, "test") for name in iter_test_names(vocabularies)}
    mesh = {
        term
        for term in iter_plain_terms([vocabularies / "mesh.tsv.gz"])
        if term[1] not in OMITTED_MESH_CLASSES
    }
    note_terms = set(iter_plain_terms([NOTE_TERMS]))
    lexicons = iter_plain_terms(sorted((data_directory / "lexicons").glob("*.tsv.gz")))
    # A later source overrides an earlier one.
    labels = {
        text.lower(): LABEL_BY_CLASS.get(category, category)
        for text, category in (*lexicons, *sorted(tests), *sorted(mesh), *sorted(drugs), *sorted(note_terms))
        if category in LABEL_BY_CLASS or category in LABEL_BY_CLASS.values()
    }
    abbreviations = list(iter_abbreviations(vocabularies))
    labelled = [
        (short, labels[expansion], is_clinical)
        for short, expansion, is_clinical in abbreviations
        if expansion in labels and short not in labels
    ]
    tables = {
        "gazetteer": drugs | tests | mesh | {(short, f"abbreviated_{label}") for short, label, _ in labelled},
        "mentions": {(text, LABEL_BY_CLASS.get(category, category)) for text, category in drugs | note_terms}
        | {(short.upper(), label) for short, label, is_clinical in labelled if is_clinical},
        "abbreviations": {
            (short, expansion) for short, expansion, is_clinical in abbreviations if is_clinical
        },
    }
    output_directory.mkdir(parents=True, exist_ok=True)
    for name, terms in tables.items():
        rows = "".join(f"{text}\t{category}\t\n" for text, category in sorted(terms))
        (output_directory / f"{name}.tsv").write_text(f"term\tclass\tid\n{rows}", encoding="utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m recipes.english_terms", description=__doc__)
    parser.add_argument("data", type=Path, help="the public data directory")
    parser.add_argument("out", type=Path, help="the output directory")
    arguments = parser.parse_args()
    write_tables(arguments.data, arguments.out)
