"""ICD's conventions for titles and inclusion terms: which parts a mention may leave out."""

import re
from collections.abc import Iterator
from itertools import combinations

_MAX_COMBINED_MODIFIERS = 4

_NONESSENTIAL_MODIFIER = re.compile(r"\(([^()]*)\)")
_SYNONYM = re.compile(r"\[[^\[\]]*\]")
_DEFAULT_MARKER = re.compile(r"\bNOS\b|\b[Uu]nspecified\b")
# Clauses that say what is absent or not documented. The bare name defaults to such a code.
_DEFAULT_CLAUSE = re.compile(
    r",? (?:not elsewhere classified|NEC|uncomplicated|not intractable|not specified as [^,]{1,40}"
    r"|site not specified|single episode)\b"
    r"|, unspecified (?:site|side|type|organism|eye|ear|severity|laterality|cause|etiology)\b"
    r"|, (?:site|type|organism|cause|part) unspecified\b"
    r"|(?<=\b[Uu]nspecified) (?:part|site) of\b"
    r"|,? without (?:(?! with )[^,]){1,80}(?=,|$)"
)


def is_default_term(term: str) -> bool:
    """Whether `term` is marked as the code to use when nothing more is documented."""
    return _DEFAULT_MARKER.search(term) is not None


def iter_modifier_variants(term: str) -> Iterator[str]:
    """Yield `term` with each combination of its nonessential modifiers, which are in parentheses."""
    parts = _NONESSENTIAL_MODIFIER.split(_SYNONYM.sub("", term))
    modifier_indexes = range(1, len(parts), 2)
    max_count = len(modifier_indexes) if len(modifier_indexes) <= _MAX_COMBINED_MODIFIERS else 1
    for count in range(max_count + 1):
        for included in combinations(modifier_indexes, count):
            yield "".join(
                f" {part} " if index in included else "" if index % 2 else part
                for index, part in enumerate(parts)
            )


def strip_default_clauses(term: str) -> str:
    """Remove clauses such as "without complications" and "unspecified site"."""
    return _DEFAULT_CLAUSE.sub("", term)
