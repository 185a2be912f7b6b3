"""CoNLL column format, with IO, IOB1, BIO, BIOES or BILOU tags.

The word is the first column, or the second after a token number; the tag is the last. The format has no
raw text, so words are joined by spaces and sentences by newlines. `-DOCSTART-` begins a note; in a file
without it, each sentence is a note.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from chartstream.annotation.formats.base import AnnotatedDocument, build_annotated_document
from chartstream.annotation.formats.files import AnnotationError, AnnotationFile
from chartstream.records.notes import Span

_DOCUMENT_START = "-DOCSTART-"
_ROW = re.compile(r"(?!# \S+ = )(?P<columns>.*\S)\s+(?:O|(?P<prefix>[BIESLU])(?:-(?P<label>\S+))?)")
_UNNAMED_LABEL = "entity"


class _Row(NamedTuple):
    location: str
    columns: list[str]
    prefix: str | None
    label: str


type _Sentence = list[_Row]


def matches_format(file: AnnotationFile) -> bool:
    rows = [line for line in file.head if not line.startswith(("#", _DOCUMENT_START))]
    return 2 * sum(_ROW.fullmatch(line) is not None for line in rows) > len(rows)


def read(file: AnnotationFile) -> Iterator[AnnotatedDocument]:
    documents = _parse_documents(file)
    is_numbered = all(
        len(row.columns) > 1 and row.columns[0] == str(number)
        for sentences in documents
        for sentence in sentences
        for number, row in enumerate(sentence, 1)
    )
    word_column = 1 if is_numbered else 0
    for sentences in filter(None, documents):
        text = "\n".join(" ".join(row.columns[word_column] for row in sentence) for sentence in sentences)
        yield build_annotated_document(
            sentences[0][0].location, {"text": text}, _decode_spans(sentences, word_column)
        )


def _parse_documents(file: AnnotationFile) -> list[list[_Sentence]]:
    documents: list[list[_Sentence]] = [[]]
    sentence: _Sentence = []
    for location, line in file.iter_lines():
        if line.startswith(_DOCUMENT_START):
            documents.append([])
            sentence = []
        elif not line.strip():
            sentence = []
        elif row := _ROW.fullmatch(line.strip()):
            if not sentence:
                documents[-1].append(sentence)
            # In a tab-separated row, a word may contain a space.
            columns = row["columns"].split("\t" if "\t" in line.strip() else None)
            sentence.append(_Row(location, columns, row["prefix"], row["label"] or _UNNAMED_LABEL))
        elif not line.startswith("#"):
            raise AnnotationError(
                location, "this line is not a word followed by a tag such as O or B-symptom"
            )
    return documents if len(documents) > 1 else [[sentence] for sentence in documents[0]]


def _decode_spans(sentences: list[_Sentence], word_column: int) -> list[Span]:
    spans: list[Span] = []
    start = 0
    for sentence in sentences:
        open_label = None
        for row in sentence:
            end = start + len(row.columns[word_column])
            if row.prefix in ("I", "E", "L") and row.label == open_label:
                spans[-1] = replace(spans[-1], end=end)
            elif row.prefix:
                spans.append(Span(start, end, row.label))
            open_label = row.label if row.prefix in ("B", "I") else None
            start = end + 1
    return spans
