"""The registry of annotation formats. To add one, write a module in this package and list it in `FORMATS`."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from chartstream.annotation.formats import brat, conll, ehost, json_lines, label_studio, pubtator
from chartstream.annotation.formats.base import AnnotatedDocument, ExportBatch
from chartstream.annotation.formats.files import AnnotationFile


class Format(NamedTuple):
    """A format's detector, reader and optional writer. `write` exports into an empty directory."""

    title: str
    matches_format: Callable[[AnnotationFile], bool]
    read: Callable[[AnnotationFile], Iterator[AnnotatedDocument]]
    write: Callable[[ExportBatch, Path], None] | None = None


# In detection order: the first format that matches a file reads it.
FORMATS = {
    "brat": Format("brat", brat.matches_format, brat.read, brat.write),
    "ehost": Format("Knowtator/eHOST", ehost.matches_format, ehost.read, ehost.write),
    "pubtator": Format("PubTator", pubtator.matches_format, pubtator.read),
    "conll": Format("CoNLL", conll.matches_format, conll.read),
    "label-studio": Format(
        "Label Studio", label_studio.matches_format, label_studio.read, label_studio.write
    ),
    "jsonl": Format("JSON Lines, doccano", json_lines.matches_format, json_lines.read),
}
WRITERS = {name: each.write for name, each in FORMATS.items() if each.write}
