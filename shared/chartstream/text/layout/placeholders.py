"""Finds the placeholders of de-identified text, `___` and `[**Name**]`, which resemble check boxes."""

import re
from collections.abc import Iterator

from chartstream.text.layout.edits import Edit

# The name of every anonymous person and place in MTSamples, so the tagger has learned to skip it.
PLACEHOLDER = "XYZ"

_PLACEHOLDER = re.compile(r"\[\*\*(?P<content>[^\[\]]{0,100}?)\*\*\]|(?<![\w])___(?!\w)(?! ?[xX✓] ?_)")
_DATE = re.compile(r"\d[\d/-]*+")
_FILLED_BLANK = re.compile(r"_ ?[xX✓✔] ?_")
_IN_PROSE = re.compile(
    r"""___ (?:
        (?<=\b(?:Dr|Mr|Ms)\.[ ]___) | (?<=\b(?:Mrs|Sra|Dra)\.[ ]___) | (?<=\b(?:Dr|Mr|Ms|Sr)[ ]___)
      | (?<=\b(?:in|on|at|to|by|of|is|en)[ ]___) | (?<=\b(?:the|per|was|and)[ ]___)
      | (?<=\b(?:from|with)[ ]___) | (?<=\b(?:since|until|dated)[ ]___) | (?<=\(___)(?=\))
      | [ -] (?:years?|yrs?|yo|y/o|y\.o|[MF]|man|woman|male|female|with|w/|is|was|has|who|p/w|presents)(?!\w)
      | [ ] \d\d:\d\d | \s++ Unit[ ]No
    )""",
    re.VERBOSE,
)


def find_placeholder_edits(text: str) -> Iterator[Edit]:
    """Replace each placeholder with `PLACEHOLDER`, or with the date that it contains.

    Three underscores are a placeholder inside a sentence. They are one anywhere in a note that has such a
    sentence and no filled blank.
    """
    if not (("_" in text and "___" in text) or ("*" in text and "[**" in text)):
        return
    is_deidentified = _IN_PROSE.search(text) is not None and not _FILLED_BLANK.search(text)
    for match in _PLACEHOLDER.finditer(text):
        if (content := match["content"]) is not None:
            yield Edit(*match.span(), content if _DATE.fullmatch(content) else PLACEHOLDER)
        elif is_deidentified or _IN_PROSE.match(text, match.start()):
            yield Edit(*match.span(), PLACEHOLDER)
