"""PubTator format: a title line, an abstract line, then one line per mention. Relations are ignored."""

import re
from collections.abc import Iterator

from chartstream.annotation.formats.base import AnnotatedDocument, build_annotated_document
from chartstream.annotation.formats.files import AnnotationError, AnnotationFile
from chartstream.annotation.formats.offsets import RawAnnotation, resolve_spans

_PASSAGE = re.compile(r"(?P<id>[^|\t]+)\|(?P<kind>[ta])\|(?P<text>.*)")
_MENTION = re.compile(r"([^\t]+)\t(\d{1,9})\t(\d{1,9})\t([^\t]*)\t([^\t]+)(?:\t([^\t]*).*)?")
_RELATION = re.compile(r"[^\t]+\t[^\d\t][^\t]*\t.*")


def matches_format(file: AnnotationFile) -> bool:
    return any(_PASSAGE.fullmatch(line) for line in file.head[:1])


def read(file: AnnotationFile) -> Iterator[AnnotatedDocument]:
    documents: list[tuple[str, str, list[str], list[RawAnnotation]]] = []
    for location, line in file.iter_lines():
        if passage := _PASSAGE.fullmatch(line):
            if passage["kind"] == "t" or not documents or passage["id"] != documents[-1][1]:
                documents.append((location, passage["id"], [], []))
            documents[-1][2].append(passage["text"])
        elif (mention := _MENTION.fullmatch(line)) and documents and mention[1] == documents[-1][1]:
            _, start, end, quote, label, concept = map(str.strip, mention.groups(""))
            attributes = {"concept": concept} if concept else {}
            documents[-1][3].append(
                RawAnnotation(location, label, [(int(start), int(end))], quote, attributes)
            )
        elif line.strip() and not _RELATION.fullmatch(line):
            raise AnnotationError(location, "expected a passage line, or a mention of the preceding passage")
    for location, document_id, passages, raw_annotations in documents:
        text = " ".join(passages)
        yield build_annotated_document(
            location, {"id": document_id, "text": text}, resolve_spans(text, raw_annotations)
        )
