"""Fill model-written sentence templates with lexicon terms, and print annotated JSON Lines.

The synthetic notes cover far more drugs, diseases and layouts than the annotated notes. In a template, `|`
is a line break, `<a;b>` is a random choice, and `{drugs:held}` is a slot whose mentions have that attribute.
"""

import argparse
import json
import re
from collections import defaultdict
from pathlib import Path
from random import Random
from typing import NamedTuple

from chartstream.training.tables import iter_plain_terms

RECIPE_DIRECTORY = Path(__file__).parent
NOTE_COUNT, TEMPLATES_PER_NOTE, RARE_TERM_PROBABILITY = 4000, 7, 0.25

RARE_TERMS = {
    "medlineplus_drugs": {"drug": "medication"},
    "disease_ontology": {"disease": "diagnosis"},
    "mesh": {"procedure": "procedure", "diagnostic_procedure": "test"},
    "symptom_ontology": {"symptom": "symptom"},
}
PLURALS = {
    "symptoms": "symptom",
    "diagnoses": "diagnosis",
    "procedures": "procedure",
    "tests": "test",
    "medications": "medication",
    "drugs": "drug",
}
FILLERS = {
    "he": "he|she|the patient|pt|patient",
    "his": "his|her|their|the patient's",
    "sex": "M|F|man|woman",
    "denies": "denies|denied|does not have|has not had|reports no|is negative for|is without",
    "reports": "reports|c/o|complains of|endorses|has|notes|describes|admits to|has noticed|presented with",
    "degree": "mild|severe|some|intermittent|worsening|occasional|persistent|new|significant|ongoing|slight",
    "stage": "acute|chronic|early|severe|mild|recurrent|uncontrolled|suspected|stable|advanced",
    "course": "improving|worse|unchanged|resolved|stable|better at rest|well controlled|gone|not any better",
    "when": "yesterday|last week|two years ago|for 3 days|since March|this morning|x2/7|at night|as a child",
    "hedge": "possible|probable|r/o|rule out|concern for|cannot exclude|no signs of|screening for|at risk of",
    "status": "is unlikely|is suspected|was excluded by imaging|is in remission|remains possible|was treated",
    "system": "constitutional|HEENT|eyes|ENT|CV|cardiovascular|resp|GI|GU|MSK|skin|neuro|psych|ROS|general",
    "kin": "mother|father|sister|brother|son|daughter|wife|husband|aunt|uncle|grandmother|cousin|mom|dad",
    "answer": "Yes|No|no|yes|Y|N|denies|___|Yes / No|[ ] Yes [x] No|absent|present|n/a",
    "box": "[ ]|[x]|[X]|☐|☑|☒|( )|(x)|__|[]|✓",
    "order": "start|continue|cont|stop|hold|increase|resume|refill|d/c|trial of|taper|prescribed",
    "dose": "5 mg daily|10mg PO BID|500 mg q6h prn|20 mg at bedtime|1 g IV|2 puffs|40mg od|25 mg tablet|TDS",
    "result": "normal|pending|negative|unremarkable|WNL|ordered|done|reviewed|abnormal",
    "job": "teacher|driver|nurse|farmer|cashier|engineer|student|welder",
    "name": "Okafor|Nguyen|Garcia|Patel|Kowalski|Hansen|Brown|Rosa|Amir|Linda|Zhang|Moreau|Silva|Levy|Walker",
    "year": "1998|2004|2011|2016|2019|2023",
    "date": "03/14/2021|7/2/19|2022-11-30|12 May 2020",
    "relative": "mother|father|sister|brother|son|daughter|aunt|uncle|grandmother|grandfather|mom|dad",
    "time": "0300|0815|1100|14:30|2200|noon",
    "soon": "tomorrow|in AM|next week|in 3 months|in 6 wks|on Friday|prior to next visit|as outpatient",
    "bullet": "|- |-|• |* | ",
    "n": "2|3|4|6|14|28|45|57|63|81",
}
ATTRIBUTES = {
    **{value: {"negation": value} for value in ("negated", "possible", "hypothetical", "unmarked")},
    **{value: {"experiencer": value} for value in ("relative", "other")},
    **{value: {"status": value} for value in ("active", "held", "planned")},
    "stopped": {"status": "stopped", "temporality": "historic"},
    "historic": {"temporality": "historic"},
    "allergen": {"allergen": True},
}
SEPARATORS = ((", ", ", and "), (", ", " or "), (", ", ", "), (", ", " and "), ("; ", "; "), ("/", "/"))
BULLETS = ("\n", "\n", "\n- ", "\n* ", "\n• ", "\n{}. ", "\n{}) ", "\n{}.", "\n  ")


class Segment(NamedTuple):
    """An entity mention or, if `label` is None, the text between two mentions."""

    text: str
    label: str | None = None
    attributes: tuple[str, ...] = ()


def join_segments(segments):
    text, entities = "", []
    for segment in segments:
        if segment.label is not None:
            entity = {"start": len(text), "end": len(text) + len(segment.text), "label": segment.label}
            for name in segment.attributes:
                entity |= ATTRIBUTES[name]
            entities.append(entity)
        text += segment.text
    return {"text": text, "entities": entities}


class NoteGenerator:
    def __init__(self, lexicons, template_path):
        self.random = Random(0)
        self.templates = template_path.read_text(encoding="utf-8").splitlines()
        self.common, self.rare = defaultdict(list), defaultdict(list)
        for text, label in iter_plain_terms([RECIPE_DIRECTORY / "note_terms.tsv"]):
            self.common[label].append(text)
        for name, labels in RARE_TERMS.items():
            for text, category in iter_plain_terms([lexicons / f"{name}.tsv.gz"]):
                if category in labels and re.fullmatch(r"[A-Za-z]{5,}( [A-Za-z]{4,}){0,2}", text):
                    # Brand names keep their capital.
                    self.rare[labels[category]].append(text if category == "drug" else text.lower())

    def generate_note(self):
        segments = []
        for template in self.random.sample(self.templates, TEMPLATES_PER_NOTE):
            chosen = re.sub(r"<([^<>]*)>", lambda match: self.random.choice(match[1].split(";")), template)
            parts = re.split(r"{([\w:+]+)}", chosen.replace("|", "\n"))
            if not parts[0] and self.random.random() < 0.7:
                parts[1] = parts[1].capitalize()
            for index, part in enumerate(parts):
                segments += self.fill_slot(part) if index % 2 else [Segment(part)]
            continues_line = chosen.endswith(".") and self.random.random() < 0.6
            segments.append(Segment(" " if continues_line else self.random.choice(["\n", "\n\n"])))
        return join_segments(segments)

    def fill_slot(self, slot):
        name, _, attributes = slot.lower().partition(":")
        if name in FILLERS:
            segments = [Segment(self.random.choice(FILLERS[name].split("|")))]
        elif name in PLURALS:
            segments = self.sample_series(PLURALS[name])
        elif name.endswith("_lines"):
            segments = self.sample_lines(name.removesuffix("_lines"))
        else:
            segments = self.sample_term(name)
        if attributes:
            segments = [segment._replace(attributes=tuple(attributes.split("+"))) for segment in segments]
        return [capitalize_segment(segments[0]), *segments[1:]] if slot[0].isupper() else segments

    def sample_term(self, label):
        """Return a mention. A `drug` is a medication that may be followed by its dose."""
        if label == "drug":
            dose = [Segment(" "), *self.fill_slot("dose")] if self.random.random() < 0.4 else []
            return self.sample_term("medication") + dose
        terms = self.rare if self.random.random() < RARE_TERM_PROBABILITY else self.common
        return [Segment(self.random.choice(terms[label]), "procedure" if label == "test" else label)]

    def sample_series(self, label):
        separator, last = self.random.choice(SEPARATORS)
        segments = self.sample_term(label)
        for gap in ([separator] * 3 + [last])[self.random.choice((0, 1, 2, 3, 3, 4, 4)) :]:
            segments += [Segment(gap), *self.sample_term(label)]
        return segments

    def sample_lines(self, label):
        bullet, capitals = self.random.choice(BULLETS), self.random.random() < 0.6
        segments = []
        for number in range(1, self.random.randrange(3, 7)):
            term, *dose = self.sample_term(label)
            segments += [
                Segment(bullet.format(number)),
                capitalize_segment(term) if capitals else term,
                *dose,
            ]
        return segments


def capitalize_segment(segment):
    return segment._replace(text=segment.text[:1].upper() + segment.text[1:])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m recipes.synthetic_notes", description=__doc__)
    parser.add_argument("data", type=Path, help="the public data directory")
    parser.add_argument("templates", type=Path, help="a file with one template per line")
    arguments = parser.parse_args()
    generator = NoteGenerator(arguments.data / "lexicons", arguments.templates)
    for number in range(NOTE_COUNT):
        print(json.dumps({"id": str(number), **generator.generate_note()}))
