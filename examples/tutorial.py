"""Simulate the feeds and the annotators of docs/tutorial.md with this repository's model-written notes."""

import argparse
import json
import random
import re
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from chartstream.annotation.formats.json_lines import to_json_fields
from chartstream.annotation.reading import read_annotated
from chartstream.records.notes import Note, Span

ROOT = Path(__file__).parents[1]
OLD_NOTE_COUNT = 160
NEW_NOTE_COUNT = 64
ENTITY_MARKUP = re.compile(r"\[([^]|[]+)\|([dspm])]")
LABELS = {"d": "diagnosis", "s": "symptom", "p": "procedure", "m": "medication"}


def prepare_inputs(output_directory: Path) -> None:
    """Write three feeds without labels, and the gold notes, which are disjoint from the first two feeds."""
    output_directory.mkdir(parents=True, exist_ok=True)
    veterinary_notes = load_marked_notes("veterinary")
    held_out = veterinary_notes[NEW_NOTE_COUNT:]
    feeds = {
        "old": load_written_split("train")[:OLD_NOTE_COUNT],
        "new": veterinary_notes[:NEW_NOTE_COUNT],
        "later": held_out,
    }
    for name, notes in feeds.items():
        records = ({"id": note.id, "source": note.source, "text": note.text} for note in notes)
        write_jsonl(output_directory / f"{name}.jsonl", records)
    gold = load_written_split("dev") + load_marked_notes("hospital") + held_out
    write_jsonl(output_directory / "gold.jsonl", map(to_json_fields, gold))


def simulate_annotation(batch_directory: Path) -> None:
    """Write `export.json`, as Label Studio would after every task in `tasks.json` is corrected."""
    spans_by_id = {note.id: note.entities or () for note in load_marked_notes("veterinary")}
    tasks = json.loads((batch_directory / "tasks.json").read_bytes())
    for task in tasks:
        spans = spans_by_id[task["data"]["id"]]
        values = ({"start": span.start, "end": span.end, "labels": [span.label]} for span in spans)
        task["annotations"] = [{"result": [{"type": "labels", "value": value} for value in values]}]
    (batch_directory / "export.json").write_text(json.dumps(tasks))


def load_written_split(split: str) -> list[Note]:
    notes = read_annotated([ROOT / "labels" / split / "written.jsonl"])
    return shuffle_notes([replace(note, source="hospital") for note in notes])


def load_marked_notes(source: str) -> list[Note]:
    lines = (ROOT / "examples/tutorial_notes" / f"{source}.txt").read_text().splitlines()
    markups = (line for line in lines if not line.startswith("#"))
    return shuffle_notes([parse_note(markup, source, index) for index, markup in enumerate(markups, 1)])


def parse_note(markup: str, source: str, index: int) -> Note:
    """Convert each `[text|label]` of `markup` to plain text and a span."""
    text, *parts = ENTITY_MARKUP.split(markup)
    spans = []
    for mention, label, suffix in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        spans.append(Span(len(text), len(text) + len(mention), LABELS[label]))
        text += mention + suffix
    return Note(id=f"{source}-{index}", source=source, text=text, entities=tuple(spans))


def shuffle_notes(notes: list[Note]) -> list[Note]:
    return random.Random(0).sample(notes, len(notes))


def write_jsonl(path: Path, records: Iterable[object]) -> None:
    path.write_text("".join(json.dumps(record) + "\n" for record in records))


if __name__ == "__main__":
    steps = {"prepare": prepare_inputs, "annotate": simulate_annotation}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=steps)
    parser.add_argument(
        "directory", type=Path, help="for prepare, the output directory; for annotate, the --out of `sample`"
    )
    arguments = parser.parse_args()
    steps[arguments.step](arguments.directory)
