"""Agreement between clean notes and each exported form of them, and the CPU time of finding the layout."""

import argparse
import re
from collections import Counter
from random import Random

from benchmarks.harness import measure_cpu_seconds, print_table
from chartstream import load
from chartstream.text.layout.layout import find_layout
from chartstream.text.tokenizer import tokenize
from tests.support import ROOT, read_jsonl
from tests.text.export_forms import EXPORT_FORMS


def sample_notes(directory, count):
    """Return `count` seeded random texts from each corpus in `directory`."""
    return [
        note["text"]
        for path in sorted(directory.rglob("*.jsonl.gz"))
        for notes in [read_jsonl(path)]
        for note in Random(0).sample(notes, min(count, len(notes)))
    ]


def count_entities(result):
    """Count entities by their letters and digits, which no exported form changes once it is decoded."""
    return Counter(
        (re.sub(r"[\W_]", "", find_layout(f"<div>{entity.text}</div>").text), entity.label, entity.affirmed)
        for entity in result.entities
    )


def measure_agreement(expected_results, results):
    """Return the F1 between two runs' entities. A match has the same text, label and `affirmed`."""
    pairs = list(zip(map(count_entities, expected_results), map(count_entities, results), strict=True))
    shared_count = sum((expected & actual).total() for expected, actual in pairs)
    return 2 * shared_count / sum(expected.total() + actual.total() for expected, actual in pairs)


def measure_relative_cost(texts):
    """Return the CPU time of `find_layout` as a multiple of that of `tokenize`."""
    layout_seconds = measure_cpu_seconds(lambda: [find_layout(text).table_rows for text in texts])
    return layout_seconds / measure_cpu_seconds(lambda: [len(tokenize(text)) for text in texts])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--notes", type=int, default=50, help="notes from each corpus (default: 50)")
    texts = sample_notes(ROOT.parent / "shared/data/notes", parser.parse_args().notes)
    pipeline = load()
    clean_results = pipeline(texts)
    rows = [("clean", "", f"{measure_relative_cost(texts):.1f}x")]
    for name, rewrite in EXPORT_FORMS.items():
        random = Random(0)
        rewritten = [rewrite(text, random) for text in texts]
        agreement = measure_agreement(clean_results, pipeline(rewritten))
        rows.append((name, f"{agreement:.4f}", f"{measure_relative_cost(rewritten):.1f}x"))
    print_table(("Form", "Agreement", "Layout time / tokenizer time"), rows)
