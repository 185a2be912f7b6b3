"""Measures de-identification beside Presidio: recall, damage to clinical entities, and speed.

python -m benchmarks.deid [blind] [meddocan] [damage] [speed] [scaling]
"""

import argparse
import json
import statistics
import subprocess
import sys
from collections import Counter
from functools import partial

from benchmarks.harness import (
    CACHE,
    ROOT,
    count_words,
    generate_notes,
    measure_cpu_seconds,
    print_table,
    read_public_records,
    run_peer,
)
from chartstream.deid.deidentifier import Deidentifier
from chartstream.deid.detector import find_identifiers
from chartstream.records.notes import Note

# MEDDOCAN's classes that are not Safe Harbor identifiers. Nearly all its ages are under 90.
_OTHER_MEDDOCAN_CLASSES = ("EDAD", "SEXO", "FAMILIARES", "PROFESION", "OTROS", "PAIS")


def read_labels(relative_path):
    path = ROOT / relative_path
    if not path.exists():
        sys.exit(f"{relative_path} is missing. Run: python -m labels.join ../shared/data build/labels")
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def find_spans(texts):
    return [[(start, end) for start, end, _ in find_identifiers(text)] for text in texts]


def run_presidio(texts):
    """Return Presidio's CPU `seconds` and `spans`. Its spaCy model is installed from conda-forge."""
    model_directory = CACHE / "en_core_web_lg"
    if not model_directory.exists():
        options = ["--yes", "--quiet", "--no-deps", "--channel", "conda-forge", "--prefix", model_directory]
        subprocess.run(["micromamba", "create", *options, "spacy-model-en_core_web_lg"], check=True)
    return run_peer(
        "presidio", "find_identifiers.py", {"model_directory": str(model_directory), "texts": texts}
    )


def find_spans_by_system(notes):
    texts = [note["text"] for note in notes]
    return {"Chartstream": find_spans(texts), "Presidio": run_presidio(texts)["spans"]}


def get_masked_offsets(text, spans):
    return {offset for start, end in spans for offset in range(start, end) if text[offset].isalnum()}


def iter_masked_shares(notes, spans_by_note):
    """Yield each annotated entity's label, and the share of its letters and digits that are masked."""
    for note, spans in zip(notes, spans_by_note, strict=True):
        masked = get_masked_offsets(note["text"], spans)
        for entity in note["entities"]:
            if offsets := get_masked_offsets(note["text"], [(entity["start"], entity["end"])]):
                yield entity["label"], len(offsets & masked) / len(offsets)


def compute_character_precision(notes, spans_by_note):
    correct_count = masked_count = 0
    for note, spans in zip(notes, spans_by_note, strict=True):
        masked = get_masked_offsets(note["text"], spans)
        expected = get_masked_offsets(
            note["text"], [(each["start"], each["end"]) for each in note["entities"]]
        )
        correct_count += len(masked & expected)
        masked_count += len(masked)
    return correct_count / masked_count


def report_blind():
    notes = read_labels("labels/deid-blind/written.jsonl")
    systems = find_spans_by_system(notes)
    totals = Counter(entity["label"] for note in notes for entity in note["entities"])
    hits = [
        Counter(label for label, share in iter_masked_shares(notes, spans) if share == 1)
        for spans in systems.values()
    ]
    rows = [
        [label, count, *(f"{each[label] / count:.3f}" for each in hits)]
        for label, count in totals.most_common()
    ]
    rows.append(["all", totals.total(), *(f"{each.total() / totals.total():.4f}" for each in hits)])
    precisions = (f"{compute_character_precision(notes, spans):.3f}" for spans in systems.values())
    print_table(["Wholly masked", "Count", *systems], [*rows, ["character precision", "", *precisions]])


def report_meddocan():
    notes = read_public_records("deid/meddocan/test.jsonl.gz")
    spans_by_note = find_spans(note["text"] for note in notes)
    shares = list(iter_masked_shares(notes, spans_by_note))
    safe_harbor = [share for label, share in shares if not label.startswith(_OTHER_MEDDOCAN_CLASSES)]
    exact_count = sum(
        len(set(spans) & {(entity["start"], entity["end"]) for entity in note["entities"]})
        for note, spans in zip(notes, spans_by_note, strict=True)
    )
    expected_count, found_count = sum(len(note["entities"]) for note in notes), sum(map(len, spans_by_note))
    measures = {
        "Wholly masked": statistics.fmean(share == 1 for _, share in shares),
        "Wholly masked, Safe Harbor classes": statistics.fmean(share == 1 for share in safe_harbor),
        "Exact-span precision": exact_count / found_count,
        "Exact-span recall": exact_count / expected_count,
        "Exact-span F1": 2 * exact_count / (found_count + expected_count),
    }
    print_table(
        ["MEDDOCAN test", f"{expected_count:,} spans"], [[name, f"{x:.4f}"] for name, x in measures.items()]
    )


def report_damage():
    notes, rows = read_labels("build/labels/blind-report.jsonl"), []
    for system, spans in find_spans_by_system(notes).items():
        is_damaged = [share > 0 for _, share in iter_masked_shares(notes, spans)]
        rows.append([system, sum(is_damaged), len(is_damaged), f"{statistics.fmean(is_damaged):.2%}"])
    print_table(["System", "Damaged", "Clinical entities", "Share"], rows)


def deidentify_texts(texts):
    deidentifier = Deidentifier()
    for text in texts:
        deidentifier.deidentify_note(Note(id="1", text=text))


def report_speed():
    """Alternate the two systems, on new notes each time. Start-up is excluded for both."""
    rows = []
    Deidentifier().warm_up()
    for seed in range(3):
        texts = [note["text"] for note in generate_notes(50, 500, seed)]
        seconds = measure_cpu_seconds(partial(deidentify_texts, texts)), run_presidio(texts)["seconds"]
        milliseconds = (f"{each * 500_000 / count_words(texts):.1f}" for each in seconds)
        rows.append([*milliseconds, f"{seconds[1] / seconds[0]:.1f}"])
    print_table(["Chartstream, ms per 500 words", "Presidio", "Ratio"], rows)


def report_scaling():
    """Time repetitive text at two sizes. A ratio near 10 means linear time."""
    rows = []
    Deidentifier().warm_up()
    for unit in (
        "Seen by Dr. Smith on 3/14. ",
        "1",
        "1-",
        "1 ",
        "a",
        "a.",
        "a@",
        "Aa ",
        "May ",
        "works at ",
        "3/4 and ",
        "www.",
        "\\n",
    ):
        small, large = (
            measure_cpu_seconds(partial(deidentify_texts, [unit * (size // len(unit))]))
            for size in (10_000, 100_000)
        )
        rows.append([f"`{unit}`", f"{large:.3f}", f"{large / small:.1f}"])
    print_table(["Repeated text", "Seconds for 100,000 characters", "Ratio to 10,000"], rows)


REPORTS = {
    "blind": report_blind,
    "meddocan": report_meddocan,
    "damage": report_damage,
    "speed": report_speed,
    "scaling": report_scaling,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.deid", description=__doc__)
    parser.add_argument("reports", nargs="*", choices=REPORTS)
    for name in parser.parse_args().reports or REPORTS:
        REPORTS[name]()
