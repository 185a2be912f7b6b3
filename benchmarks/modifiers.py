"""Modifier link accuracy on model-labelled notes and public corpora, and CPU time relative to tagging."""

import argparse
import statistics
import tempfile
from collections import Counter, defaultdict
from functools import partial
from pathlib import Path

from benchmarks.harness import DATA, generate_notes, measure_cpu_seconds, print_table
from chartstream import load
from chartstream.evaluation.breakdown import evaluate
from chartstream.modifiers.quantities import parse_quantity
from chartstream.records.notes import Note
from labels.join import write_splits
from recipes.modifiers_data import CORPORA, read_corpus, read_labelled_notes

GROUPS = {
    "drug details": ("dose", "form", "route", "duration", "frequency"),
    "values": ("value",),
    "site, side, severity, size": ("body_site", "laterality", "severity", "size"),
    "date": ("date",),
    "indication": ("indication",),
    "adverse_effect": ("adverse_effect",),
}


TIMING_REPEAT_COUNT = 7


def score_links(examples, language="en", *, given_entities=False):
    """Return each group's F1. A link needs the right entity, the right type and an overlapping span."""
    notes = [Note(id="", text=each.text, entities=tuple(each.spans)) for each in examples]
    by_type = evaluate(notes, load(language, given_entities=given_entities)(notes)).modifiers.by_type
    f1_by_group = {}
    for group, names in GROUPS.items():
        if scores := [by_type[name] for name in names if name in by_type]:
            right_count = sum(each.overlap.recall * each.gold for each in scores)
            f1_by_group[group] = 2 * right_count / sum(each.gold + each.predicted for each in scores)
    return f1_by_group


def print_accuracy(datasets):
    """Print a row for predicted and for given entities, for each named list of examples."""
    rows = [
        [
            name,
            "given" if is_given else "predicted",
            *(f"{scores[each]:.3f}" if each in scores else "" for each in GROUPS),
        ]
        for name, examples in datasets.items()
        for is_given in (False, True)
        for scores in [score_links(examples, examples[0].language, given_entities=is_given)]
    ]
    print_table(["Notes", "Entities", *GROUPS], rows)


def print_quantity_counts(examples):
    """Count the numbers given, and those whose entity has a gold modifier with the same type and quantity."""
    notes = [Note(id="", text=each.text, entities=tuple(each.spans)) for each in examples]
    counts = Counter()
    for note, result in zip(notes, load(given_entities=True)(notes), strict=True):
        for span, entity in zip(note.entities, result.entities, strict=True):
            for modifier in (each for each in entity.modifiers if each.number is not None):
                gold_texts = [
                    note.text[each.start : each.end]
                    for each in span.modifiers
                    if each.type == modifier.type and each.start < modifier.end and modifier.start < each.end
                ]
                is_equal = any(parse_quantity(text, "en").number == modifier.number for text in gold_texts)
                counts["equal" if is_equal else "different" if gold_texts else "no gold link"] += 1
    print_table(["Numbers given", *counts], [[counts.total(), *counts.values()]])


def measure_seconds(pipeline, texts):
    """Return the median CPU seconds of the `ner` and `modifiers` components, run in alternation."""
    seconds = defaultdict(list)
    for _ in range(TIMING_REPEAT_COUNT):
        documents = [pipeline.create_document(Note(id="", text=text)) for text in texts]
        for name, component in pipeline.collect_components().items():
            seconds[name].append(measure_cpu_seconds(partial(component.process_batch, documents)))
    return [statistics.median(seconds[name]) for name in ("ner", "modifiers")]


def print_speed():
    pipeline = load(disable=["features", "concepts"])
    header = "Test | Result | Units | Reference range\n"
    inputs = {"64 notes of 500 words": [note["text"] for note in generate_notes(64, 500)]} | {
        f"One table of {count:,} rows": [
            header + "".join(f"Sodium | {index % 200} | mmol/L | 135-145\n" for index in range(count))
        ]
        for count in (300, 3000)
    }
    rows = [
        [name, f"{1000 * tagging:.1f}", f"{1000 * linking:.1f}", f"{linking / tagging:.2f}"]
        for name, texts in inputs.items()
        for tagging, linking in [measure_seconds(pipeline, texts)]
    ]
    print_table(["Input", "ner, ms", "modifiers, ms", "Ratio"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["labels", "public", "speed"])
    parser.add_argument("--split", default="blind-calibration", help="the model-labelled split to score")
    arguments = parser.parse_args()
    if arguments.part == "speed":
        print_speed()
    elif arguments.part == "public":
        print_accuracy({name: list(read_corpus(DATA, name, "test")) for name in CORPORA})
    else:
        with tempfile.TemporaryDirectory() as directory:
            write_splits(DATA, Path(directory))
            examples = list(read_labelled_notes(Path(directory) / f"{arguments.split}.jsonl"))
        print_accuracy({arguments.split: examples})
        print_quantity_counts(examples)


if __name__ == "__main__":
    main()
