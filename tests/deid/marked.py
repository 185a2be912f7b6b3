"""Notes in which each identifier is marked as [[identifier]]."""

import re
from pathlib import Path

_MARK = re.compile(r"\[\[(.*?)\]\]", re.DOTALL)


def parse_marked_text(marked_text):
    """Return the text without its marks, and the offsets of the identifiers."""
    spans = [
        (match.start() - 4 * index, match.end() - 4 * (index + 1))
        for index, match in enumerate(_MARK.finditer(marked_text))
    ]
    return _MARK.sub(r"\1", marked_text), spans


def read_development_notes(file_name):
    """Return model-written notes that were used to develop the detector, and never to train it."""
    content = Path(__file__).with_name(file_name).read_text(encoding="utf-8")
    return [parse_marked_text(note) for note in content.split("\n=====\n")]
