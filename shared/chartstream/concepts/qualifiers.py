"""The words outside a diagnosis or symptom that can make its code more specific."""

import re
from itertools import takewhile

from chartstream.concepts.tables import WORD_LISTS
from chartstream.records.results import Entity

# Phrases for course, severity, type and side, the most closely attached first; then body sites.
# A plain tuple, as one is built and hashed per entity.
type Qualifiers = tuple[tuple[str, ...], tuple[str, ...]]

_PRECEDING_WORDS = WORD_LISTS["preceding"] | WORD_LISTS["degree"] | WORD_LISTS["side"] | WORD_LISTS["course"]
_MAX_PRECEDING_WORDS, _MAX_PRECEDING_CHARACTERS = 4, 64
_MAX_MODIFIER_CHARACTERS, _MAX_SITES, _MAX_PHRASES = 80, 4, 8
_FOLLOWING = re.compile(
    r",? \(?((?:type|stage|tipo|estadio)[ -]?(?:\d[ab]?|[iv]{1,3}[ab]?)|exacerbation|flare)\b", re.IGNORECASE
)


NO_QUALIFIERS: Qualifiers = ((), ())


def find_qualifiers(entity: Entity, text: str) -> Qualifiers:
    """Collect the qualifiers of `entity` from its neighbors in `text`, its acuity and its modifiers."""
    start = entity.start
    before = (
        text[start - _MAX_PRECEDING_CHARACTERS : start] if start > _MAX_PRECEDING_CHARACTERS else text[:start]
    )
    neighbors = before.rsplit(None, 1)
    is_preceded = bool(neighbors) and neighbors[-1].lower() in _PRECEDING_WORDS
    following = _FOLLOWING.match(text, entity.end)
    if not (is_preceded or following or entity.acuity or entity.modifiers):
        return NO_QUALIFIERS
    phrases = [following[1]] if following else []
    if is_preceded:
        words = before.rpartition("\n")[2].lower().split()
        phrases += takewhile(_PRECEDING_WORDS.__contains__, words[: -_MAX_PRECEDING_WORDS - 1 : -1])
    if entity.acuity:
        phrases.append(entity.acuity)
    body_sites = []
    for modifier in entity.modifiers or ():
        if len(modifier.text) <= _MAX_MODIFIER_CHARACTERS:
            if modifier.type == "body_site":
                body_sites.append(modifier.text.lower())
            elif modifier.type in ("laterality", "severity"):
                phrases.append(modifier.text.lower())
    if len(phrases) > 1:
        phrases = list(dict.fromkeys(phrases))[:_MAX_PHRASES]
    return tuple(phrases), tuple(body_sites[:_MAX_SITES])
