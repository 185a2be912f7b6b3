"""Detect F1 regressions of a candidate bundle against the running one."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from chartstream.evaluation.breakdown import evaluate
from chartstream.evaluation.metrics import Score
from chartstream.records.notes import Note
from chartstream.records.results import Result

MIN_GROUP_ENTITY_COUNT = 20


class Comparison(NamedTuple):
    """Exact-span F1 on one group of the gold notes."""

    group: str
    entities: int
    running: float
    candidate: float
    regressed: bool


def compare_results(
    gold: Sequence[Note], old: Sequence[Result], new: Sequence[Result], tolerance: float
) -> list[Comparison]:
    """Compare exact-span F1 overall, by source, and by the running bundle's clusters.

    Args:
        gold: Annotated notes.
        old: The running bundle's results for `gold`.
        new: The candidate bundle's results for `gold`.
        tolerance: The allowed decrease in overall F1. A group is also allowed the maximum standard error of
            a proportion of its size; otherwise sampling noise would reject most better bundles. A group with
            fewer than `MIN_GROUP_ENTITY_COUNT` entities never regresses.
    """
    clusters = [result.cluster.id if result.cluster else -1 for result in old]
    before, after = evaluate(gold, old, clusters), evaluate(gold, new, clusters)

    def iter_group_scores() -> Iterator[tuple[str, Score, Score]]:
        yield from (
            (f"source {name}", before.by_source[name], each) for name, each in after.by_source.items()
        )
        yield from (
            (f"cluster {name}", before.by_cluster[name], each) for name, each in after.by_cluster.items()
        )

    return [
        _compare_scores("all", before, after, tolerance),
        *(
            _compare_scores(name, old_score, new_score, tolerance + _compute_noise_margin(old_score.gold))
            for name, old_score, new_score in iter_group_scores()
        ),
    ]


def _compute_noise_margin(entity_count: int) -> float:
    return 0.5 / math.sqrt(entity_count) if entity_count >= MIN_GROUP_ENTITY_COUNT else math.inf


def _compare_scores(group: str, before: Score, after: Score, max_decrease: float) -> Comparison:
    decrease = before.exact.f1 - after.exact.f1
    return Comparison(group, before.gold, before.exact.f1, after.exact.f1, regressed=decrease > max_decrease)
