"""Benchmark NER throughput against spaCy's CNN `ner` and BERT-base, and memory on unseen words.

Each Chartstream measurement runs in a new process, with a cold word cache.
"""

import resource
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import batched, islice, product
from multiprocessing import get_context
from string import ascii_lowercase

from benchmarks.harness import (
    count_words,
    measure_cpu_seconds,
    print_table,
    read_public_records,
    run_spacy_ner,
)
from benchmarks.peers.bert import measure_bert_seconds
from chartstream.bundles.bundle import load_bundle
from chartstream.records.batches import MAX_BATCH_NOTES
from chartstream.records.notes import MAX_TEXT_CHARACTERS
from chartstream.text.tokenizer import tokenize

PEER_NOTES, BERT_NOTES, NEW_WORDS = 150, 6, 1_000_000


def load_warm_tagger():
    tagger = load_bundle("en").tagger
    tagger.tag_tokens(tokenize("No fever. Takes aspirin."))
    return lambda *texts: tagger.predict_batch(list(map(tokenize, texts)))


def tag_in_batches(tag, texts):
    for batch in batched(texts, MAX_BATCH_NOTES, strict=False):
        tag(*batch)


def measure_batch_seconds(texts):
    tag = load_warm_tagger()
    return measure_cpu_seconds(lambda: tag_in_batches(tag, texts))


def measure_note_seconds(texts):
    tag = load_warm_tagger()
    return [measure_cpu_seconds(lambda text=text: tag(text)) for text in texts]


def measure_wall_seconds(texts, barrier):
    tag = load_warm_tagger()
    barrier.wait()
    started = time.perf_counter()
    tag_in_batches(tag, texts)
    return time.perf_counter() - started


def measure_peak_megabytes(longest):
    """Return peak RSS after loading, after each half of the unseen words, and after the longest note."""
    tag = load_warm_tagger()
    words = map("".join, product(ascii_lowercase, repeat=7))
    peaks = []
    for stage in ([], *[range(NEW_WORDS // 1000)] * 2, [longest]):
        for note in stage:
            tag(note if note is longest else " ".join(islice(words, 500)))
        peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024)
    return peaks


def run_in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def measure_two_core_seconds(texts):
    context = get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(2, context) as pool:
        return max(pool.map(measure_wall_seconds, (texts[::2], texts[1::2]), [manager.Barrier(2)] * 2))


def main():
    notes = [record["text"] for record in read_public_records()]
    sample = notes[:: len(notes) // PEER_NOTES][:PEER_NOTES]
    longest = "\n\n".join(notes)[:MAX_TEXT_CHARACTERS]
    # First, since a new process inherits the peak memory that its parent has reached.
    peaks = run_in_new_process(measure_peak_megabytes, longest)
    latencies = run_in_new_process(measure_note_seconds, notes)
    runs = {
        f"spaCy's ner, {len(sample)} notes in batches": (sample, run_spacy_ner(sample)["seconds"]),
        f"Chartstream, the same {len(sample)} notes": (
            sample,
            run_in_new_process(measure_batch_seconds, sample),
        ),
        f"Chartstream, {len(notes):,} notes in batches": (
            notes,
            run_in_new_process(measure_batch_seconds, notes),
        ),
        f"Chartstream, {len(notes):,} notes one at a time": (notes, sum(latencies)),
        "Chartstream, one note of 1,000,000 characters": (
            [longest],
            run_in_new_process(measure_note_seconds, [longest])[0],
        ),
        f"Chartstream, {len(notes):,} notes on two cores, by the clock": (
            notes,
            measure_two_core_seconds(notes),
        ),
        f"BERT-base in ONNX, int8, {BERT_NOTES} notes": (
            sample[:BERT_NOTES],
            measure_bert_seconds(sample[:BERT_NOTES]),
        ),
    }
    rates = {name: count_words(texts) / seconds for name, (texts, seconds) in runs.items()}
    peer = next(iter(rates.values()))
    print_table(
        ("Text to spans", "Words a second", "Times spaCy"),
        [(name, f"{rate:,.0f}", f"{rate / peer:.2f}") for name, rate in rates.items()],
    )
    latencies.sort()
    print_table(
        ("One note at a time", "Milliseconds"),
        [
            (name, f"{1000 * latencies[int(quantile * len(latencies))]:.1f}")
            for name, quantile in (("median", 0.5), ("p99", 0.99))
        ],
    )
    stages = ("loading", f"{NEW_WORDS // 2:,} new words", f"{NEW_WORDS:,} new words", "1,000,000 characters")
    print_table(("Peak memory after", "MB"), zip(stages, peaks, strict=True))


if __name__ == "__main__":
    main()
