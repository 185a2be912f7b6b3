"""Measure the cost of similarity relative to tagging, its thresholds, and the diversity of sampled notes."""

from itertools import cycle, islice
from random import Random
from statistics import mean

import numpy as np

from benchmarks.harness import ROOT, count_words, measure_cpu_seconds, print_table, read_public_records
from chartstream.bundles.bundle import load_bundle
from chartstream.coverage.builder import ReferenceNote, fit_coverage
from chartstream.features.bags import Bag, build_word_bag
from chartstream.pipeline.sampling import Budget, select_notes
from chartstream.records.notes import Note
from chartstream.text.tokenizer import tokenize

ANNOTATED_NOTE_COUNT = 50_000
SELECTION_COUNT = 60
SEEDS = range(5)


def measure_speed(bundle, texts):
    tokens = [tokenize(text) for text in texts[:400]]

    def measure_ms_per_500_words(step):
        step(tokens[0])
        seconds = min(
            measure_cpu_seconds(lambda: [step(note_tokens) for note_tokens in tokens]) for _ in range(2)
        )
        return 1000 * seconds * 500 / count_words(texts[:400])

    def build_scorer(coverage):
        def score_tokens(note_tokens):
            features = bundle.space.extract_features(note_tokens)
            return bundle.centroids.find_nearest_id(features.dense), coverage.score_features(features)

        return score_tokens

    tagging_ms = measure_ms_per_500_words(bundle.tagger.tag_tokens)
    rows = []
    for coverage in (
        bundle.coverage,
        fit_coverage(generate_reference_notes(texts[400:]), bundle.space, seed=0),
    ):
        coverage_ms = measure_ms_per_500_words(build_scorer(coverage))
        rows.append((f"{len(coverage.annotated):,}", f"{coverage_ms:.2f}", f"{coverage_ms / tagging_ms:.2f}"))
    print_table(("Annotated notes", "ms for 500 words", "Times tagging"), rows)


def generate_reference_notes(texts):
    """Generate distinct notes by removing one word from a real note."""
    bags = [build_word_bag(tokenize(text)) for text in texts]
    for index, (keys, counts) in enumerate(islice(cycle(bags), ANNOTATED_NOTE_COUNT)):
        keep_mask = keys != keys[index // len(bags) % len(keys)]
        yield ReferenceNote(Bag(keys[keep_mask], counts[keep_mask]), 0, "notes", "")


def measure_thresholds(bundle, texts):
    """Fit one model to all sources, and report coverage of unseen notes by length tercile."""
    shuffled = Random(0).sample(texts, len(texts))
    splits = {"mtsamples": (shuffled[:600], shuffled[600:900])}
    for corpus in ("bc5cdr", "chia", "maccrobat", "ncbi_disease", "phee"):
        splits[corpus] = read_texts(f"ner/{corpus}/train")[:600], read_texts(f"ner/{corpus}/test")[:300]
    reference_notes = (
        ReferenceNote(build_word_bag(tokenize(text)), 0, source, "")
        for source, (train, _) in splits.items()
        for text in train
    )
    coverage = fit_coverage(reference_notes, bundle.space, seed=0)
    unseen = {source: test for source, (_, test) in splits.items()}
    unseen["Spanish case reports"] = read_texts("ner/spaccc/dev")
    unseen["Non-clinical text"] = [
        line
        for name in ("not_clinical.txt", "medical_metaphors.txt")
        for line in (ROOT / "tests" / "coverage" / name).read_text().splitlines()
    ]
    rows = []
    for source, notes in unseen.items():
        note_features = (bundle.space.extract_features(tokenize(text)) for text in sorted(notes, key=len))
        covered = np.array([coverage.score_features(features).covered for features in note_features])
        rows.append(
            (source, len(notes), *(f"{part.mean():.0%}" for part in (covered, *np.array_split(covered, 3))))
        )
    print_table(("Source", "Unseen notes", "Covered", "Short", "Medium", "Long"), rows)


def read_texts(name):
    return [record["text"] for record in read_public_records(f"{name}.jsonl.gz")]


def measure_subject_diversity(bundle, records):
    notes = [Note(id=record["id"], text=record["text"]) for record in records]
    subjects = {record["id"]: record.get("subject") for record in records}
    methods = {
        "Random": lambda seed: Random(seed).sample(notes, SELECTION_COUNT),
        "Sampled": lambda seed: [
            selection.note for selection in select_notes(notes, bundle, Budget(SELECTION_COUNT), seed)
        ],
    }
    rows = []
    for name, select in methods.items():
        subject_counts = [len({subjects[note.id] for note in select(seed)} - {None}) for seed in SEEDS]
        rows.append((name, f"{mean(subject_counts):.1f}", ", ".join(map(str, subject_counts))))
    print_table(
        (
            f"{SELECTION_COUNT} selected notes",
            f"Subjects, of {len(set(subjects.values()) - {None})}",
            "By seed",
        ),
        rows,
    )


if __name__ == "__main__":
    english, mtsamples = load_bundle("en"), read_texts("notes/mtsamples")
    measure_speed(english, mtsamples)
    measure_thresholds(english, mtsamples)
    measure_subject_diversity(english, read_public_records())
