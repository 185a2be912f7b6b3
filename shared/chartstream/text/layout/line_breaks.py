"""Restores line breaks that became spaces, and removes those that split a sentence or a word."""

import re
from collections.abc import Iterator
from itertools import pairwise

from chartstream.text.layout.edits import Edit
from chartstream.text.layout.tables import BULLET, is_column_pair
from chartstream.text.layout.vocabulary import load_layout_words
from chartstream.text.patterns import LETTER

_MIN_COLLAPSED_LINE_LENGTH = 250  # In a note that has real line breaks too.
_MIN_COLLAPSED_BREAK_COUNT = 3
_MAX_MEAN_ITEM_LENGTH = 60
_MAX_NEWLINE_COUNT = 4
_MIN_WRAP_WIDTH, _MAX_WRAP_WIDTH = 28, 135
_MIN_CONTINUED_FRACTION = 0.25

_SPACE_RUN = re.compile(r"  (?<=[^\s\[(]  ) *+(?=[^\s\])])")  # Not inside a check box.
_ITEM_START = r"(?:(?:[-*•]|\d{1,2}[.)])(?: |$)|[A-Z][A-Z /&]{2,40}+:)"
# Typists put two spaces after a sentence or a colon, so those alone are no evidence of a line break.
_COLLAPSED_BREAK = re.compile(
    rf"  (?<=\S  )(?: ++(?=\S)|(?<![.:?!,;]  )(?=[^\sa-z])|(?<!:  )(?={_ITEM_START}))"
)
_LOWERCASE_BREAK = re.compile(r"  (?<=\w  )(?=[a-z])")
_STARTS_ITEM = re.compile(_ITEM_START)
_SINGLE_SPACED_SENTENCE = re.compile(r"\. (?<=[a-z]{4}\. )(?=[A-Z][a-z])")

_NEWLINE_RUN = re.compile(r"\n(?:[ \t]*+\n)*+")
_CONTINUED_LINE = re.compile(r"(?:(?<=[a-z,-])|(?<=[a-z,-] ))\s*+[a-z]")
_LAST_WORD = re.compile(rf"(?:,|\b{LETTER}++) *+$")
_HYPHENATED_BREAK = re.compile(rf"-(?<={LETTER}-) {{0,2}}\n[ \t]*+(?P<suffix>{LETTER}++)")
_REVERSED_WORD = re.compile(rf"{LETTER}++")
_WORD = re.compile(rf"{LETTER}++(?:-{LETTER}++)?")
_MAX_WORD_LENGTH = 40


def find_space_run_edits(text: str) -> Iterator[Edit]:
    """Restore the lines of an export that wrote each line break as two or more spaces."""
    is_single_line = "\n" not in text.strip()
    if not (_COLLAPSED_BREAK.search(text) or (is_single_line and _has_lowercase_items(text))):
        return
    start = 0
    for line in text.split("\n"):
        if is_single_line or (
            len(line) >= _MIN_COLLAPSED_LINE_LENGTH
            and len(_COLLAPSED_BREAK.findall(line)) >= _MIN_COLLAPSED_BREAK_COUNT
        ):
            yield from _split_collapsed_line(line, start)
        start += len(line) + 1


def _has_lowercase_items(line: str) -> bool:
    """Return whether double spaces between lowercase words are too frequent to be typing errors."""
    return len(_LOWERCASE_BREAK.findall(line)) >= max(2, len(line) / _MAX_MEAN_ITEM_LENGTH)


def _split_collapsed_line(line: str, offset: int) -> Iterator[Edit]:
    runs = [run.span() for run in _SPACE_RUN.finditer(line)]
    cells = [line[start:end] for (_, start), (end, _) in pairwise([(0, 0), *runs, (len(line), 0)])]
    is_single_spaced = _SINGLE_SPACED_SENTENCE.search(line) is not None
    for (start, end), (before, after) in zip(runs, pairwise(cells), strict=True):
        if end - start == 2 and before[-1] in ".:?!" and not (is_single_spaced or _STARTS_ITEM.match(after)):
            continue
        if BULLET.fullmatch(before) or (start == len(before) and before.lower() == "no"):
            continue
        newlines = "\n" * min((end - start) // 2, _MAX_NEWLINE_COUNT)
        yield Edit(offset + start, offset + end, "\t" if is_column_pair(before, after) else newlines)


def find_blank_line_edits(text: str) -> Iterator[Edit]:
    """Halve the line breaks of a double-spaced note. In any other, remove a blank line inside a sentence."""
    runs = [(run.start(), run.end(), run[0].count("\n")) for run in _NEWLINE_RUN.finditer(text.rstrip())]
    counts = {count for start, _, count in runs if start}
    continued = [run for run in runs if run[2] > 1 and _CONTINUED_LINE.match(text, run[0])]
    if not any(count % 2 for count in counts) and (
        (4 in counts) or len(continued) >= max(_MIN_CONTINUED_FRACTION * len(runs), 1)
    ):
        yield from (Edit(start, end, "\n" * (count // 2)) for start, end, count in runs)
    else:
        yield from (Edit(start, end, "\n") for start, end, _ in continued if is_incomplete(text, start))


def is_incomplete(text: str, line_end: int) -> bool:
    """Return whether the text before `line_end` ends in a comma or a word that cannot end a sentence."""
    word = _LAST_WORD.search(text, max(line_end - _MAX_WORD_LENGTH, 0), line_end)
    return word is not None and word[0].rstrip() in load_layout_words()["non_final"]


def is_wrapped(text: str, line_end: int, next_start: int) -> bool:
    """Return whether the line before `line_end` and the line at `next_start` are in hard-wrapped text."""
    window = 2 * (_MAX_WRAP_WIDTH + 1)
    *earlier, line = text[max(line_end - window, 0) : line_end].rsplit("\n", 2)
    next_line = text[next_start : next_start + window].partition("\n")[0]
    return _MIN_WRAP_WIDTH <= len(line) <= _MAX_WRAP_WIDTH and any(
        0.8 <= len(other) / len(line) <= 1.25 for other in (*earlier[-1:], next_line)
    )


def find_hyphenation_edits(text: str) -> Iterator[Edit]:
    """Join each word that a hyphen splits over two lines. A compound keeps its hyphen: "follow-up"."""
    note_words: set[str] | None = None
    for match in _HYPHENATED_BREAK.finditer(text):
        hyphen, suffix = match.start(), match["suffix"]
        reversed_prefix = _REVERSED_WORD.match(text[max(hyphen - _MAX_WORD_LENGTH, 0) : hyphen][::-1])
        prefix = reversed_prefix[0][::-1] if reversed_prefix else ""
        if not (suffix.islower() or (suffix + prefix).isupper()):
            continue
        if note_words is None:
            note_words = set(_WORD.findall(text.lower()))
        is_compound = _is_compound(prefix.lower(), suffix.lower(), note_words)
        is_in_wrapped_text = is_wrapped(text, hyphen, match.start("suffix"))
        # After uppercase, a hyphen more often ends a heading: "MEDICATIONS-".
        is_heading = prefix.isupper() and len(prefix) > 1 and not (suffix.isupper() and is_in_wrapped_text)
        if is_compound is None or is_heading:
            continue
        yield Edit(hyphen + is_compound, match.start("suffix"), "")
        # Keep the line widths, from which the sentence splitter detects wrapping.
        if is_in_wrapped_text:
            space = match.end() + text.startswith((",", ".", ";"), match.end())
            if text.startswith(" ", space) and not text.startswith("\n", space + 1):
                yield Edit(space, space + 1, "\n")


def _is_compound(prefix: str, suffix: str, note_words: set[str]) -> bool | None:
    """Return whether the hyphen is part of the word, or None if it is a dash between two words."""
    words = load_layout_words()
    if prefix + suffix in note_words:
        return False
    if f"{prefix}-{suffix}" in note_words or prefix in words["compound_prefix"] or len(prefix) == 1:
        return True
    return None if suffix in words["after_dash"] else suffix in words["compound_suffix"]
