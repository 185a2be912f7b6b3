"""Read annotated notes from files and directories, detecting each file's format."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from sys import intern

from msgspec.structs import replace

from chartstream.annotation.formats import brat, ehost
from chartstream.annotation.formats.base import AnnotatedDocument
from chartstream.annotation.formats.files import AnnotationError, AnnotationFile, open_annotation_stream
from chartstream.annotation.formats.registry import FORMATS
from chartstream.annotation.formats.standoff import INDEX_FILE, UNREVIEWED
from chartstream.records.notes import Note, Span

logger = logging.getLogger(__name__)

_FORMAT_TITLES = ", ".join(entry.title for entry in FORMATS.values())
HOW_TO_REVIEW = (
    "A note counts as reviewed once it is submitted in Label Studio, or once its "
    f"{UNREVIEWED} mark is deleted in brat or eHOST"
)


def read_annotated(paths: Iterable[str | Path], *, accept_results: bool = False) -> list[Note]:
    """Read the reviewed notes in `paths`. Each has `entities`, which may overlap.

    Spans with equal `attributes` share one dictionary, so do not modify it.

    Args:
        paths: Files or directories. `-` is standard input, and `FILE#3` selects annotator 3 of a Label
            Studio export.
        accept_results: Also accept model results that include `text`. They are unreviewed, so use this for
            comparison or counting, never for training.

    Raises:
        ChartstreamError: If a file is invalid, a path has no annotated notes, or no note is reviewed.
    """
    shared: dict[tuple[tuple[str, str], ...], dict[str, str]] = {}

    def share_values(span: Span) -> Span:
        """Share equal attributes and names between spans, which would otherwise take most of the memory."""
        attributes = shared.setdefault(tuple(span.attributes.items()), span.attributes)
        modifiers = span.modifiers and tuple(replace(each, type=intern(each.type)) for each in span.modifiers)
        return Span(span.start, span.end, intern(span.label), attributes, modifiers)

    return [
        replace(note, entities=note.entities and tuple(map(share_values, note.entities)))
        for note in iter_annotated(paths, accept_results=accept_results)
    ]


def iter_annotated(paths: Iterable[str | Path], *, accept_results: bool = False) -> Iterator[Note]:
    """Yield the notes that `read_annotated` returns, one at a time."""
    for path, document in iter_annotated_documents(paths):
        if document.author == "model" and not accept_results:
            raise AnnotationError(path, "contains unreviewed model results; provide reviewed annotations")
        if document.note.status == "active":
            if not document.note.text:
                raise AnnotationError(
                    path, "the results have no `text`; generate them with `run --with-text`"
                )
            yield document.note


def iter_annotated_documents(paths: Iterable[str | Path]) -> Iterator[tuple[Path, AnnotatedDocument]]:
    """Yield each reviewed or model-tagged document with its input path, and log the unreviewed count."""
    yielded_count = 0
    unreviewed_counts: Counter[Path] = Counter()
    # A glob such as `batch/n*` matches both the .txt and the .ann of a brat note, so deduplicate.
    for path in dict.fromkeys(_resolve_annotation_path(Path(path)) for path in paths):
        previous_count = yielded_count + unreviewed_counts[path]
        for document in _read_path(path):
            if document.author is None:
                unreviewed_counts[path] += 1
            else:
                yielded_count += 1
                yield path, document
        if yielded_count + unreviewed_counts[path] == previous_count:
            raise AnnotationError(path, f"no annotated notes in a supported format: {_FORMAT_TITLES}")
    for path, count in unreviewed_counts.items():
        if not yielded_count:
            raise AnnotationError(path, f"no note has been reviewed or has `entities`. {HOW_TO_REVIEW}")
        logger.warning("%s: unreviewed notes skipped: %d", path, count)


def _resolve_annotation_path(path: Path) -> Path:
    is_brat_text = path.suffix == ".txt" and path.with_suffix(brat.SUFFIX).exists()
    return path.with_suffix(brat.SUFFIX) if is_brat_text else path


def _read_path(path: Path) -> Iterator[AnnotatedDocument]:
    """Read a file or directory. `FILE#3` selects annotator 3."""
    name, _, annotator = path.name.rpartition("#")
    if name and not path.exists():
        return _read_file(path.with_name(name), annotator)
    return _read_directory(path) if path.is_dir() else _read_file(path)


def _read_file(path: Path, annotator: str | None = None) -> Iterator[AnnotatedDocument]:
    with open_annotation_stream(path) as stream:
        file = AnnotationFile(path, stream, annotator)
        file_format = next((entry for entry in FORMATS.values() if entry.matches_format(file)), None)
        if file_format is not None and annotator is not None and file_format is not FORMATS["label-studio"]:
            raise AnnotationError(
                path, "the #ANNOTATOR suffix applies only to Label Studio exports; remove it"
            )
        if file_format is not None:
            yield from file_format.read(file)


def _read_directory(directory: Path) -> Iterator[AnnotatedDocument]:
    """Read recursively. Beside brat or eHOST annotation files, other files are texts or configuration."""
    children = [child for child in sorted(directory.iterdir()) if not child.name.startswith(".")]
    if (directory / "corpus").is_dir() and (directory / "saved").is_dir():
        children = [directory / "saved"]
    standoff = {child for child in children if child.name.lower().endswith((brat.SUFFIX, ehost.SUFFIX))}
    for child in children:
        if child.is_dir():
            yield from _read_directory(child)
        elif child in standoff or not (standoff or child.name == INDEX_FILE):
            documents = _read_file(child)
            if (first := next(documents, None)) is not None:
                yield first
                yield from documents
            elif child.suffix != ".xml":
                logger.warning("%s: skipped: not in a supported annotation format", child)
