"""Reads the notes that train and test the modifier link scorer, in the project's modifier types."""

import gzip
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from chartstream.modifiers.types import MODIFIER_TYPES
from chartstream.records.notes import ModifierSpan, Span

EXAMPLES_PATH = Path(__file__).with_name("modifiers_examples.txt")
EXAMPLE_REPEAT_COUNT = 6

_LABELS = {"m": "medication", "p": "procedure", "d": "diagnosis", "s": "symptom"}
_MARKUP = re.compile(r"\[([^][|]+)\|([^]]+)\]|\{([^{}|]+)\|([^}]+)\}")
_ADJECTIVE_TYPES = ("body_site", "laterality", "severity", "size", "route", "form")


class Example(NamedTuple):
    """An annotated text.

    Attributes:
        annotated_types: The types for which a missing link is a negative example.
        has_own_spans: Whether the modifiers follow the project's guidelines on span boundaries.
        hides_words: Whether the English text stands in for Spanish, so that only its classes are features.
    """

    text: str
    spans: list[Span]
    language: str = "en"
    annotated_types: tuple[str, ...] = MODIFIER_TYPES
    has_own_spans: bool = True
    hides_words: bool = False


class Corpus(NamedTuple):
    """`iter_links` yields the entity's index, the modifier's index and the type, for one document."""

    language: str
    labels: dict[str, str]
    types: tuple[str, ...]
    iter_links: Callable[[dict], Iterator[tuple[int, int, str]]]


def parse_markup(markup: str, language: str = "en") -> Example:
    """Parse `[aspirin|m] {81 mg|dose 1} for [pain|s indication 1]`, in which entities are numbered from 1."""
    text, position, spans, links = "", 0, [], defaultdict(list)
    for match in _MARKUP.finditer(markup):
        start = len(text := text + markup[position : match.start()])
        text, position = text + (match[1] or match[3]), match.end()
        words = (match[2] or match[4]).split()
        if match[1]:
            spans.append(Span(start, len(text), _LABELS[words.pop(0)]))
        for number in words[1:]:
            links[int(number) - 1].append(ModifierSpan(words[0], start, len(text)))
    spans = [replace(span, modifiers=tuple(links[index])) for index, span in enumerate(spans)]
    return Example(text + markup[position:], spans, language)


def read_written_examples() -> Iterator[Example]:
    for line in EXAMPLES_PATH.read_text(encoding="utf-8").splitlines():
        if line and not line.startswith("#"):
            language, markup = line.split(" ", 1)
            yield parse_markup(markup.replace("\\n", "\n"), language)


def read_labelled_notes(path: Path) -> Iterator[Example]:
    for note in map(json.loads, path.read_bytes().splitlines()):
        spans = msgspec.convert(note["entities"], list[Span])
        if all(span.modifiers is not None for span in spans):
            yield Example(note["text"], spans)


def reverse_adjectives(example: Example) -> Example:
    """Imitate Spanish word order: "severe left knee pain" becomes "knee pain left severe"."""
    adjectives = {
        (m.start, m.end) for span in example.spans for m in span.modifiers if m.type in _ADJECTIVE_TYPES
    }
    runs: list[list[tuple[int, int]]] = []
    for start, end in sorted(adjectives | {(span.start, span.end) for span in example.spans}):
        if runs and runs[-1][-1] in adjectives and example.text[runs[-1][-1][1] : start] == " ":
            runs[-1].append((start, end))
        else:
            runs.append([(start, end)])
    characters, moved = list(example.text), {}
    for run in (run for run in runs if len(run) > 1):
        first, last = run[0][0], run[-1][1]
        characters[first:last] = " ".join(example.text[start:end] for start, end in reversed(run))
        moved |= {
            (start, end): {"start": first + last - end, "end": first + last - start} for start, end in run
        }

    def move_span[Item: Span | ModifierSpan](span: Item) -> Item:
        return replace(span, **moved.get((span.start, span.end), {}))

    spans = [
        replace(move_span(span), modifiers=tuple(map(move_span, span.modifiers))) for span in example.spans
    ]
    return Example("".join(characters), spans, hides_words=True)


def _iter_maccrobat_links(document: dict) -> Iterator[tuple[int, int, str]]:
    types = {
        "Lab_value": "value",
        "Biological_structure": "body_site",
        "Severity": "severity",
        "Dosage": "dose",
    }
    types |= {"Administration": "route", "Area": "size", "Distance": "size", "Volume": "size"}
    for relation in document["relations"]:
        name = types.get(document["entities"][relation["head"]]["label"])
        is_test = document["entities"][relation["tail"]]["label"] == "Diagnostic_procedure"
        if relation["type"] == "MODIFY" and name and (name != "value" or is_test):
            yield relation["tail"], relation["head"], name


def _iter_phee_links(document: dict) -> Iterator[tuple[int, int, str]]:
    """PHEE lists relations only between several events, so a sentence with one implies them."""
    labels = [entity["label"] for entity in document["entities"]]
    types = {"Dosage": "dose", "Route": "route", "Freq": "frequency", "Duration": "duration"}
    types |= {"Treat-Disorder": "indication"} | (
        {"Effect": "adverse_effect"} if "Adverse_event" in labels else {}
    )
    for drug in (index for index, label in enumerate(labels) if label == "Drug"):
        yield from ((drug, index, types[label]) for index, label in enumerate(labels) if label in types)


def _iter_ct_ebm_links(document: dict) -> Iterator[tuple[int, int, str]]:
    types = {
        "Has_Dose_or_Strength CHEM Dose": "dose",
        "Has_Route_or_Mode CHEM Route": "route",
        "Has_Drug_Form CHEM Form": "form",
        "Has_Frequency CHEM Frequency": "frequency",
        "Has_Duration_or_Interval CHEM Duration": "duration",
        "Has_Result_or_Value PROC Result_or_Value": "value",
        "Location_of ANAT DISO": "body_site",
        "Location_of ANAT PROC": "body_site",
        "Causes CHEM DISO": "adverse_effect",
        "Causes PROC DISO": "adverse_effect",
    }
    for relation in document["relations"]:
        head, tail = relation["head"], relation["tail"]
        labels = (document["entities"][index]["label"] for index in (head, tail))
        if name := types.get(" ".join([relation["type"], *labels])):
            yield (tail, head, name) if name == "body_site" else (head, tail, name)


_DRUG_TYPES = ("dose", "route", "frequency", "duration", "indication", "adverse_effect")
CORPORA = {
    "maccrobat": Corpus(
        "en",
        {"Disease_disorder": "diagnosis", "Sign_symptom": "symptom", "Medication": "medication"}
        | dict.fromkeys(["Diagnostic_procedure", "Therapeutic_procedure"], "procedure"),
        ("dose", "route", "value", "body_site", "severity", "size"),
        _iter_maccrobat_links,
    ),
    "phee": Corpus(
        "en",
        {"Drug": "medication", "Effect": "diagnosis", "Treat-Disorder": "diagnosis"},
        _DRUG_TYPES,
        _iter_phee_links,
    ),
    "ct_ebm_sp": Corpus(
        "es",
        {"CHEM": "medication", "PROC": "procedure", "DISO": "diagnosis"},
        ("dose", "form", "route", "frequency", "duration", "value", "body_site", "adverse_effect"),
        _iter_ct_ebm_links,
    ),
}


def read_corpus(data_directory: Path, name: str, split: str) -> Iterator[Example]:
    """Read a public corpus. A modifier that overlaps its entity is left out, as the guidelines require."""
    corpus = CORPORA[name]
    with gzip.open(data_directory / "relations" / name / f"{split}.jsonl.gz") as stream:
        documents = list(map(json.loads, stream))
    for document in documents:
        entities = document["entities"]
        if name == "phee" and sum(entity["label"].endswith("_event") for entity in entities) != 1:
            continue
        links = defaultdict(dict)
        for target, index, type_name in corpus.iter_links(document):
            start, end = entities[index]["start"], entities[index]["end"]
            if end <= entities[target]["start"] or start >= entities[target]["end"]:
                links[target][ModifierSpan(type_name, start, end)] = None
        spans = {
            (each["start"], each["end"]): Span(each["start"], each["end"], label, {}, tuple(links[index]))
            for index, each in enumerate(entities)
            if (label := corpus.labels.get(each["label"]))
        }
        yield Example(
            document["text"], [*map(spans.get, sorted(spans))], corpus.language, corpus.types, False
        )


def load_training_examples(data_directory: Path, labels_directory: Path) -> list[Example]:
    notes = list(read_labelled_notes(labels_directory / "train.jsonl"))
    # MACCROBAT's doses include the frequency, and PHEE gives each detail to every drug of the event.
    training_types = {
        "maccrobat": ("value", "body_site", "severity", "size"),
        "phee": ("indication", "adverse_effect"),
    }
    public = [
        example._replace(annotated_types=types)
        for name, types in training_types.items()
        for example in read_corpus(data_directory, name, "train")
    ]
    return [
        *notes,
        *map(reverse_adjectives, notes[::3]),
        *public,
        *list(read_written_examples()) * EXAMPLE_REPEAT_COUNT,
    ]
