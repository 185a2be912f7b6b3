"""The phrase matcher for the `concepts` feature block."""

from collections.abc import Collection, Iterable

import numpy as np

from chartstream.concepts.terms import Term
from chartstream.core.errors import ChartstreamError
from chartstream.text.phrase_matcher import PhraseMatcher

_MIN_TERM_LENGTH = 4  # Matching ignores case, so "AS" or "ALL" would match in every note.


def build_concept_matcher(terms: Iterable[Term], classes: Collection[str] = ()) -> PhraseMatcher:
    """Build a matcher whose values are concept indexes, one per code.

    Args:
        terms: Terms shorter than `_MIN_TERM_LENGTH` are skipped.
        classes: If not empty, only terms of these classes are included.

    Raises:
        ChartstreamError: If no term has one of `classes`.
    """
    terms = list(terms)
    requested, available = {name.casefold() for name in classes}, {term.category.casefold() for term in terms}
    if missing := requested - available:
        raise ChartstreamError(
            f"no term has the class {', '.join(sorted(missing))}; "
            f"available classes: {', '.join(sorted(available))}"
        )
    selected = [
        term
        for term in terms
        if len(term.text) >= _MIN_TERM_LENGTH and term.category.casefold() in (requested or available)
    ]
    concept_indexes = np.unique([term.code or term.text for term in selected], return_inverse=True)[1]
    return PhraseMatcher.from_phrases(
        [term.text for term in selected], concept_indexes.astype(np.int32), "stem_hashes"
    )
