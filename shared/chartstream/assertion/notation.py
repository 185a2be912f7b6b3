"""Regular expressions for form notation: checkboxes, signs and answers."""

import re
from typing import NamedTuple

from chartstream.text.patterns import GAP, LETTER, LINE_BREAKS

CHECK_MARKS, CROSSES, EMPTY_BOXES = "☒☑✓✔✅√■▣◉●⊠🗹🗷", "✗✘❌✕", "☐□▢◻⬜❏❑○◯"
MINUS = r"[-−–]"
CHECK_MARK = rf"[xX*•{CHECK_MARKS}{CROSSES}]"

BOX = rf"""(?:
    [\[({{<] [ ]{{0,2}} {CHECK_MARK} [ ]{{0,2}} [\])}}>]              # [x]
  | [\[({{] [\s_]{{0,4}} [\])}}] | <[ ]>                        # [ ]
  | (?<!\w) (?: _{{1,20}} [ ]? {CHECK_MARK} [ ]? | {CHECK_MARK} ) _{{1,20}} # _x_
  | _{{2,}}+ | (?<!\S) _ (?!\S)                                 # __
  | [{CHECK_MARKS}{CROSSES}{EMPTY_BOXES}] \ufe0f?
)"""

_SIGN = rf"""
    [(\[] [ ]? (?: \+{{1,3}} | {MINUS} | \+/- ) [ ]? [)\]]      # (+)
  | (?<![\w+]) (?: \+ | {MINUS} ) ve \b (?![ ]for)              # -ve
  | [⊕⊖]
"""

# A bare plus can also be a conjunction or a grade; a bare minus a bullet, a dash or a hyphen.
_BARE_SIGN = rf"""
    (?<![^\s,;:(/]) (?: \+ | {MINUS} ) (?={LETTER}) (?!ve\b)                                 # -fever
  | (?: (?<=[,;:.\s][ ]) | (?<![^,;\t{LINE_BREAKS}]) ) (?: \+ | {MINUS} ) (?=[ ]{LETTER})    # , - fever
  | (?<![\d+-]) (?: \+{{1,3}} | {MINUS} ) (?= {GAP}* (?: [,;] | \.(?!\d) | $ ) | {GAP}{{2}} )  # fever -,
"""

# A complete answer is followed by punctuation, the line end, a column gap or the next prompt.
_ANSWER_END = rf"""(?=
    {GAP}*+ (?: [,;.|()\[\]!{LINE_BREAKS}] | [-−–—][ ] | $ )
  | {GAP}{{2}} | \t
  | [ ] {LETTER} [\w ]{{1,30}} [:?=]
)"""
_PROMPT_END = rf"(?: (?<![^:?=|\t_(\[{LINE_BREAKS}]) | (?<=[-−–—:?=|.>\s][ ]) | (?<=\.\.) )"
_SPEAKER_LABEL = r"(?: (?: a | r | ans | answer | response | patient | pt | respuesta | paciente ) \s* [:.] )"


class FormPatterns(NamedTuple):
    """Patterns for an answer word, any marker, and a line that only answers the previous line."""

    word: re.Pattern[str]
    marker: re.Pattern[str]
    answer_line: re.Pattern[str]


def compile_form_patterns(answers: list[str]) -> FormPatterns:
    words = "|".join(map(re.escape, sorted(answers, key=len, reverse=True)))
    word = rf"(?<![^\W_]) (?:{words}) (?![^\W_])"
    option = rf"(?: [(\[*]? {word} [)\]*]? )"
    separator = r"[\s,/|]{0,40}+"
    marker = rf"""
        (?P<options>
            (?: {BOX} [ ]{{0,3}} {word} {separator} ){{1,3}} {BOX} [ ]{{0,3}} {word}        # [ ] Yes [x] No
          | (?: {word} :? [ ]{{0,3}} {BOX} {separator} ){{1,3}} {word} :? [ ]{{0,3}} {BOX}  # Yes [ ] No [x]
        )
      | (?P<single> (?P<single_box> {BOX} ) [ ]? {word} (?=\s*$) )                           # [x] No
      | (?P<choice>                                                                       # (Y/N): N
            {option} (?: (?: (?: [ ]?/[ ]? | [ ]or?[ ] ) {option} ){{1,2}} | {GAP}{{1,8}}+ {option} (?=\s*$) )
            (?: [-−–\s:?=_]{{1,40}}+ (?P<given>{word}) | [\s:?]{{0,4}} _++ )?
        )
      | (?P<answer> {_PROMPT_END} (?: _*+ {word} _++ | {word} {_ANSWER_END} ) )           # Fever: No
      | (?P<last> (?<=\w[ ]) (?: yes | no | s[ií] | (?-i:[YN]) ) (?={GAP}*+(?:[,;]|$)) )  # Fever No
      | (?P<first> (?<![^{LINE_BREAKS}]) (?-i:[YN]) (?={GAP}+{LETTER}) )                  # N Fever
      | (?P<cross> (?<!\S) (?-i:X) (?=[ ]+{LETTER}) )                                     # X Fever
      | (?P<box> {BOX} (?!{word}_) )
      | (?P<sign> {_SIGN} )
      | (?P<bare> {_BARE_SIGN} )
    """
    answer_line = rf"""
        [-−–\s>*]*+ {_SPEAKER_LABEL}? \s*+ (?: {BOX} \s*+ )? {word}
        (?: (?: [\s/] | {BOX} | {word} )*+ | [,.!] .* | [ ] [-−–(] .* )
    """
    return FormPatterns(
        *(re.compile(pattern, re.IGNORECASE | re.VERBOSE) for pattern in (word, marker, answer_line))
    )
