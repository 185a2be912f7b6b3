"""Measure drift detection delay for new note kinds, and false alarms on stationary traffic."""

import argparse
import random
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from itertools import pairwise

from msgspec.structs import replace

from benchmarks.harness import print_table, read_public_records
from chartstream import load
from chartstream.monitoring.monitor import Monitor
from chartstream.records.batches import iter_batches
from chartstream.records.notes import Note
from chartstream.workers import tag_batches

START = datetime(2026, 1, 5, tzinfo=UTC)
SOURCES = {"main": 70, "east": 20, "west": 7, "clinic": 3}
SECTIONS_PER_NOTE = 4
NOTES_BEFORE, NOTES_AFTER, NEW_KIND_FRACTION = 2000, 1000, 0.1
MIN_SUBJECT_NOTES = 40
MAX_KIND_NOTES = 120
CORPORA = {
    "Visit notes (ACI-Bench)": "notes/aci_bench.jsonl.gz",
    "UK primary care (PriMock57)": "notes/primock57.jsonl.gz",
    "Templated notes (Synthea)": "notes/synthea.jsonl.gz",
    "Case reports (MACCROBAT)": "ner/maccrobat/train.jsonl.gz",
    "Abstracts (NCBI-disease)": "ner/ncbi_disease/dev.jsonl.gz",
    "Spanish case reports (SPACCC)": "ner/spaccc/dev.jsonl.gz",
}


def generate_texts(count, seed=0):
    """Map `count` distinct texts to their subjects. Each joins MTSamples sections of one subject."""
    rng, records, sections = random.Random(seed), read_public_records(), defaultdict(list)
    for record in records:
        boundaries = sorted(
            {0, len(record["text"]), *(heading["start"] for heading in record.get("headings", ()))}
        )
        sections[record.get("subject")] += [record["text"][start:end] for start, end in pairwise(boundaries)]
    subjects = {}
    while len(subjects) < count:
        subject = rng.choice(records).get("subject")
        subjects["\n".join(rng.choices(sections[subject], k=SECTIONS_PER_NOTE))] = subject
    return subjects


def make_observations(pipeline, texts):
    batches = iter_batches(Note(id="", text=text) for text in texts)
    tagged = tag_batches(pipeline, batches, workers=1, observe=True)
    return [observation for batch in tagged for observation in batch.observations]


def build_stream(observations, rng, first_key=0):
    """Assign keys, times and random sources, so that the source does not reveal a note's kind."""
    sources = rng.choices(list(SOURCES), SOURCES.values(), k=len(observations))
    return [
        replace(observation, key=number, source=source, time=START + timedelta(seconds=number))
        for number, (observation, source) in enumerate(zip(observations, sources, strict=True), first_key)
    ]


def measure_detection_delay(monitor, stationary_notes, new_notes, seed):
    """Count notes until the first event. The stream ends early if `new_notes` is exhausted."""
    rng = random.Random(seed)
    baseline, new_notes = (
        rng.sample(stationary_notes, NOTES_BEFORE + NOTES_AFTER),
        rng.sample(new_notes, len(new_notes)),
    )
    mixed = [
        new_notes.pop() if rng.random() < NEW_KIND_FRACTION else note
        for note in baseline[NOTES_BEFORE:]
        if new_notes
    ]
    stream = build_stream(baseline[:NOTES_BEFORE] + mixed, rng, first_key=monitor.overview().total.notes)
    monitor.observe(stream[:NOTES_BEFORE])
    event_indexes = (count for count, note in enumerate(stream[NOTES_BEFORE:], 1) if monitor.observe([note]))
    return next(event_indexes, "none")


def iter_new_kinds(pipeline, stationary_notes, subjects):
    """Yield each kind's name, the baseline traffic without it, and its notes."""
    for name, path in CORPORA.items():
        yield (
            name,
            stationary_notes,
            make_observations(
                pipeline, (record["text"] for record in read_public_records(path)[:MAX_KIND_NOTES])
            ),
        )
    record_subjects = [record.get("subject") for record in read_public_records()]
    for subject in sorted(
        name for name in set(record_subjects) if name and record_subjects.count(name) >= MIN_SUBJECT_NOTES
    ):
        # Notes without a subject are excluded too, since they may belong to this one.
        others = [
            note
            for note, note_subject in zip(stationary_notes, subjects, strict=True)
            if note_subject not in (subject, None)
        ]
        yield (
            subject,
            others,
            [
                note
                for note, note_subject in zip(stationary_notes, subjects, strict=True)
                if note_subject == subject
            ],
        )


def format_values(values):
    return ", ".join(map(str, values))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="en")
    parser.add_argument("--notes", type=int, default=10_000, help="number of baseline notes; at least 10,000")
    parser.add_argument("--passes", type=int, default=1, help="times that the steady stream repeats them")
    parser.add_argument("--seeds", type=int, default=5, help="number of random orders")
    arguments = parser.parse_args()
    pipeline, subjects, seeds = load(arguments.model), generate_texts(arguments.notes), range(arguments.seeds)
    bundle, stationary_notes = pipeline.bundle, make_observations(pipeline, subjects)
    steady_count = arguments.passes * len(stationary_notes)

    alarms, snapshots = [], []
    for rng in map(random.Random, seeds):
        monitor = Monitor(bundle)
        notes = [
            note
            for _ in range(arguments.passes)
            for note in rng.sample(stationary_notes, len(stationary_notes))
        ]
        alarms.append(len(monitor.observe(build_stream(notes, rng))))
        snapshots.append(monitor.snapshot())
    print_table(("Steady notes", "Events, by seed"), [(f"{steady_count:,}", format_values(alarms))])

    rows = []
    for name, baseline, new_notes in iter_new_kinds(pipeline, stationary_notes, list(subjects.values())):
        short_baseline_delays = [
            measure_detection_delay(Monitor(bundle), baseline, new_notes, seed) for seed in seeds
        ]
        # The long baselines already contain every MTSamples subject.
        long_baseline_delays = [
            measure_detection_delay(Monitor(bundle, snapshots[seed]), baseline, new_notes, seed)
            for seed in seeds
            if name in CORPORA
        ]
        covered = sum(note.coverage.covered for note in new_notes) / len(new_notes)
        rows.append(
            (
                name,
                f"{covered:.0%}",
                format_values(short_baseline_delays),
                format_values(long_baseline_delays),
            )
        )
    baselines = (f"Notes to an event, after {NOTES_BEFORE:,}", f"After {steady_count:,} more")
    print_table(("New kind, 10% of traffic", "Covered", *baselines), rows)


if __name__ == "__main__":
    main()
