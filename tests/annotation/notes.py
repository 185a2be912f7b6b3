"""Build annotated notes from inline markup, such as `No [fever|symptom negation=negated].`"""

import json
import re

from chartstream.annotation.formats.json_lines import to_json_fields
from chartstream.records.notes import Note, Span


def parse_marked_note(markup, id="n1", **fields):
    text, spans = "", []
    for index, piece in enumerate(re.split(r"\[(.*?)\]", markup, flags=re.DOTALL)):
        if index % 2:
            piece, _, tags = piece.partition("|")
            label, *attributes = tags.split() or ["symptom"]
            spans.append(
                Span(len(text), len(text) + len(piece), label, dict(a.split("=") for a in attributes))
            )
        text += piece
    return Note(id=id, text=text, entities=tuple(spans), **fields)


def get_span_tuples(note):
    return [(note.text[span.start : span.end], span.label, span.attributes) for span in note.entities]


def save_notes(path, notes):
    path.write_text("".join(json.dumps(to_json_fields(note)) + "\n" for note in notes))
    return path
