"""Annotation priority and its explanation, shared by `sample` and the monitor's queue."""

import math
from collections.abc import Sequence

_SATURATION_ENTITY_COUNT = 8
_SATURATION_ENTITY_DENSITY = 0.04
_MIN_ERROR_RATE = 0.01  # Ranks notes by size even if their estimate is 1.


def compute_priority(
    traffic_fraction: float,
    estimated_f1: float,
    entity_count: float,
    word_count: int,
    selected_count: int = 0,
) -> float:
    """Compute a priority that rises with the note's expected errors and with its cluster's traffic.

    Args:
        traffic_fraction: The cluster's fraction of all notes. Its square root is used, so that one large feed
            cannot take the whole budget.
        estimated_f1: The note's `coverage.estimated_f1`.
        entity_count: The number of entities that the tagger found in the note.
        word_count: The note's length, which is the cost of annotating it.
        selected_count: The number of notes already selected from the cluster.
    """
    return (
        math.sqrt(traffic_fraction)
        / (1 + selected_count)
        * compute_annotation_value(estimated_f1, entity_count, word_count)
    )


def compute_annotation_value(estimated_f1: float, entity_count: float, word_count: int) -> float:
    """Return the expected errors, discounted for a note with a low entity count or a low entity density."""
    density = entity_count / max(word_count, 1)
    richness = min(entity_count / _SATURATION_ENTITY_COUNT, 1) * min(density / _SATURATION_ENTITY_DENSITY, 1)
    return compute_expected_errors(estimated_f1, entity_count) * richness


def compute_expected_errors(estimated_f1: float, entity_count: float) -> float:
    """Return the expected number of missed and spurious entities.

    That is (1 - F1) times the predicted and true entities together, which are taken to be equally many.
    """
    return max(1 - estimated_f1, _MIN_ERROR_RATE) * 2 * entity_count


def format_reason(
    cluster_id: int,
    terms: Sequence[str],
    traffic_fraction: float,
    estimated_f1: float,
    selected_count: int = 0,
) -> str:
    """Explain why a note was selected. `terms` must be safe to display."""
    name = f"cluster {cluster_id} ({', '.join(terms[:3])})" if terms else f"cluster {cluster_id}"
    return (
        f"Estimated F1 {estimated_f1:.2f}; pick {selected_count + 1} from {name}, "
        f"which is {traffic_fraction:.1%} of traffic"
    )
