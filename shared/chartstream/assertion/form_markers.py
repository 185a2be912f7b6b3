"""Matches form markers (checkboxes, signs and answers) and maps them to negation values."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from chartstream.assertion.notation import (
    BOX,
    CHECK_MARK,
    CHECK_MARKS,
    CROSSES,
    EMPTY_BOXES,
    MINUS,
    FormPatterns,
    compile_form_patterns,
)
from chartstream.core.errors import ChartstreamError
from chartstream.text.hashing import ABSENT, build_key_table, lookup_keys
from chartstream.text.patterns import LETTER, LINE_BREAKS
from chartstream.text.phrase_matcher import PhraseMatcher
from chartstream.text.rule_files import RuleGroup
from chartstream.text.tokenizer import Tokens, tokenize

_BOX = re.compile(BOX, re.VERBOSE)
_BOX_OR_X = re.compile(rf"{BOX} | (?<![^\s|]) [xX] (?![^\s|]) (?![ ]\d)", re.VERBOSE)
_CHECK_MARK = re.compile(CHECK_MARK)
_BRACKETED_OPTION = re.compile(r"[(\[*](\w+)[)\]*]")
_ANOTHER_MINUS = re.compile(rf"[^,;]{{1,60}}[,;]? {MINUS}{LETTER}")
_FIRST_IN_LINE = re.compile(r"[\r\n][ \t]+$")
_SENTENCE_END = re.compile(r".{0,200}?\.(?:\s|$)")

_SYMBOLS = [*CHECK_MARKS, *CROSSES, *EMPTY_BOXES, *"_⊕⊖"]
# A paragraph is parsed as a form if it contains one of these phrases or a standalone answer.
_TRIGGERS = [
    "+",
    "?",
    *_SYMBOLS,
    "[ ]",
    "( )",
    "{ }",
    "< >",
    "x]",
    "x)",
    "-)",
    "-]",
    ", -",
    "; -",
    ": -",
    "-ve",
]
_MAX_TABLE_WIDTH = 400
_SIGN_IN_PROSE = re.compile(
    r"""
    (?<=\d) \+                                   # 2+
  | (?<=_) _ (?!\s?[xX])                         # the rest of a blank
  | (?<=[a-z][ ]) _++ (?: [.,] | [ ][a-z] )      # a gap in dictation
    """,
    re.VERBOSE,
)
_ANSWER_IN_PROSE = re.compile(
    r"""
    (?<=\w[ ]) (?: [\w ]++ \. | (?!yes|no,) [a-z ]{3,}+ , )   # was negative.
  | \w - \w                                                  # x-ray
  | (?: (?<=\w\.) | (?<=Dr\.[ ]) ) \w \b                     # p.r.n., Dr. Y
    """,
    re.VERBOSE,
)
_ANSWER_VALUES = ("found", "negated", "possible", "unmarked")


class FormMarker(NamedTuple):
    """A checkbox, sign, answer or question mark, with its character offsets and negation value."""

    start: int
    end: int
    value: str
    kind: Literal["box", "sign", "answer", "question"]


class FormMarkerMatcher:
    """Matches markers, given one language's `[VALUE answer]` groups."""

    def __init__(self, groups: Sequence[RuleGroup]) -> None:
        self._answers: dict[str, str] = {}
        for group in groups:
            if len(group.name) != 2 or group.name[0] not in _ANSWER_VALUES:
                raise ChartstreamError(
                    f"{group.location}: expected [VALUE answer], with VALUE in {', '.join(_ANSWER_VALUES)}"
                )
            self._answers |= dict.fromkeys(map(str.lower, group.phrases), group.name[0])
        self._triggers = PhraseMatcher.from_phrases([*_TRIGGERS, "x", *self._answers])
        first_words = [answer.split()[0] for answer in self._answers]
        self._marker_starts = build_key_table(
            tokenize(" ".join([*"([{<*+-x", *_SYMBOLS, *first_words])).norm_hashes
        )

    @cached_property
    def _patterns(self) -> FormPatterns:
        return compile_form_patterns(list(self._answers) or ["yes", "no"])

    def find_blocks(self, tokens: Tokens, prompt_offsets: Sequence[int]) -> list[tuple[int, int]]:
        """Return the offsets of paragraph runs that contain a trigger or one of `prompt_offsets`."""
        first_tokens, ends, phrases = self._triggers.find_matches(tokens)
        matches = zip(
            tokens.starts[first_tokens].tolist(),
            tokens.ends[ends - 1].tolist(),
            phrases.tolist(),
            strict=True,
        )
        offsets = [start for start, end, phrase in matches if _is_trigger(tokens.text, start, end, phrase)]
        if not (offsets or prompt_offsets):
            return []
        trigger_tokens = tokens.starts.searchsorted(sorted([*offsets, *prompt_offsets])).tolist()
        paragraphs = [*np.flatnonzero(tokens.newline_counts > 1).tolist(), len(tokens)]
        runs: list[list[int]] = []
        for token in trigger_tokens:
            paragraph = bisect_right(paragraphs, token) - 1
            first = max(paragraph - (paragraphs[paragraph] == token), 0)  # An answer may start a paragraph.
            if runs and first <= runs[-1][1]:
                runs[-1][1] = paragraph + 1
            else:
                runs.append([first, paragraph + 1])
        return [
            (_find_line_start(tokens, paragraphs[first]), int(tokens.ends[paragraphs[end] - 1]))
            for first, end in runs
        ]

    def find_candidate_offsets(self, tokens: Tokens) -> list[int]:
        """Return the offsets where a marker may start. Matching only there is faster than a search."""
        offsets: list[int] = tokens.starts[
            lookup_keys(self._marker_starts, tokens.norm_hashes) != ABSENT
        ].tolist()
        return offsets

    def iter_markers(
        self, text: str, start: int, end: int, candidate_offsets: Sequence[int], uses_signs: bool
    ) -> Iterator[FormMarker]:
        """Yield a row's markers. With `uses_signs`, a bare minus at a line's edge is not a bullet."""
        previous = FormMarker(start, start, "", "question")
        for offset in candidate_offsets[
            bisect_left(candidate_offsets, start) : bisect_left(candidate_offsets, end)
        ]:
            match = self._patterns.marker.match(text, offset, end) if offset >= previous.end else None
            if match and (marker := self._parse_marker(match, previous, uses_signs)):
                yield (previous := marker)

    def _parse_marker(
        self, match: re.Match[str], previous: FormMarker, uses_signs: bool
    ) -> FormMarker | None:
        """Convert `match` to a marker, given the row's `previous` one. Return None if it is not one."""
        matched_text = match[0]
        match match.lastgroup:
            case "box" if _is_dictation_gap(match) or _is_nested_bullet(match):
                return None
            case "box":
                return FormMarker(
                    *match.span(),
                    "negated" if matched_text[0] in CROSSES else _get_box_value(matched_text),
                    "box",
                )
            case "cross":
                return (
                    FormMarker(*match.span(), "found", "box")
                    if previous.kind == "box" or match.start() == previous.end
                    else None
                )
            case "single" if previous.kind == "box":  # "[x] Cough [ ] None"
                return FormMarker(*match.span("single_box"), _get_box_value(match["single_box"]), "box")
            case "sign" | "bare" if "+" in matched_text or matched_text == "⊕":
                return FormMarker(*match.span(), "possible" if "/" in matched_text else "found", "sign")
            case "bare" if not (uses_signs or previous.kind == "sign" or _is_minus(match)):
                return None
            case "sign" | "bare":
                return FormMarker(*match.span(), "negated", "sign")
        return FormMarker(*match.span(), self._get_selected_value(match), "answer")

    def is_answer_line(self, text: str, start: int, end: int) -> bool:
        return bool(self._patterns.answer_line.fullmatch(text, start, end))

    def parse_column_headers(self, text: str, start: int, end: int) -> list[FormMarker]:
        """Return the answers in a table's header line, or an empty list for any other line."""
        words = self._patterns.word.finditer(text, start, min(end, start + _MAX_TABLE_WIDTH))
        columns = [FormMarker(*word.span(), self._get_answer_value(word[0]), "answer") for word in words]
        if {"found", "negated"} <= {column.value for column in columns} and not _BOX.search(text, start, end):
            return [] if text[columns[0].end : columns[1].start].strip(" \t|/") else columns
        return []

    def iter_cell_boxes(self, text: str, start: int, end: int) -> Iterator[FormMarker]:
        """Yield the checkboxes of a table row. A bare X counts as checked."""
        for box in _BOX_OR_X.finditer(text, start, min(end, start + _MAX_TABLE_WIDTH)):
            yield FormMarker(*box.span(), _get_box_value(box[0]), "box")

    def _get_answer_value(self, answer: str) -> str:
        return self._answers.get(answer.lower(), "unmarked")

    def _get_selected_value(self, match: re.Match[str]) -> str:
        """Return the value of the one checked, bracketed or written option, or "unmarked"."""
        words = self._patterns.word.findall(match[0])
        if match.lastgroup in ("options", "single"):
            words = [
                word
                for word, box in zip(words, _BOX.findall(match[0]), strict=False)
                if _CHECK_MARK.search(box)
            ]
        elif match.lastgroup == "choice" and len(words) > 1:
            words = [match["given"]] if match["given"] else _BRACKETED_OPTION.findall(match[0])
        return self._get_answer_value(words[0]) if len(words) == 1 else "unmarked"


def _get_box_value(box: str) -> str:
    return "found" if _CHECK_MARK.search(box) else "unmarked"


def _is_trigger(text: str, start: int, end: int, phrase_index: int) -> bool:
    """Return whether a matched sign or answer may belong to a form rather than to prose."""
    if phrase_index < len(_TRIGGERS):
        return not _SIGN_IN_PROSE.match(text, start)
    if text[end : end + 1] == " " and text[end + 1 : end + 2].isalnum():  # "no fever", but not "N Fever"
        return text[start:end] in ("Y", "N") and (start == 0 or text[start - 1] in LINE_BREAKS)
    return not _ANSWER_IN_PROSE.match(text, start)


def _find_line_start(tokens: Tokens, token: int) -> int:
    start = int(tokens.starts[token])
    while start and tokens.text[start - 1] in " \t":
        start -= 1
    return start


def _get_preceding_character(match: re.Match[str]) -> str:
    """Return the character before `match`, skipping at most three spaces."""
    return match.string[max(match.start() - 4, 0) : match.start()].rstrip(" ")[-1:]


def _is_dictation_gap(box: re.Match[str]) -> bool:
    """Return whether `box` is a blank inside a sentence, as transcribed for an inaudible word."""
    is_blank_after_word = not box[0].strip("_") and _get_preceding_character(box).isalpha()
    return is_blank_after_word and bool(_SENTENCE_END.match(box.string, box.end(), box.endpos))


def _is_nested_bullet(box: re.Match[str]) -> bool:
    """Return whether `box` is an indented circle: a word processor's second-level bullet."""
    indent = box.string[max(box.start() - 2, 0) : box.start()]
    return (
        box[0] == "○"
        and (indent.endswith("\t") or indent == "  ")
        and _FIRST_IN_LINE.search(box.string, max(box.start() - 20, 0), box.start()) is not None
    )


def _is_minus(dash: re.Match[str]) -> bool:
    """Return whether a dash in a block without a plus is a minus: "fever: -", "-fever, -chills"."""
    suffix = dash.string[dash.end() : min(dash.end() + 2, dash.endpos)]
    if suffix[:1].isalpha():
        return _get_preceding_character(dash) in (",", ";") or bool(
            _ANOTHER_MINUS.match(dash.string, dash.end(), dash.endpos)
        )
    return _get_preceding_character(dash) == ":" and not suffix.strip(" ,;")
