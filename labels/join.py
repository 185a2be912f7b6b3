"""Join the labels in this directory to the public notes that they describe, giving annotated JSON Lines."""

import argparse
import gzip
import json
import zlib
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from chartstream.core.errors import ChartstreamError

type JsonObject = dict[str, Any]

LABELS_DIRECTORY = Path(__file__).parent
SPLITS = ("train", "dev", "blind-calibration", "blind-report", "blind-second-pass")
UNLABELLED_CORPORA = ("mtsamples", "aci_bench", "primock57", "tcga_pathology")

_DEFAULT_ATTRIBUTES = {"negation": "found", "temporality": "recent", "experiencer": "patient"}


def write_splits(data_directory: Path, output_directory: Path) -> None:
    """Write one file per split, and `unlabelled.jsonl`: the public notes with no held-out excerpt.

    Raises:
        ChartstreamError: If a public note differs from the one that was labelled.
    """
    output_directory.mkdir(parents=True, exist_ok=True)
    for split in SPLITS:
        _write_lines(output_directory / f"{split}.jsonl", _iter_split(data_directory, split))
    _write_lines(output_directory / "unlabelled.jsonl", _iter_unlabelled_notes(data_directory))


def _iter_split(data_directory: Path, split: str) -> Iterator[JsonObject]:
    excerpts = (_join_excerpt(data_directory, excerpt) for excerpt in _read_labels(split, "excerpts"))
    for note in (*excerpts, *_read_labels(split, "written")):
        yield note | {"entities": list(map(_fill_defaults, note["entities"]))}


def _iter_unlabelled_notes(data_directory: Path) -> Iterator[JsonObject]:
    held_out = {
        row["note"] for split in SPLITS if split != "train" for row in _read_labels(split, "excerpts")
    }
    for corpus in UNLABELLED_CORPORA:
        for note_id, note in _read_public_notes(data_directory, corpus).items():
            if note_id not in held_out:
                yield {"id": note_id, "source": corpus, "text": note["text"]}


def _join_excerpt(data_directory: Path, excerpt: JsonObject) -> JsonObject:
    note = _read_public_notes(data_directory, excerpt["corpus"]).get(excerpt["note"], {})
    text = note.get("text", "")[excerpt["start"] : excerpt["end"]]
    if zlib.crc32(text.encode()) != excerpt["crc32"]:
        raise ChartstreamError(f"checksum mismatch: this copy of {excerpt['corpus']} is not the one labelled")
    return {
        "id": excerpt["note"],
        "source": excerpt["corpus"],
        "doc_type": excerpt.get("doc_type") or note.get("doc_type"),
        "text": text,
        "entities": excerpt["entities"],
    }


def _fill_defaults(entity: JsonObject) -> JsonObject:
    """Add the attributes that the label files leave implicit, so that each one can be scored."""
    entity = _DEFAULT_ATTRIBUTES | {"modifiers": []} | entity
    entity["affirmed"] = (
        (entity["negation"], entity["experiencer"]) == ("found", "patient")
        and entity.get("status") != "planned"
        and not entity.get("allergen")
    )
    if entity["label"] == "procedure" and entity["affirmed"]:
        entity.setdefault("status", "completed")
    return entity


def _read_labels(split: str, kind: str) -> list[JsonObject]:
    path = LABELS_DIRECTORY / split / f"{kind}.jsonl"
    return list(map(json.loads, path.read_bytes().splitlines())) if path.exists() else []


@cache
def _read_public_notes(data_directory: Path, corpus: str) -> dict[str, JsonObject]:
    with gzip.open(data_directory / "notes" / f"{corpus}.jsonl.gz") as lines:
        return {note["id"]: note for note in map(json.loads, lines)}


def _write_lines(path: Path, notes: Iterator[JsonObject]) -> None:
    path.write_text("".join(json.dumps(note) + "\n" for note in notes))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m labels.join", description=__doc__)
    parser.add_argument("data", type=Path, help="the directory of public data")
    parser.add_argument("out", type=Path, help="the output directory")
    arguments = parser.parse_args()
    try:
        write_splits(arguments.data, arguments.out)
    except (ChartstreamError, OSError) as error:
        parser.exit(2, f"{error}\n")
