"""Benchmark `chartstream run` and the Python API: against spaCy, with two workers, and from a cold start."""

import io
import os
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

import chartstream
from benchmarks.harness import (
    CACHE,
    DATA,
    ONE_CORE,
    ROOT,
    count_words,
    generate_notes,
    measure_cpu_seconds,
    print_table,
    read_public_records,
    run_spacy_ner,
    time_command,
    write_jsonl,
)
from chartstream.records.batches import iter_batches
from chartstream.records.notes import Note

RELEASE_COMMIT = "23ed389"


def compare_with_spacy():
    """Time Chartstream on all of MTSamples, and the slower peers on every tenth note without start-up."""
    texts = [note["text"] for note in read_public_records()]
    peers = [
        count_words(texts[::10]) / run_spacy_ner(texts[::10], with_medspacy=with_medspacy)["seconds"]
        for with_medspacy in (False, True)
    ]
    pipeline = chartstream.load()
    seconds = {
        "`run`, with start-up": time_command("run", DATA / "notes/mtsamples.jsonl.gz").cpu_seconds,
        "`chartstream.load()`, once loaded": measure_cpu_seconds(lambda: pipeline(texts)),
    }
    rows = [
        ("spaCy `ner`", f"{peers[0]:,.0f}", "1", ""),
        ("spaCy with medspaCy", f"{peers[1]:,.0f}", "", "1"),
    ]
    for name, cpu_seconds in seconds.items():
        rate = count_words(texts) / cpu_seconds
        rows.append((name, f"{rate:,.0f}", *(f"{rate / peer:.1f}" for peer in peers)))
    print_table(("One core", "Words a second", "× `ner`", "× `ner` with medspaCy"), rows)


def compare_with_release(directory, pair_count=5):
    """Time this checkout and release 0.1.0 in alternating processes, each with a cold word cache."""
    release = CACHE / "release-0.1.0"
    if not release.exists():
        archive = subprocess.check_output(["git", "archive", RELEASE_COMMIT, "shared"], cwd=ROOT)
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(release, filter="data")
    notes = write_jsonl(directory / "sample.jsonl", read_public_records()[::4][:400])

    def measure_seconds(checkout):
        command = [sys.executable, ROOT / "benchmarks/peers/time_pipeline.py", notes]
        return float(
            subprocess.check_output(command, env=ONE_CORE | {"PYTHONPATH": str(checkout / "shared")})
        )

    pairs = [(measure_seconds(release), measure_seconds(ROOT)) for _ in range(pair_count)]
    milliseconds = (f"{statistics.median(seconds) / 0.4:.2f}" for seconds in zip(*pairs, strict=True))
    speedup = statistics.median(released / current for released, current in pairs)
    print_table(
        ("400 notes: ms a note, 0.1.0", "ms a note, now", "Speed, × 0.1.0"),
        [(*milliseconds, f"{speedup:.2f}")],
    )


def measure_components():
    pipeline = chartstream.load()
    components = pipeline.collect_components()
    cpu_seconds = dict.fromkeys(components, 0)
    notes = [Note(id=note["id"], text=note["text"]) for note in read_public_records()]
    for batch in iter_batches(notes):
        documents = list(map(pipeline.create_document, batch))
        for name, component in components.items():
            started = time.process_time()
            component.process_batch(documents)
            cpu_seconds[name] += time.process_time() - started
    rows = [(name, f"{1000 * seconds / len(notes):.2f}") for name, seconds in cpu_seconds.items()]
    print_table(("Step", "ms a 500-word note"), rows)


def measure_worker_scaling(directory):
    notes = write_jsonl(directory / "notes.jsonl", generate_notes(20_000, words=500))
    one, two = (time_command("run", notes, "--workers", count, environment=os.environ) for count in (1, 2))
    rows = [
        (
            count,
            f"{20_000 / usage.seconds:,.0f}",
            f"{one.seconds / usage.seconds:.2f}",
            f"{usage.megabytes:.0f}",
        )
        for count, usage in ((1, one), (2, two))
    ]
    print_table(("`--workers`, on 20,000 notes", "Notes a second", "× one worker", "MB a process"), rows)


def measure_cold_start(directory):
    def measure_median_seconds(*arguments):
        return statistics.median(time_command(*arguments, environment=os.environ).seconds for _ in range(5))

    note = write_jsonl(directory / "note.jsonl", generate_notes(1, words=500))
    seconds = {
        "`--help`": measure_median_seconds("--help"),
        "`run` on one note": measure_median_seconds("run", note),
    }
    print_table(("From a cold start", "Seconds"), [(name, f"{each:.2f}") for name, each in seconds.items()])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        measure_cold_start(Path(temporary_directory))
        compare_with_release(Path(temporary_directory))
        compare_with_spacy()
        measure_components()
        measure_worker_scaling(Path(temporary_directory))
