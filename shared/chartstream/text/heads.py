"""The classes of the tagger's auxiliary heads, which score every token beside the CRF.

A class's position is its column in `Document.head_scores`. Bundles store the heads' weights in this order.
"""

from collections.abc import Iterable

MODIFIER_SPAN_TYPES = (
    "dose",
    "form",
    "route",
    "duration",
    "frequency",
    "value",
    "body_site",
    "laterality",
    "severity",
    "size",
    "date",
)

HEAD_CLASSES: dict[str, tuple[str, ...]] = {
    # The first four are meaningful only on the tokens of an entity.
    "negation": ("found", "negated", "possible", "hypothetical", "unmarked"),
    "experiencer": ("patient", "relative", "other"),
    "temporality": ("recent", "historic"),
    "status": ("none", "active", "stopped", "held", "planned", "allergen"),
    "modifier": ("O", *(f"{prefix}-{name}" for name in MODIFIER_SPAN_TYPES for prefix in "BI")),
}


def compute_head_columns(head_names: Iterable[str], first_column: int = 0) -> dict[str, slice]:
    """Return each head's columns in a matrix that concatenates the heads' scores from `first_column` on."""
    columns = {}
    for name in head_names:
        columns[name] = slice(first_column, first_column + len(HEAD_CLASSES[name]))
        first_column = columns[name].stop
    return columns
