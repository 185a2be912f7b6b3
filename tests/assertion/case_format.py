"""Test cases as marked-up text: `No «fever|neg», has «asthma|d hist @plan».`

A mention is expected to be found, in the patient and affirmed unless its flags differ. Temporality, acuity,
status and section are checked only if given. Line breaks and tabs are escaped; `[name]` starts a category.
"""

import json
import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

from chartstream.assertion.classifier import AssertionClassifier
from chartstream.records.notes import Note
from chartstream.records.results import Entity
from chartstream.sections.detector import SectionDetector
from chartstream.text.document import Document
from chartstream.text.layout.annotations import normalize_spans, restore_entities

CASES_DIRECTORY = Path(__file__).parent / "cases"

_MENTION = re.compile(r"«([^|»]*)\|?([^»]*)»")
_FLAGS = {
    "label": {"d": "diagnosis", "m": "medication", "p": "procedure"},
    "negation": {"neg": "negated", "poss": "possible", "hyp": "hypothetical", "unm": "unmarked"},
    "temporality": {"hist": "historic", "rec": "recent"},
    "experiencer": {
        "1st": "first_degree_relative",
        "2nd": "second_degree_relative",
        "rel": "relative",
        "other": "other",
    },
    "acuity": {"acute": "acute", "chronic": "chronic"},
    "status": {each: each for each in ("active", "stopped", "held", "completed", "planned")} | {"none": None},
    "allergen": {"allergen": True},
}
_ATTRIBUTE_BY_FLAG = {
    flag: (field, value) for field, values in _FLAGS.items() for flag, value in values.items()
}


class Case(NamedTuple):
    name: str
    text: str
    entities: list
    expected: list

    def find_mismatches(self, rules):
        return self.compare(apply_rules(rules, self.text, self.entities).entities)

    def compare(self, classified):
        return [
            f"{entity.text}: {field} is {getattr(entity, field)}, not {value}"
            for entity, expected in zip(classified, self.expected, strict=True)
            for field, value in expected.items()
            if getattr(entity, field) != value
        ]


def parse_case(markup, name=""):
    text, *parts = _MENTION.split(markup.replace("\\n", "\n").replace("\\r", "\r").replace("\\t", "\t"))
    entities, expected = [], []
    for mention, flags, suffix in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        fields = {"label": "symptom", "negation": "found", "experiencer": "patient"}
        fields |= dict(
            ("section", flag[1:]) if flag[0] == "@" else _ATTRIBUTE_BY_FLAG[flag] for flag in flags.split()
        )
        is_present = (fields["negation"], fields["experiencer"]) == ("found", "patient")
        fields["affirmed"] = is_present and fields.get("status") != "planned" and "allergen" not in fields
        entities.append(Entity(len(text), len(text) + len(mention), mention, fields["label"]))
        expected.append(fields)
        text += mention + suffix
    return Case(name, text, entities, expected)


def read_cases(name):
    """Yield cases from marked-up lines, or from JSON lines whose `expect` lists the mentions in order."""
    category = ""
    for line_number, line in enumerate(
        (CASES_DIRECTORY / name).read_text(encoding="utf-8").split("\n"), start=1
    ):
        if name.endswith(".jsonl") and line:
            yield _parse_json_case(json.loads(line))
        elif re.fullmatch(r"\[\w+\]", line):
            category = line[1:-1]
        elif "«" in line:
            yield parse_case(line, f"{Path(name).stem}:{line_number}-{category}")


def _parse_json_case(case):
    entities, end = [], 0
    for expected in case["expect"]:
        start = case["text"].index(expected["text"], end)
        end = start + len(expected["text"])
        entities.append(Entity(start, end, expected["text"], expected.get("label", "other")))
    return Case(case["id"], case["text"], entities, case["expect"])


@cache
def load_rules(language="en", site_rules=None):
    return SectionDetector(language, site_rules), AssertionClassifier(language, site_rules)


def apply_rules(rules, text, entities=(), declared_sections=None, language="en"):
    """Run `rules` on given entities. The returned document's offsets refer to `text`."""
    document = Document(Note(id="", text=text, sections=declared_sections), language)
    document.entities = normalize_spans(document.layout, entities)
    for component in rules:
        component.process_batch([document])
    document.entities = list(restore_entities(document.layout, document.entities, entities))
    document.sections = document.get_source_sections()
    return document


def find_expectation_mismatches(case, entities):
    """Return the `expect` entries of a JSON case that the predicted `entities` do not satisfy."""
    mismatches, end = [], 0
    for expected in case["expect"]:
        start = case["text"].index(expected["text"], end)
        end = start + len(expected["text"])
        fields = {
            key: value for key, value in expected.items() if key not in ("text", "absent", "exact_span")
        }
        overlapping = [entity for entity in entities if entity.start < end and start < entity.end]
        matching = [
            entity
            for entity in overlapping
            if all(getattr(entity, key) == value for key, value in fields.items())
            and ((entity.start, entity.end) == (start, end) or not expected.get("exact_span"))
        ]
        if expected.get("absent"):
            is_satisfied = not overlapping
        else:
            is_satisfied = matching or (fields == {"affirmed": False} and not overlapping)
        if not is_satisfied:
            mismatches.append(
                (expected["text"], [(each.text, each.label, each.negation) for each in overlapping])
            )
    return mismatches
