"""A random, stratified sample, whose annotations measure accuracy without selection bias."""

from collections.abc import Sequence
from itertools import accumulate
from random import Random

from chartstream.sampling.selector import Budget


def draw_audit_sample(
    strata: Sequence[tuple[str | int, ...]], word_counts: Sequence[int], budget: Budget, seed: int
) -> list[int]:
    """Return the indexes of a systematic sample, in random order and within `budget`.

    Every note has the same probability of selection, so the sample needs no weights, and each stratum gets
    its proportional share to within one note.

    Args:
        strata: Each note's keys, from the coarsest to the finest.
        word_counts: Each note's cost under a budget of words.
    """
    if not strata:
        return []
    random = Random(seed)
    ordered = sorted(random.sample(range(len(strata)), len(strata)), key=strata.__getitem__)
    costs = [1] * len(strata) if budget.unit == "notes" else word_counts
    size = min(max(budget.amount * len(strata) // max(sum(costs), 1), 1), len(strata))
    offset = random.randrange(len(strata))
    selected = [ordered[(offset + index * len(strata)) // size] for index in range(size)]
    random.shuffle(selected)
    # Truncate, since skipping the notes that do not fit would favour short ones.
    totals = accumulate(costs[row] for row in selected)
    return [row for row, total in zip(selected, totals, strict=True) if total <= budget.amount]
