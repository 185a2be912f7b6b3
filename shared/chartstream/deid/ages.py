"""Ages over 89, in digits or words."""

import re

from chartstream.deid.analysis import TITLE_CASE, AnalyzedText
from chartstream.deid.dates import get_groups_after
from chartstream.deid.lexicon import CLINICAL, FREQUENCY, get_level
from chartstream.deid.word_groups import Group

_DIGITS = r"(?:9\d|1[01]\d)(?:\.\d)?(?![.,/]?\d)"
_WORDS = (
    r"(?:ninet(?:y|ieth)|(?:one[- ])?hundred(?:th| and)?|noventa(?: y)?|cien(?:to)?)"
    r"(?:[- ](?:one|two|three|four|five|six|seven|eight|nine|first|second|third|[a-z]{3,5}th"
    r"|uno?|dos|tres|cuatro|cinco|seis|siete|ocho|nueve))?\b"
)
_NUMBER = re.compile(f"{_DIGITS}|{_WORDS}")
_BIRTHDAY = re.compile(r"(?:st|nd|rd|th)?(?= (?:birthday|b-?day))")
_BARE_ORDINAL = re.compile(r"(?:st|nd|rd|th)\b(?! ?(?:%|percentile|centile))")
_YEARS = re.compile(r"\+?[- ]{0,2}(?:years?|yrs?|y[./ ]?o|y\b|anos)")
_SEX = re.compile(r" ?[/,]? ?(?:[wab]?[mf]|male|female|man|woman)\b")
_PREFIX = re.compile(
    r"(?:\bage[ds]?(?:/(?:sex|gender))?(?: of| at \w{1,12})?|edad|turn(?:ed|s|ing)?"
    r"|\b(?:s?he|who|i|patient|pt) (?:is|was|am|will be)|s?he's|i'm"
    r"|(?:died|deceased|dec'?d|passed|dead|alive|living)(?: [a-z ]{1,30})?(?: at| @|,)"
    r"|\bd\.|(?:lived|made it) (?:to(?: be)?|until)|\b(?:[mf]|male|female) ?/)"
    r"(?: now| almost| nearly| only| about)?[:=\s]{0,4}$"
)
_TEMPERATURE_PREFIX = re.compile(r"(?:\bt|temp\w{0,7}|tmax|tm|fever\w?|febrile)\b[^\n\d]{0,12}$")
_DECADE = re.compile(r"(?<=his |her |ate |mid |mid-|rly |eir )(?:90'?s|nineties)|nonagenarian|centenarian")
_GRANDPARENTS = frozenset({"mgm", "mgf", "pgm", "pgf"})
_MAX_PREFIX_LENGTH = 50


def match_age(text: AnalyzedText, index: int, start: int) -> int | None:
    """Return the end offset of an age over 89 that starts at token `index`, at offset `start`, or None."""
    folded = text.folded_text
    if match := _DECADE.match(folded, start):
        return match.end()
    if not (match := _NUMBER.match(folded, start)):
        return None
    end, before = match.end(), folded[max(start - _MAX_PREFIX_LENGTH, 0) : start]
    if birthday := _BIRTHDAY.match(folded, end):
        return birthday.end()
    if before.endswith(("his ", "her ", "my ")) and (ordinal := _BARE_ORDINAL.match(folded, end)):
        return ordinal.end()
    if _YEARS.match(folded, end):
        return end
    if get_groups_after(text, end) & Group.UNIT:
        return None
    has_sex = _SEX.match(folded, end) and "." not in match[0] and not _TEMPERATURE_PREFIX.search(before)
    return end if has_sex or _PREFIX.search(before) or _describes_person(text, index) else None


def _describes_person(text: AnalyzedText, index: int) -> bool:
    """Return whether the number follows a person, as in "Mabel, 94," and "her sister is 91"."""
    if text.get_folded_word(index - 1) in _GRANDPARENTS or (
        index and text.groups[index - 1] & Group.RELATIVE
    ):
        return True
    if index < 2 or text.get_folded_word(index - 1) not in ("(", ",", "is", "was", "now"):
        return False
    word_class = int(text.word_classes[index - 2])
    is_name = text.cases[index - 2] == TITLE_CASE and get_level(word_class, FREQUENCY) < 2
    is_name = is_name and get_level(word_class, CLINICAL) < 3
    return bool(is_name or text.groups[index - 2] & Group.RELATIVE or text.get_folded_word(index - 2) == "pt")
