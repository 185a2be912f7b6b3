"""Benchmark each brokerless command on 1, 2,000 and 20,000 notes, short and long.

`train`, `embed` and `experiment` take minutes and are excluded; their docs pages give timings.
"""

import json
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import generate_notes, print_table, time_command, write_jsonl

SIZES = ((1, 500), (2_000, 50), (2_000, 500), (20_000, 50), (20_000, 500))


def build_commands(directory, note_count):
    notes, results, gold = (directory / f"{name}.jsonl" for name in ("notes", "results", "gold"))
    return {
        "run": ["run", notes, "--with-text", "--out", results],
        "run --report": ["run", notes, "--report", directory / "report.html"],
        "run --format csv": ["run", notes, "--format", "csv"],
        "run --given-entities": ["run", gold, "--given-entities"],
        "cluster": ["cluster", notes, "--k", min(note_count, 30)],
        "sample": ["sample", notes, "--budget", 60],
        "evaluate": ["evaluate", gold],
        "agree": ["agree", gold, gold],
        "consensus": ["consensus", gold, gold],
        "yield": ["yield", results],
    }


def iter_annotated_notes(results):
    with results.open() as lines:
        for result in map(json.loads, lines):
            fields = ("start", "end", "label", "negation")
            spans = [{name: entity[name] for name in fields} for entity in result["entities"]]
            yield {"id": result["id"], "text": result["text"], "entities": spans}


def measure_commands(directory, note_count, word_count):
    write_jsonl(directory / "notes.jsonl", generate_notes(note_count, word_count))
    for name, arguments in build_commands(directory, note_count).items():
        usage = time_command(*arguments)
        yield name, f"{usage.cpu_seconds:.1f} s, {usage.megabytes:,.0f} MB"
        if name == "run":
            write_jsonl(directory / "gold.jsonl", iter_annotated_notes(directory / "results.jsonl"))


if __name__ == "__main__":
    sizes = SIZES[:3] if "--quick" in sys.argv else SIZES
    with tempfile.TemporaryDirectory() as temporary_directory:
        columns = [dict(measure_commands(Path(temporary_directory), *size)) for size in sizes]
    header = (
        "CPU time, peak memory",
        *(f"{note_count:,} × {word_count} words" for note_count, word_count in sizes),
    )
    print_table(header, [(f"`{name}`", *(column[name] for column in columns)) for name in columns[0]])
