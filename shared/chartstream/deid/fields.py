"""Classifies every field of the records that are de-identified.

A record is rebuilt from its copied fields and its transformed ones. A field in neither list is therefore
omitted from the output, and a test fails until it is classified here.
"""

from typing import Any, NamedTuple

from msgspec import Struct

from chartstream.records.notes import ModifierSpan, Note, Section, Span, VersionSet
from chartstream.records.results import Cluster, Concept, Coverage, Entity, Modifier, Result


class FieldPolicy(NamedTuple):
    """Field names, separated by spaces. A copied field never holds text from the input."""

    copied: str
    transformed: str = ""
    omitted: str = ""


_HEADER_FIELDS = "id source doc_type patient_id patient_authority time revision version_set"

FIELD_POLICIES: dict[type[Struct], FieldPolicy] = {
    Note: FieldPolicy(
        "status document_status backfill",
        f"{_HEADER_FIELDS} text replaces entities sections",
        omitted="origin identifiers",
    ),
    Span: FieldPolicy("", "start end label attributes modifiers"),
    ModifierSpan: FieldPolicy("", "type start end"),
    Section: FieldPolicy("category parent", "start end heading loinc"),
    VersionSet: FieldPolicy("number", "id"),
    Result: FieldPolicy(
        "status document_status model cluster coverage", f"{_HEADER_FIELDS} text sections entities"
    ),
    Entity: FieldPolicy(
        "confidence negation temporality experiencer affirmed section acuity status allergen",
        "start end text label cue concepts drug_classes modifiers",
    ),
    Modifier: FieldPolicy("type", "start end text number unit"),
    # These are copied or omitted whole.
    Concept: FieldPolicy("code term system concept_id standard_concept_id"),
    Cluster: FieldPolicy("id snapshot"),
    Coverage: FieldPolicy("score covered estimated_f1 estimated_precision estimated_recall"),
}


def rebuild_record[Record: Struct](record: Record, **transformed: Any) -> Record:
    """Build a record of the same type from the copied fields of `record`, and from `transformed`."""
    copied = {name: getattr(record, name) for name in FIELD_POLICIES[type(record)].copied.split()}
    return type(record)(**copied, **transformed)
