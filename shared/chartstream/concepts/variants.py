"""The readings of a mention that are looked up, from the most literal to the least."""

import re
from collections.abc import Iterator

from chartstream.concepts.abbreviations import load_abbreviations
from chartstream.concepts.builtin_index import load_builtin_index
from chartstream.concepts.semantic_groups import DRUG, PROBLEM, PROCEDURE
from chartstream.concepts.tables import WORD_LISTS
from chartstream.concepts.words import split_words
from chartstream.text.abbreviations import strip_plural

_DEGREE, _SIDE, _COURSE = WORD_LISTS["degree"], WORD_LISTS["side"], WORD_LISTS["course"]
# Each list is removed in turn, so that "severe acute bronchitis" loses "severe" and keeps "acute".
_OPTIONAL_WORDS: dict[str | None, tuple[frozenset[str], ...]] = {
    PROBLEM: (_DEGREE, _SIDE, _COURSE, WORD_LISTS["descriptor"]),
    DRUG: (WORD_LISTS["drug form"], WORD_LISTS["salt"]),
    PROCEDURE: (WORD_LISTS["test"], _SIDE),
}
_DEFAULT_OPTIONAL_WORDS = (_DEGREE, _SIDE)

_FINAL_PARENTHETICAL = re.compile(r"(?<=\s)\([^()]*\)$")
# A number below 5 with no unit may be part of the name, as in "Tylenol 3".
_DOSE = re.compile(
    r"(?<![\w.,])(?:[\d.,]{1,9}(?:[-/][\d.]{1,6})?[ -]?(?:(?:mg|mcg|g|gm|ml|meq|units?|iu)\b|%)"
    r"|(?<=[ -])(?:[\d.]{2,6}|[5-9])(?:[-/][\d.]{1,6})?$)",
    re.IGNORECASE,
)
_SLASH_FORMS = {"d/o": "disorder", "w/d": "withdrawal", "w/o": "without", "w/": "with"}
_SLASH_FORM = re.compile(rf"\b(?:{'|'.join(_SLASH_FORMS)})", re.IGNORECASE)
_EPONYM_HEADS = ("disease", "syndrome")


def iter_variants(text: str, domain: str | None) -> Iterator[list[str]]:
    """Yield word lists: as written, with abbreviations expanded, without optional words, then respelled."""
    words = split_words(strip_plural(text))
    yield words
    shorter = _FINAL_PARENTHETICAL.sub("", text) if text.endswith(")") else text
    if "/" in shorter:
        shorter = _SLASH_FORM.sub(lambda match: f" {_SLASH_FORMS.get(match[0].lower(), '')} ", shorter)
    if domain in (DRUG, None) and not shorter.isalpha():
        shorter = _DOSE.sub("", shorter)
    if shorter != text:
        yield (words := split_words(shorter))
    if domain and (expanded := load_abbreviations(domain).expand_words(words, text)) != words:
        yield (words := expanded)
    if domain == PROBLEM and text.endswith(("'s", "’s")):
        yield from ([*words, head] for head in _EPONYM_HEADS)
    yield from _iter_reductions(words, domain)
    corrector = load_builtin_index().correctors.get(domain)
    if corrector and (corrected := list(map(corrector.correct_word, words))) != words:
        yield corrected
        yield from _iter_reductions(corrected, domain)


def _iter_reductions(words: list[str], domain: str | None) -> Iterator[list[str]]:
    for optional_words in _OPTIONAL_WORDS.get(domain, _DEFAULT_OPTIONAL_WORDS):
        if optional_words.isdisjoint(words):
            continue
        remaining = [word for word in words if word not in optional_words]
        if domain == PROBLEM and len(words) - len(remaining) > 1:
            # One of the words may belong to the name, as "chronic" does in "recurrent chronic sinusitis".
            for index, word in enumerate(words):
                if word in optional_words:
                    yield words[:index] + words[index + 1 :]
        yield (words := remaining)
