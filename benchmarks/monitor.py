"""Measure the monitor's maximum throughput, relative to the throughput of one worker."""

import random

import msgspec
from msgspec.structs import replace

import chartstream
from benchmarks.drift import build_stream, generate_texts, make_observation
from benchmarks.harness import measure_cpu_seconds, print_table, read_public_records
from chartstream.monitoring.monitor import Monitor
from chartstream.records.concept_counts import count_concepts
from chartstream.records.monitoring import Observation

NOTE_COUNT = 20_000
WARM_UP_COUNT = 4000


def measure_throughput(monitor, observations):
    """Return observations per CPU second, including decoding, after a warm-up that fills the windows."""
    messages = [msgspec.json.encode(observation) for observation in observations]
    decode = msgspec.json.Decoder(Observation).decode
    monitor.observe(map(decode, messages[:WARM_UP_COUNT]))
    return (len(messages) - WARM_UP_COUNT) / measure_cpu_seconds(
        lambda: monitor.observe(map(decode, messages[WARM_UP_COUNT:]))
    )


def main():
    pipeline, rng, results = chartstream.load(), random.Random(0), []
    texts = [record["text"] for record in read_public_records()[::4]]
    pipeline.warm_up()
    worker_rate = len(texts) / measure_cpu_seconds(lambda: results.extend(pipeline(texts)))

    concepts = [count_concepts(result.entities) for result in results]
    notes = build_stream(
        [make_observation(pipeline.bundle, text) for text in generate_texts(NOTE_COUNT)], rng
    )
    live = [replace(note, key=rng.getrandbits(48), concepts=rng.choice(concepts)) for note in notes]
    streams = {
        "Live notes": live,
        "Backfill": [replace(note, backfill=True) for note in live],
        "A new source and type on every note": [
            replace(note, source=f"source {note.key}", doc_type=f"type {note.key}") for note in live
        ],
    }
    rows = []
    for name, observations in streams.items():
        monitor = Monitor(pipeline.bundle, clock=lambda: live[-1].time)
        rate = measure_throughput(monitor, observations)
        snapshot = f"{len(msgspec.json.encode(monitor.snapshot())) / 1000:.0f}"
        milliseconds = [
            f"{1000 * measure_cpu_seconds(operation):.0f}"
            for operation in (monitor.snapshot, monitor.overview)
        ]
        rows.append((name, f"{rate:,.0f}", f"{rate / worker_rate:.0f}", snapshot, *milliseconds))
    header = (
        "Stream",
        "Notes/s",
        "Worker cores it keeps up with",
        "Snapshot kB",
        "Snapshot ms",
        "Overview ms",
    )
    print_table(header, rows)


if __name__ == "__main__":
    main()
