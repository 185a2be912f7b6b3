"""Score the `en` tagger and its heads on a split of the model-labelled notes, without any rules."""

import argparse
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from msgspec.structs import replace

from benchmarks.harness import DATA, print_table
from chartstream.annotation.reading import read_annotated
from chartstream.bundles.bundle import load_bundle
from chartstream.evaluation.metrics import score_entities
from chartstream.text.heads import HEAD_CLASSES
from chartstream.text.layout.annotations import normalize_spans, restore_entities
from chartstream.text.layout.layout import find_layout
from chartstream.text.tokenizer import tokenize
from labels.join import SPLITS, write_splits


def read_split(split):
    with TemporaryDirectory() as directory:
        write_splits(DATA, Path(directory))
        return read_annotated([Path(directory) / f"{split}.jsonl"])


def compute_f1(tagger, notes):
    layouts = [find_layout(note.text) for note in notes]
    predictions = tagger.predict_batch([tokenize(layout.text) for layout in layouts])
    predicted = map(
        restore_entities, layouts, (prediction.entities for prediction in predictions), strict=True
    )
    return score_entities((note.entities for note in notes), predicted).exact.f1


def compute_f1_by_kind(tagger, notes):
    """Return F1 by document type, from the lowest."""
    kinds = {note.doc_type for note in notes}
    scores = {kind: compute_f1(tagger, [note for note in notes if note.doc_type == kind]) for kind in kinds}
    return dict(sorted(scores.items(), key=lambda item: item[1]))


def compute_head_recalls(tagger, notes):
    """Return, by attribute value, the fraction of gold entities to which the heads give that value."""
    totals, matches = Counter(), Counter()
    for note in notes:
        layout = find_layout(note.text)
        tokens = tokenize(layout.text)
        [head_scores] = tagger.compute_head_scores([tokens])
        for gold, entity in zip(note.entities, normalize_spans(layout, note.entities), strict=True):
            rows = np.flatnonzero((tokens.ends > entity.start) & (tokens.starts < entity.end))
            for name in head_scores.keys() & gold.attributes.keys():
                if (value := gold.attributes[name]) in HEAD_CLASSES[name]:
                    totals[value] += 1
                    matches[value] += (
                        HEAD_CLASSES[name][head_scores[name][rows].sum(axis=0).argmax()] == value
                    )
    return {value: matches[value] / total for value, total in totals.most_common()}


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.tagger_checks", description=__doc__)
    parser.add_argument("split", nargs="?", choices=SPLITS, default="blind-calibration")
    parser.add_argument("--model", default="en")
    arguments = parser.parse_args()
    tagger, notes = load_bundle(arguments.model).tagger, read_split(arguments.split)
    scores = {
        "All": compute_f1(tagger, notes),
        "All, in capitals": compute_f1(tagger, [replace(note, text=note.text.upper()) for note in notes]),
        **compute_f1_by_kind(tagger, notes),
    }
    print_table(("Notes", "Exact-span F1"), [(name, f"{f1:.3f}") for name, f1 in scores.items()])
    if recalls := compute_head_recalls(tagger, notes):
        print_table(
            ("Attribute value", "Recall"), [(value, f"{each:.3f}") for value, each in recalls.items()]
        )


if __name__ == "__main__":
    main()
