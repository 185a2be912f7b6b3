"""Heading detection: candidates, their formatting and their section types."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from chartstream.core.errors import ChartstreamError
from chartstream.text.layout.tables import TableRow
from chartstream.text.patterns import GAP, LETTER, LINE_BREAKS
from chartstream.text.rule_files import RuleGroup
from chartstream.text.tokenizer import Tokens

_LINE_END = rf"{GAP}*+(?:[{LINE_BREAKS}]|$)"
_LINE_START = re.compile(
    rf"""
    (?P<hashes> \#{{1,6}} [ ] )?
    (?P<bullet> [-*•·] [ ] | (?: \d{{1,2}} | [IVX]{{1,4}} ) [.)] {GAP} )?
    (?P<decoration> [*_=\[<-]{{1,9}}+ )? {GAP}*+
    (?P<label> [^\W_] [^:{LINE_BREAKS}]{{0,110}}+ )
    (?P<colon> : [*_]*+ )?
    (?P<line_end> {_LINE_END} )?
    """,
    re.VERBOSE,
)
_DELIMITED_LABEL = re.compile(rf"({LETTER}++(?:[ /&]{{1,3}}{LETTER}++){{0,4}})(?: ?[-–—=]+\s|\t|\. | {{2}})")
_UPPERCASE_LABEL = re.compile(r"([A-ZÁÉÍÓÚÑ]{2,}\b(?:[ /&][A-ZÁÉÍÓÚÑ]+\b)*)[ -](?=\w)")
_REVERSED_WORDS = re.compile(rf" ?{LETTER}++(?:[ /&]{{1,3}}{LETTER}++){{0,5}}")
_AT_LINE_END = re.compile(_LINE_END)
_FIELD_VALUE = re.compile(rf"{GAP}*+(?:[\[(☐☒☑_]|\S+{_LINE_END})")
_SENTENCE_IN_LABEL = re.compile(r"[a-z]{3}[.?!;] |\d$")
_WORDS = re.compile(r"[^\W\d_]+|[/&(,]")
_LETTERS = re.compile(rf"{LETTER}+")
_PLAIN_PREFIX = re.compile(r"[A-Za-zÁÉÍÓÚÜÑáéíóúüñ /&,.'-]+")
_SEPARATORS = frozenset({"/", "&", "(", ",", "and", "y", "e"})
_ANSWER = re.compile(r"[\s:*_–—-]{0,12}+(?P<words>[^\n.;:]{1,40}+)(?:[.;]|$)", re.MULTILINE)
# These sections change their entities' attributes, so they must not run on after an empty answer.
_ANSWERABLE_CATEGORIES = frozenset(
    {"family_history", "allergies", "past_medical_history", "past_surgical_history", "social_history"}
    | {
        "medications",
        "stopped_medications",
        "held_medications",
        "resolved_problems",
        "immunizations",
        "orders",
    }
)
_TABLE_TITLE_CATEGORIES = ("medications", "allergies", "immunizations")
_LOINC = re.compile(r"\d{1,7}-\d")
_MAX_HEADING_WORDS, _MAX_INLINE_LENGTH = 12, 50


class SectionType(NamedTuple):
    """A known heading's category and LOINC code. `is_subheading` is set if it may be one, like HEENT."""

    category: str | None = None
    loinc: str | None = None
    is_subheading: bool = False


class Heading(Struct, frozen=True, kw_only=True):
    """A heading and its formatting. `depth` is the Markdown level; `indent` adds 2 for a bullet.

    `empty_end` is the offset after an answer such as "none", if that is all the section contains.
    """

    start: int
    text: str
    section_type: SectionType | None
    is_uppercase: bool
    is_standalone: bool
    follows_blank_line: bool
    indent: int
    depth: int
    empty_end: int | None = None


class HeadingMatcher:
    """Matches one language's headings. If a phrase is in several groups, the last takes precedence."""

    def __init__(self, groups: Sequence[RuleGroup]) -> None:
        self._type_by_phrase: dict[tuple[str, ...], SectionType] = {}
        self._modifiers: set[str] = set()
        self._empty_answers: set[tuple[str, ...]] = set()
        self.category_by_loinc: dict[str, str] = {}
        for group in groups:
            self._add_group(group)
        self.get_section_type = lru_cache(maxsize=4096)(self._lookup_type)
        self.get_known_prefix = lru_cache(maxsize=4096)(self._find_known_prefix)

    def _add_group(self, group: RuleGroup) -> None:
        name, *codes = group.name
        if not all(map(_LOINC.fullmatch, codes)):
            raise ChartstreamError(
                f"{group.location}: expected [category] or [category LOINC], such as [plan 18776-5]"
            )
        loinc = (
            codes[0]
            if codes
            else next((code for code, category in self.category_by_loinc.items() if category == name), None)
        )
        self.category_by_loinc |= dict.fromkeys(codes, name)
        for words in map(_normalize_words, group.phrases):
            if name == "modifier":
                self._modifiers.update(words)
            elif name == "empty":
                self._empty_answers.add(words)
            elif name == "subheading":
                self._type_by_phrase[words] = self._type_by_phrase.get(words, SectionType())._replace(
                    is_subheading=True
                )
            elif name == "ignore":
                self._type_by_phrase.pop(words, None)
            else:
                self._type_by_phrase[words] = SectionType(name, loinc)

    def _lookup_type(self, label: str) -> SectionType | None:
        """Look up `label`, then its part before a separator; each with and then without modifiers."""
        words = _normalize_words(label)
        first_part = next((words[:index] for index, word in enumerate(words) if word in _SEPARATORS), words)
        for phrase in (words, first_part):
            unmodified = self._strip_modifiers(phrase)
            if section_type := self._type_by_phrase.get(phrase) or (
                len("".join(unmodified)) > 1 and self._type_by_phrase.get(unmodified)
            ):
                return section_type if phrase is words or len("".join(unmodified)) > 2 else None
        return None

    def _find_known_prefix(self, label: str) -> str:
        """Return the longest prefix of `label` that has only the words of a known heading."""
        plain_prefix = _PLAIN_PREFIX.match(label, 0, 2 * _MAX_INLINE_LENGTH)
        ends = [word.end() for word in _LETTERS.finditer(plain_prefix[0])] if plain_prefix else []
        for end in reversed(ends) if self.get_section_type(label) else ():
            words = _normalize_words(label[:end])
            if words in self._type_by_phrase or self._strip_modifiers(words) in self._type_by_phrase:
                return label[:end]
        return ""

    def _strip_modifiers(self, words: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(word for word in words if word not in self._modifiers)

    def find_headings(self, tokens: Tokens, rows: Sequence[TableRow]) -> list[Heading]:
        """Return the headings in text order, given the note's table `rows`."""
        text = tokens.text
        lines = np.flatnonzero(tokens.newline_counts)
        sentences = set(tokens.starts[tokens.sentences[:-1]].tolist())
        starts = tokens.starts[lines].tolist()
        headings = []
        for start, end, newline_count in zip(
            starts, [*starts[1:], len(text)], tokens.newline_counts[lines].tolist(), strict=False
        ):
            line_match = _LINE_START.match(text, start)
            if line_match and (
                heading := self._match_line_heading(line_match, newline_count > 1, start in sentences)
            ):
                headings.append(heading)
                start = heading.start + len(heading.text) + 2
            if text.find(":", start, end) >= 0:
                headings.extend(self._iter_inline_headings(text, start, end))
        letters = {
            heading.text.upper() for heading in headings if len(heading.text) == 1 and heading.section_type
        }
        is_soap = (len(letters) > 1 and letters != {"A", "P"}) or any(h.text == "A/P" for h in headings)
        return [
            self._mark_empty(heading, text)
            for heading in _drop_table_cells(headings, rows, text)
            if len(heading.text) > 1 or (is_soap and heading.section_type)
        ]

    def _mark_empty(self, heading: Heading, text: str) -> Heading:
        category = heading.section_type and heading.section_type.category
        answer = category in _ANSWERABLE_CATEGORIES and _ANSWER.match(text, heading.start + len(heading.text))
        if not (answer and _normalize_words(answer["words"].replace(",", " ")) in self._empty_answers):
            return heading
        # "NKDA. Latex causes a rash" still lists allergens.
        is_continued = category == "allergies" and not _AT_LINE_END.match(text, answer.end())
        return heading if is_continued else replace(heading, empty_end=answer.end())

    def _match_line_heading(
        self, line_match: re.Match[str], follows_blank_line: bool, starts_sentence: bool
    ) -> Heading | None:
        hashes, bullet, decoration, label, colon, line_end = line_match.groups()
        if not (colon or starts_sentence):
            return None
        text, is_standalone = line_match.string, line_end is not None
        label = label.rstrip(" \t\xa0*_=]>#-.") if colon or is_standalone else ""
        section_type = (
            self.get_section_type(label)
            if 0 < len(label) < 2 * _MAX_INLINE_LENGTH and (colon or len(label) < _MAX_INLINE_LENGTH)
            else None
        )
        if section_type and not colon and not (hashes or decoration):
            is_list_item = not label.isupper() and (
                bullet or (section_type.is_subheading and not follows_blank_line)
            )
            if (
                is_list_item
                or len(label) == 1
                or (text[line_match.start("label") + len(label) :][:1] == "." and not follows_blank_line)
            ):
                return None
        if section_type is None:
            if run_in := self._match_run_in_heading(line_match["label"]):
                label, section_type, is_standalone = run_in, self.get_section_type(run_in), False
            elif not (
                label and starts_sentence and _is_plausible_heading(line_match, label, follows_blank_line)
            ):
                return None
        start = indent = line_match.start()
        while indent and text[indent - 1] in " \t":
            indent -= 1
        is_item = bullet is not None and not (section_type and section_type.category and bullet[0].isalnum())
        depth = len(hashes) - 1 if hashes else 0
        return Heading(
            start=line_match.start("label"),
            text=label,
            section_type=section_type,
            is_uppercase=label.isupper(),
            is_standalone=is_standalone,
            follows_blank_line=follows_blank_line,
            indent=start - indent + 2 * is_item,
            depth=depth,
        )

    def _match_run_in_heading(self, line: str) -> str | None:
        """Match a known heading followed by its content without a colon: "Plan - rest", "PMH asthma"."""
        match = _DELIMITED_LABEL.match(line)
        if not (match and self.get_section_type(match[1])):
            match = None if line.isupper() else _UPPERCASE_LABEL.match(line)
        section_type = self.get_section_type(match[1]) if match else None
        return match[1] if match and section_type and section_type.category else None

    def _iter_inline_headings(self, text: str, start: int, end: int) -> Iterator[Heading]:
        """Yield known headings that end in a colon and are capitalized or follow a terminator."""
        while (colon := text.find(":", start, end)) >= 0:
            reversed_text = text[max(start, colon - _MAX_INLINE_LENGTH) : colon][::-1]
            words = _REVERSED_WORDS.match(reversed_text)
            first, start = colon - (words.end() if words else 0), colon + 1
            follows_terminator = text[max(first - 3, 0) : first].rstrip()[-1:] in ".;|!?"
            while label := text[first:colon].rstrip():
                if (follows_terminator or (label[0].isupper() and len(label) > 1)) and (
                    section_type := self.get_section_type(label)
                ):
                    is_standalone = bool(_AT_LINE_END.match(text, start))
                    yield Heading(
                        start=first,
                        text=label,
                        section_type=section_type,
                        is_uppercase=label.isupper(),
                        is_standalone=is_standalone,
                        follows_blank_line=False,
                        indent=0,
                        depth=0,
                    )
                    break
                first, follows_terminator = first + len(label.partition(" ")[0]) + 1, False


def _drop_table_cells(headings: list[Heading], rows: Sequence[TableRow], text: str) -> Iterator[Heading]:
    """Yield the headings outside tables. A table without a heading may be named by its first column."""
    rows = [row for row in rows if row.header is not None]
    row_starts, previous_end = [row.start for row in rows], None
    for heading in headings:
        row = rows[index] if (index := bisect_right(row_starts, heading.start) - 1) >= 0 else None
        if row is None or heading.start >= row.end:
            previous_end = heading.start + len(heading.text)
            yield heading
        elif row.is_header and (previous_end is None or _LETTERS.search(text, previous_end, row.start)):
            if heading.section_type and heading.section_type.category in _TABLE_TITLE_CATEGORIES:
                yield heading
            previous_end = None


def _normalize_words(label: str) -> tuple[str, ...]:
    ascii_text = unicodedata.normalize("NFKD", label.lower()).encode("ascii", "ignore").decode()
    return tuple(word.removesuffix("s") if len(word) > 3 else word for word in _WORDS.findall(ascii_text))


def _is_plausible_heading(line_match: re.Match[str], label: str, follows_blank_line: bool) -> bool:
    """Return whether an unknown `label` is a heading rather than a sentence, list item or prompt."""
    words = label.split()
    if (
        len(words) > _MAX_HEADING_WORDS
        or (line_match["bullet"] and not (follows_blank_line and label.isupper()))
        or not label[0].isalpha()
    ):
        return bool(line_match["hashes"])
    if line_match["hashes"] or (line_match["decoration"] and len(line_match["decoration"]) > 1):
        return True
    if not line_match["colon"]:
        is_sentence = line_match["label"].rstrip().endswith(".") or words[0] in ("NO", "SIN")
        return follows_blank_line and label.isupper() and len(label) > 4 and not is_sentence
    if label.isupper():
        return True
    if not label[0].isupper() or _SENTENCE_IN_LABEL.search(label):
        return False
    is_title = len(words) <= 3 or all(word[0].isupper() for word in words if len(word) > 4)
    return is_title and (
        line_match["line_end"] is not None or not _FIELD_VALUE.match(line_match.string, line_match.end())
    )
