"""Names of organizations that consist of ordinary words, such as "Community General Hospital"."""

import numpy as np

from chartstream.core.arrays import BoolArray
from chartstream.deid.allow_list import get_levels
from chartstream.deid.analysis import TITLE_CASE, UPPER_CASE, AnalyzedText
from chartstream.deid.identifiers import IdentifierType
from chartstream.deid.labels import TokenLabels
from chartstream.deid.lexicon import CLINICAL, FREQUENCY
from chartstream.deid.word_groups import Group

_GENERIC_GROUPS = Group.DEPARTMENT | Group.FUNCTION | Group.ROLE | Group.RELATIVE | Group.ID | Group.TITLE
_MAX_RUN_TOKENS = 8


def label_organizations(text: AnalyzedText, labels: TokenLabels, is_eligible: BoolArray) -> None:
    """Label each run of capitalized words around a word such as "Clinic", unless it names a department."""
    is_capitalized = (text.cases == TITLE_CASE) | (text.cases == UPPER_CASE)
    is_head = is_eligible & is_capitalized & (text.groups & Group.ORGANIZATION != 0) & (labels.types == 0)
    if not is_head.any():
        return
    is_distinctive = (text.groups & _GENERIC_GROUPS == 0) & (
        (get_levels(text.word_classes, CLINICAL) < 3) | (get_levels(text.word_classes, FREQUENCY) == 3)
    )
    for head in np.flatnonzero(is_head).tolist():
        first, last = _find_run_edge(text, head, -1), _find_run_edge(text, head, 1) + 1
        if any(is_distinctive[index] and is_capitalized[index] for index in range(first, head)):
            labels.add_range(first, last, IdentifierType.ORGANIZATION)


def _find_run_edge(text: AnalyzedText, head: int, step: int) -> int:
    """Return the last token index, in the direction of `step`, of the words in the same case as `head`."""
    tokens, edge = text.tokens, head
    for index in range(head + step, head + step * _MAX_RUN_TOKENS, step):
        left = min(index, index - step)
        if not 0 <= index < len(tokens) or tokens.newline_counts[left + 1]:
            break
        if tokens.starts[left + 1] - tokens.ends[left] > 1:
            break
        if text.cases[index] == text.cases[head] and not text.groups[index] & (Group.FUNCTION | Group.ROLE):
            edge = index
        elif text.get_folded_word(index) not in ("'", "s", "&", "-"):
            break
    return edge
