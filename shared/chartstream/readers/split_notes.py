"""Reassembly of a note that a table splits over rows with a line number, as Epic Clarity does."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import groupby, pairwise
from typing import NamedTuple

from chartstream.readers.base import TOO_LARGE
from chartstream.readers.columns import normalize_name
from chartstream.readers.content import RTF_START
from chartstream.readers.fields import Record
from chartstream.records.notes import MAX_MESSAGE_BYTES, ParseFailure

MAX_ROWS_PER_NOTE = 100_000

# Normalized column names. `part` numbers the rows of a note, and `version` distinguishes its revisions.
_NAME_PATTERNS = {
    "part": re.compile(
        r"(?:note|text|notetext|report|blob)?(?:line|seq|sequence|part|chunk|segment)"
        r"(?:n|no|nr|num|nbr|number|seq|index|order)?"
    ),
    "version": re.compile(
        r"notecsn(?:id)?|contactserialnum|contact(?:num|datereal)|(?:note)?version(?:num)?"
    ),
}
_NUMBER = re.compile(r"\s*+\d{1,15}(?:\.\d{1,6})?(?:[eE]\+?\d\d?)?\s*+")
# Rows wider than this are database chunks rather than lines of text.
_MAX_LINE_WIDTH = 150
_MIN_FIXED_WIDTH = 50
_UNNUMBERED = ParseFailure("bad_field", "the line number of one of the note's rows is not a number")
_AMBIGUOUS = ParseFailure(
    "malformed", "the note's rows repeat a line number with different text. Add a `version` column"
)


class _Part(NamedTuple):
    line: int
    number: float
    text: str
    fields: dict[str, object]


def find_part_columns(header: Sequence[str], columns: Mapping[str, int]) -> dict[str, int]:
    """Return the indexes of the `part` and `version` columns, or nothing if notes cannot span rows."""
    names = [
        normalize_name(name) if index not in columns.values() else "" for index, name in enumerate(header)
    ]
    found = {}
    for field, pattern in _NAME_PATTERNS.items():
        matches = [index for index, name in enumerate(names) if pattern.fullmatch(name)]
        if matches:
            found[field] = max(matches, key=lambda index: "line" in names[index])
    return found if "part" in found and "id" in columns else {}


def join_split_notes(records: Iterable[Record]) -> Iterator[Record]:
    """Yield one record per note, in order of first appearance. A note's rows may be anywhere in the table."""
    import sqlite3

    # An empty path opens a private temporary database, which spills to disk and so bounds memory.
    with closing(sqlite3.connect("", check_same_thread=False)) as database:
        database.execute("PRAGMA cache_size = -32768")
        database.execute("CREATE TABLE parts (key, line, fields)")
        for index, (line, fields) in enumerate(records):
            if isinstance(fields, ParseFailure):
                yield line, fields
                continue
            has_id = fields.get("id") not in (None, "")
            key = json.dumps([fields.get("source") or "", fields["id"]] if has_id else index, default=str)
            database.execute(
                "INSERT INTO parts VALUES (?, ?, ?)", (key, line, json.dumps(fields, default=str))
            )
        database.execute("CREATE INDEX parts_by_key ON parts (key)")
        rows = database.execute(
            "SELECT key, line, fields FROM (SELECT key, min(rowid) AS first FROM parts GROUP BY key)"
            " JOIN parts USING (key) ORDER BY first, parts.rowid"
        )
        for _, group in groupby(rows, lambda row: row[0]):
            yield from _join_rows((line, fields) for _, line, fields in group)


def _join_rows(rows: Iterable[tuple[int, str]]) -> Iterator[Record]:
    """Yield a record for each revision among the rows with one id."""
    parts: list[_Part] = []
    size = 0
    for line, encoded in rows:
        fields = json.loads(encoded)
        text = fields.pop("text", None) or ""
        if not isinstance(text, str):
            yield line, fields | {"text": text}
            continue
        parts.append(_Part(line, _parse_number(fields.get("part")) or 0, text, fields))
        if (size := size + len(text)) > MAX_MESSAGE_BYTES or len(parts) > MAX_ROWS_PER_NOTE:
            yield parts[0].line, ParseFailure("too_large", TOO_LARGE)
            return
    if any(_parse_number(part.fields.get("part")) is None for part in parts):
        # With no numbers at all, the column has another meaning, and each row is a revision.
        has_numbers = any(_parse_number(part.fields.get("part")) is not None for part in parts)
        yield from [(parts[0].line, _UNNUMBERED)] if has_numbers else (_merge_parts([part]) for part in parts)
        return
    versions = _group_parts(parts, ("version", "patient_id", "status"))
    for version in sorted(versions, key=lambda group: _parse_number(group[0].fields.get("version")) or 0):
        revisions = _split_revisions(version)
        if len({revision[0].number for revision in revisions}) > 1:
            yield version[0].line, _AMBIGUOUS
        else:
            yield from map(_merge_parts, revisions)


def _group_parts(parts: Sequence[_Part], field_names: Sequence[str]) -> list[list[_Part]]:
    """Group by `field_names`. An empty field takes the previous row's value, as exports omit repeats."""
    groups: defaultdict[tuple[str, ...], list[_Part]] = defaultdict(list)
    values = {
        name: next((str(part.fields[name]) for part in parts if part.fields.get(name)), "")
        for name in field_names
    }
    for part in parts:
        values |= {name: str(part.fields[name]) for name in field_names if part.fields.get(name)}
        groups[tuple(values.values())].append(part)
    return list(groups.values())


def _split_revisions(parts: Sequence[_Part]) -> list[list[_Part]]:
    """Return each revision's parts in line order. A repeated number with other text starts a revision."""
    distinct = {(part.number, part.text): part for part in reversed(parts)}
    if len(distinct) == len({part.number for part in parts}):
        return [sorted(distinct.values(), key=lambda part: part.number)]
    revisions: list[dict[float, _Part]] = []
    for group in _group_parts(parts, ("edit_time", "time")):
        revisions.append({})
        for part in group:
            if part.number in revisions[-1]:
                revisions.append({})
            revisions[-1][part.number] = part
    return [[revision[number] for number in sorted(revision)] for revision in revisions]


def _merge_parts(parts: Sequence[_Part]) -> Record:
    fields = {
        name: value
        for part in reversed(parts)
        for name, value in part.fields.items()
        if value not in (None, "")
    }
    if len(parts) > 1:
        fields.pop("entities", None)  # Their offsets refer to one row.
    return min(part.line for part in parts), fields | {"text": _join_texts([part.text for part in parts])}


def _join_texts(texts: Sequence[str]) -> str:
    """Join rows, restoring the space or line break that the export removed between them."""
    if len(texts) == 1 or RTF_START.match(texts[0]):
        return "".join(texts)
    if all(left[-1:].isspace() or right[:1].isspace() for left, right in pairwise(texts)):
        return "".join(texts)
    widths = [len(text) for text in texts[:-1]]
    width = max(map(len, texts))
    is_round = width % 50 == 0 or width.bit_count() == 1 or (width + 1).bit_count() == 1
    is_fixed_width = (
        width >= _MIN_FIXED_WIDTH
        and widths.count(width) > 0.6 * len(widths)
        and (is_round or len(widths) > 2)
    )
    is_wrapped = min(widths) >= 0.8 * width
    has_chunks = (is_wrapped and width > _MAX_LINE_WIDTH) or any("\n" in text for text in texts)
    parts = [texts[0]]
    for left, right in pairwise(texts):
        if is_fixed_width and len(left) == width:
            separator = ""
        elif is_fixed_width or has_chunks or (is_wrapped and right[:1].islower()):
            separator = "" if left[-1:].isspace() or right[:1].isspace() else " "
        else:
            separator = "\n"
        parts += (separator, right)
    return "".join(parts)


def _parse_number(value: object) -> float | None:
    return float(text) if _NUMBER.fullmatch(text := str(value)) else None
