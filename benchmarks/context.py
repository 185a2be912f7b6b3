"""Section and assertion accuracy and CPU time compared with medspaCy, and lexicon load time."""

import argparse
import os
import tempfile
import zlib
from functools import cache
from pathlib import Path

from benchmarks.harness import (
    DATA,
    count_words,
    measure_cpu_seconds,
    print_table,
    read_public_records,
    run_peer,
)
from chartstream import load
from chartstream.assertion.terms import TermCorrector
from chartstream.bundles.bundle import load_bundle
from chartstream.concepts.lexicon import Lexicon
from chartstream.records.notes import Note, Span
from chartstream.records.results import Entity
from chartstream.text.document import Document
from chartstream.text.layout.layout import find_layout
from chartstream.text.tokenizer import tokenize
from labels.join import SPLITS, write_splits
from tests.assertion.case_format import apply_rules, load_rules, read_cases
from tests.support import read_jsonl

PEER_NOTE_COUNT = 100
CHANGED_STATUSES = ("stopped", "held", "planned")


def build_entity(text, start, end):
    return Entity(start, end, text[start:end], "finding")


@cache
def load_classifier(model):
    return load(model, given_entities=True, with_text=True)


def classify_spans(notes, model="en"):
    """Return a result per (text, entities) pair, from the whole pipeline with the entities given."""
    return load_classifier(model)(
        Note(id="", text=text, entities=tuple(Span(each.start, each.end, each.label) for each in entities))
        for text, entities in notes
    )


def run_chartstream(notes, model="en"):
    """Return a prediction per (text, entities) pair, in the format of `peers/read_context.py`."""
    return [
        {
            "negation": [each.negation for each in result.entities],
            "historic": [each.temporality == "historic" for each in result.entities],
            "headings": [
                (each.start, each.start + len(each.heading), each.parent) for each in result.sections
            ],
        }
        for result in classify_spans(notes, model)
    ]


def run_medspacy(notes):
    request = [(text, [(each.start, each.end) for each in entities]) for text, entities in notes]
    return run_peer("medspacy", "read_context.py", request)


def compute_f1(pairs):
    """Compute F1 from (expected, predicted) pairs of booleans."""
    pairs = list(pairs)
    return (
        2
        * sum(expected and prediction for expected, prediction in pairs)
        / sum(expected + prediction for expected, prediction in pairs)
    )


def compute_fraction(flags):
    flags = list(flags)
    return sum(flags) / len(flags)


def score_cases(system):
    for file in ("reported.jsonl", "unseen.txt"):
        cases = list(read_cases(file))
        predictions = system([(case.text, case.entities) for case in cases])
        pairs = [
            pair
            for case, prediction in zip(cases, predictions, strict=True)
            for pair in zip(case.expected, prediction["negation"], strict=True)
        ]
        yield (
            f"Cases in {file}: negation values right",
            compute_fraction(
                expected["negation"] == value for expected, value in pairs if "negation" in expected
            ),
        )


def get_split_index(sentence):
    return zlib.crc32(" ".join(sentence.split()).encode()) % 2


def score_negex(system):
    """Score the NegEx kit, lowercased because it capitalizes mentions. Duplicates share a split."""
    rows = [row | {"text": row["text"].lower()} for row in read_public_records("context/negex_kit.jsonl.gz")]
    predictions = system(
        [(row["text"], [build_entity(row["text"], row["start"], row["end"])]) for row in rows]
    )
    for name, split_indexes in {"tuning half": {0}, "held-out half": {1}, "whole": {0, 1}}.items():
        pairs = [
            (row, prediction)
            for row, prediction in zip(rows, predictions, strict=True)
            if get_split_index(row["text"]) in split_indexes
        ]
        negated = (
            (row["negation"] == "negated", prediction["negation"] == ["negated"]) for row, prediction in pairs
        )
        historic = (
            (row["temporality"] == "historical", prediction["historic"][0]) for row, prediction in pairs
        )
        yield f"NegEx kit, {name}: negation F1", compute_f1(negated)
        yield f"NegEx kit, {name}: historic F1", compute_f1(historic)


def score_headings(system, notes):
    is_detected, is_bold = [], []
    for note, prediction in zip(notes, system([(note["text"], []) for note in notes]), strict=True):
        starts = {heading["start"] for heading in note["headings"]}
        is_detected += [
            any(first <= start < end for first, end, *_ in prediction["headings"]) for start in starts
        ]
        top_level = [heading for heading in prediction["headings"] if heading[2:] in ([], (None,))]
        is_bold += [any(first <= start < end for start in starts) for first, end, *_ in top_level]
    yield f"MTSamples, {len(notes)} notes: bold headings found", compute_fraction(is_detected)
    yield f"MTSamples, {len(notes)} notes: top-level headings that are bold", compute_fraction(is_bold)


def score_nubes():
    """Score negation and speculation on NUBes, excluding words with a negating prefix ("afebril").

    NUBes annotates findings only inside scopes, so it measures missed cues but not overlong scopes.
    """
    notes, expected_scopes = [], []
    for row in read_public_records("context/nubes.jsonl.gz"):
        spans = [each for each in row["entities"] if each["label"] in ("DISO", "PROC", "SUBS")]
        prefixed = {each["start"] for each in row["entities"] if each["label"] == "NegMorMarker"}
        spans = [each for each in spans if each["start"] not in prefixed]
        notes.append((row["text"], [build_entity(row["text"], each["start"], each["end"]) for each in spans]))
        for span in spans:
            expected_scopes.append(
                {scope["type"] for scope in row["scopes"] if scope["start"] <= span["start"] < scope["end"]}
            )
    values = [value for prediction in run_chartstream(notes, "es") for value in prediction["negation"]]
    pairs = list(zip(expected_scopes, values, strict=True))
    yield (
        "NUBes: negation F1",
        compute_f1((expected == {"negation"}, value == "negated") for expected, value in pairs),
    )
    yield (
        "NUBes: speculation F1",
        compute_f1(("speculation" in expected, value == "possible") for expected, value in pairs),
    )


def score_labels(notes, *, use_heads=True):
    """Score `affirmed` and `status` on a split of the model-labelled notes, given its entities."""
    inputs = [
        (note["text"], [Span(each["start"], each["end"], each["label"]) for each in note["entities"]])
        for note in notes
    ]
    results = (
        classify_spans(inputs) if use_heads else [apply_rules(load_rules("en"), *each) for each in inputs]
    )
    pairs = [
        pair
        for note, result in zip(notes, results, strict=True)
        for pair in zip(note["entities"], result.entities, strict=True)
    ]
    return {
        "false_affirmed": compute_fraction(entity.affirmed for gold, entity in pairs if not gold["affirmed"]),
        "true_affirmed": compute_fraction(entity.affirmed for gold, entity in pairs if gold["affirmed"]),
        "status_recall": compute_fraction(
            entity.status == gold["status"]
            for gold, entity in pairs
            if gold.get("status") in CHANGED_STATUSES
        ),
        "status_precision": compute_fraction(
            entity.status == gold.get("status") for gold, entity in pairs if entity.status in CHANGED_STATUSES
        ),
    }


def benchmark_labels(split):
    with tempfile.TemporaryDirectory() as directory:
        write_splits(DATA, Path(directory))
        notes = read_jsonl(Path(directory) / f"{split}.jsonl")
    merged, rules = score_labels(notes), score_labels(notes, use_heads=False)
    rows = [(name, f"{merged[name]:.3f}", f"{rules[name]:.3f}") for name in merged]
    print_table((split, "Rules and heads", "Rules alone"), rows)


def benchmark_accuracy(with_peer):
    notes = read_public_records()
    rows = {}
    for system in (run_chartstream, run_medspacy)[: 1 + with_peer]:
        for name, score in (
            *score_cases(system),
            *score_negex(system),
            *score_headings(system, notes[1::20]),
        ):
            rows.setdefault(name, []).append(f"{score:.3f}")
    rows |= {
        name: [f"{score:.3f}"] for name, score in (*score_headings(run_chartstream, notes), *score_nubes())
    }
    print_table(
        ("Measure", "Chartstream", "medspaCy"), [(name, *scores, "")[:3] for name, scores in rows.items()]
    )


def measure_rule_seconds(rules, notes):
    """Measure CPU time, excluding layout, tokens, sentences and head scores, which come from the tagger."""
    documents = [Document(Note(id="", text=text), entities=entities) for text, entities in notes]
    batch = [document.tokens for document in documents]
    for document, scores in zip(documents, load_bundle("en").tagger.compute_head_scores(batch), strict=True):
        document.head_scores = scores
    return measure_cpu_seconds(lambda: [component.process_batch(documents) for component in rules])


def benchmark_speed(with_peer):
    tagger, (detector, classifier) = load_bundle("en").tagger, load_rules("en")
    rules = (detector, TermCorrector("en"), classifier)
    texts, notes = [find_layout(note["text"]).text for note in read_public_records()[::2]], []
    tagger.tag_tokens(tokenize(texts[0]))
    tagging_seconds = measure_cpu_seconds(
        lambda: notes.extend((text, tagger.tag_tokens(tokenize(text))) for text in texts)
    )
    measure_rule_seconds(rules, notes[-PEER_NOTE_COUNT:])  # Loads the compiled code.
    timed = {"Chartstream": (measure_rule_seconds(rules, notes[:-PEER_NOTE_COUNT]), notes[:-PEER_NOTE_COUNT])}
    timed["Chartstream's tagger, for scale"] = (tagging_seconds, notes)
    if with_peer:
        timed["medspaCy"] = (
            sum(prediction["seconds"] for prediction in run_medspacy(notes[:PEER_NOTE_COUNT])),
            notes[:PEER_NOTE_COUNT],
        )
    costs = {
        name: 500_000 * seconds / count_words(text for text, _ in timed_notes)
        for name, (seconds, timed_notes) in timed.items()
    }
    rows = [(name, f"{cost:.2f}", f"{cost / costs['Chartstream']:.1f}x") for name, cost in costs.items()]
    print_table(("Sections and context", "ms for 500 words", "Relative"), rows)

    lists = {
        "Commas": ("Denies ", "fever, "),
        "Bullets": ("Denies:\n", "- fever\n"),
        "Boxes": ("", "[ ] fever "),
    }
    rows = []
    for name, (lead_in, item) in lists.items():
        seconds = []
        for size in (5_000, 50_000):
            text, first = lead_in + item * size, len(lead_in) + item.index("fever")
            entities = [build_entity(text, start, start + 5) for start in range(first, len(text), len(item))]
            seconds.append(measure_rule_seconds(rules, [(text, entities)]) / size)
        rows.append((name, *(f"{1e6 * each:.1f}" for each in seconds)))
    print_table(("One huge list", "µs an item, of 5,000", "µs an item, of 50,000"), rows)


def benchmark_lexicon():
    with tempfile.TemporaryDirectory() as directory:
        os.environ["XDG_CACHE_HOME"] = directory
        path = Path(directory) / "terms.tsv"
        rows = (
            f"disorder {number // 1000} of organ {number % 1000}\tdisease\tX:{number}\n"
            for number in range(10**6)
        )
        path.write_text("term\tclass\tid\n" + "".join(rows))
        loads = [
            (name, f"{measure_cpu_seconds(lambda: Lexicon.load(path)):.2f}")
            for name in ("First load", "Later loads")
        ]
    print_table(("A lexicon of a million terms", "Seconds"), loads)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=("accuracy", "labels", "speed", "lexicon"))
    parser.add_argument(
        "--split", choices=SPLITS, default="blind-report", help="the notes that `labels` scores"
    )
    parser.add_argument("--no-peer", action="store_true")
    arguments = parser.parse_args()
    if arguments.part in (None, "accuracy"):
        benchmark_accuracy(not arguments.no_peer)
    if arguments.part in (None, "labels"):
        benchmark_labels(arguments.split)
    if arguments.part in (None, "speed"):
        benchmark_speed(not arguments.no_peer)
    if arguments.part in (None, "lexicon"):
        benchmark_lexicon()
