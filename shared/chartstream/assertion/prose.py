"""Applies cues to the mentions of each sentence, and propagates a lead-in's modifiers to its list."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter

import numpy as np

from chartstream.assertion.antecedents import refers_to_relative
from chartstream.assertion.cue_matcher import compute_cue_hashes
from chartstream.assertion.cues import (
    ASSIGNS_VALUE,
    EXPERIENCER,
    IS_FROM_SITE,
    IS_PERSON,
    Action,
    Cue,
    CueSet,
)
from chartstream.assertion.mentions import Mention, Modifiers, ModifierValue
from chartstream.assertion.scope import ScopeResolver
from chartstream.core.arrays import BoolArray, CodePointArray, Int32Array, Int64Array, UInt8Array, jit_compile
from chartstream.records.notes import Section
from chartstream.text.characters import SYMBOL
from chartstream.text.layout.lists import find_list_end
from chartstream.text.layout.tables import TableRow
from chartstream.text.tokenizer import Tokens

_TOKEN_RANGE_KEY = attrgetter("first", "end")
_MAX_LIST_DEPTH = 6
_MAX_LEAD_IN_LENGTH = 400
_DOT = ord(".")


class Sentences:
    """The token ranges that a scope cannot leave: sentences, split at headings, table rows and cells.

    Attributes:
        bounds: Each sentence's first token, followed by the token count.
        may_be_lead_in: Whether each sentence ends its line, without a full stop or before a bullet.
    """

    def __init__(self, tokens: Tokens, sections: Sequence[Section], rows: Sequence[TableRow]) -> None:
        self.tokens, self.cue_hashes = tokens, compute_cue_hashes(tokens)
        self._section_starts = [each.start for each in sections if each.category or each.parent is None]
        offsets = [section.start for section in sections] + [section.end for section in sections]
        for row in rows:
            offsets.append(row.start)
            if row.header is not None:
                offsets += [*(cell.start for cell in row.cells), row.end]
        self.bounds, self.may_be_lead_in = _split_sentences(
            tokens.sentences,
            tokens.starts.searchsorted(np.array(offsets, np.int32)),
            tokens.characters,
            tokens.ends,
            tokens.character_classes,
            tokens.newline_counts,
        )
        if rows:
            row_ends = tokens.starts.searchsorted([row.end for row in rows if row.header is not None])
            self.may_be_lead_in &= ~np.isin(self.bounds[1:], row_ends)

    def get_range(self, token: int) -> tuple[int, int]:
        """Return the token range of the sentence that contains `token`, or of the last sentence."""
        index = min(int(self.bounds.searchsorted(token, "right")), len(self.bounds) - 1)
        return self.bounds.item(index - 1), self.bounds.item(index)

    def find_list_end(self, first: int, end: int) -> int:
        """Return the end token of the list under the lead-in from token `first` to `end`."""
        tokens, section_starts = self.tokens, self._section_starts
        text, start, lead_in_end = tokens.text, tokens.starts.item(first), tokens.ends.item(end - 1)
        min_start = max(start - _MAX_LEAD_IN_LENGTH, 0)
        line_start = max(min_start, text.rfind("\n", min_start, start) + 1)
        section_index = bisect_right(section_starts, lead_in_end)
        limit = section_starts[section_index] if section_index < len(section_starts) else len(text)
        return bisect_left(tokens.starts, find_list_end(text, line_start, lead_in_end, limit))


def apply_cues(sentences: Sentences, cues: CueSet, mentions: Sequence[Mention]) -> None:
    """Set the `modifiers` of `mentions`, which must be sorted by first token.

    A sentence whose cues assign only default values is skipped, unless a mention `needs_default_cues`.
    """
    if not mentions:
        return
    tokens, mention_firsts = sentences.tokens, np.array([mention.first for mention in mentions])
    needs_default_cues = np.array([mention.needs_default_cues for mention in mentions])
    ranges = _find_match_ranges(sentences.bounds, sentences.may_be_lead_in, mention_firsts)
    firsts, ends, values = cues.matcher.find_matches(tokens, sentences.cue_hashes, ranges)
    table = _index_sentences(
        sentences.bounds,
        sentences.may_be_lead_in,
        mention_firsts,
        needs_default_cues,
        firsts,
        cues.flags[values],
    )
    cue_firsts, cue_ends, cue_values = firsts.tolist(), ends.tolist(), values.tolist()

    def get_cues(start: int, end: int) -> Iterator[Cue]:
        effects = map(cues.effects.__getitem__, cue_values[start:end])
        return map(Cue, cue_firsts[start:end], cue_ends[start:end], effects, strict=True)

    lead_ins: list[tuple[int, Modifiers]] = []  # (end token of the list, inherited modifiers)
    previous_first = previous_end = previous_cue_start = previous_flags = 0
    for first, end, mention_start, mention_end, cue_start, cue_end, flags, may_be_lead_in in table.tolist():
        while lead_ins and lead_ins[-1][0] <= first:
            lead_ins.pop()
        if flags & ASSIGNS_VALUE or lead_ins:
            # A cue that starts a mention ("no fever") is shorter, so it precedes it.
            events: list[Cue | Mention] = sorted(
                [*mentions[mention_start:mention_end], *get_cues(cue_start, cue_end)], key=_TOKEN_RANGE_KEY
            )
            resolver = ScopeResolver(first, end, events, lead_ins[-1][1] if lead_ins else {})
            resolver.process_events()
            if may_be_lead_in and len(lead_ins) < _MAX_LIST_DEPTH:
                modifiers = resolver.get_inherited_modifiers(end, tokens.get_word(end - 1) == ":")
                if modifiers and any(modifier.first >= first for modifier in modifiers.values()):
                    lead_ins.append((sentences.find_list_end(first, end), modifiers))
        if previous_flags & IS_PERSON and previous_end == first:
            starts = tokens.starts.item(previous_first), tokens.starts.item(first)
            if refers_to_relative(tokens.text, *starts):
                _assign_person(get_cues(previous_cue_start, cue_start), mentions[mention_start:mention_end])
        if flags & IS_FROM_SITE:
            for mention in mentions[mention_start:mention_end]:
                mention.has_site_cue = True
        previous_first, previous_end, previous_cue_start, previous_flags = first, end, cue_start, flags


def _assign_person(cues: Iterable[Cue], mentions: Sequence[Mention]) -> None:
    """Make the first person among `cues` the experiencer of the `mentions` that have none."""
    person = next(
        ModifierValue(effect.value, cue.first, cue.end)
        for cue in cues
        for effect in cue.effects
        if effect.action == Action.PERSON
    )
    for mention in mentions:
        mention.modifiers.setdefault(EXPERIENCER, person)


@jit_compile
def _split_sentences(
    sentence_bounds: Int32Array,
    extra_bounds: Int64Array,
    characters: CodePointArray,
    ends: Int32Array,
    classes: UInt8Array,
    newline_counts: UInt8Array,
) -> tuple[Int64Array, BoolArray]:
    is_bound = np.zeros(len(ends) + 1, np.bool_)
    for token in sentence_bounds:
        is_bound[token] = True
    for token in extra_bounds:
        is_bound[token] = True
    bounds = np.flatnonzero(is_bound)
    may_be_lead_in = np.zeros(len(bounds) - 1, np.bool_)
    for index in range(len(bounds) - 2):
        end = bounds[index + 1]
        is_open = characters[ends[end - 1] - 1] != _DOT or classes[end] == SYMBOL
        may_be_lead_in[index] = newline_counts[end] > 0 and is_open
    return bounds, may_be_lead_in


@jit_compile
def _find_match_ranges(
    bounds: Int64Array, may_be_lead_in: BoolArray, mention_firsts: Int64Array
) -> Int64Array:
    """Return the token ranges to match in: sentences with a mention, the ones before those, and lead-ins.

    They are split at each mention, since in "no change in vision", "change" may start the mention.
    """
    ranges = np.empty((len(bounds) + len(mention_firsts), 2), np.int64)
    range_count = mention = 0
    for sentence in range(len(bounds) - 1):
        start, end = bounds[sentence], bounds[sentence + 1]
        next_end = bounds[min(sentence + 2, len(bounds) - 1)]
        if may_be_lead_in[sentence] or (mention < len(mention_firsts) and mention_firsts[mention] < next_end):
            while mention < len(mention_firsts) and mention_firsts[mention] < end:
                ranges[range_count, 0], ranges[range_count, 1] = start, mention_firsts[mention]
                start, range_count, mention = mention_firsts[mention], range_count + 1, mention + 1
            ranges[range_count, 0], ranges[range_count, 1] = start, end
            range_count += 1
    return ranges[:range_count]


@jit_compile
def _index_sentences(
    bounds: Int64Array,
    may_be_lead_in: BoolArray,
    mention_firsts: Int64Array,
    needs_default_cues: BoolArray,
    cue_firsts: Int32Array,
    cue_flags: UInt8Array,
) -> Int64Array:
    """Return a row for each sentence that has a mention, a person, or a value that a list could inherit.

    Its columns are the token, mention and cue ranges, the union of the cues' flags, and `may_be_lead_in`.
    """
    table = np.empty((len(bounds), 8), np.int64)
    row_count = mention = cue = 0
    for sentence in range(len(bounds) - 1):
        end, mention_start, cue_start, flags, is_needed = bounds[sentence + 1], mention, cue, 0, False
        while mention < len(mention_firsts) and mention_firsts[mention] < end:
            is_needed = is_needed or needs_default_cues[mention]
            mention += 1
        while cue < len(cue_firsts) and cue_firsts[cue] < end:
            flags |= cue_flags[cue] | (ASSIGNS_VALUE if is_needed else 0)
            cue += 1
        is_lead_in = int(may_be_lead_in[sentence])
        if mention > mention_start or flags & IS_PERSON or (is_lead_in and flags & ASSIGNS_VALUE):
            row = (bounds[sentence], end, mention_start, mention, cue_start, cue, flags, is_lead_in)
            for column in range(len(row)):
                table[row_count, column] = row[column]
            row_count += 1
    return table[:row_count]
