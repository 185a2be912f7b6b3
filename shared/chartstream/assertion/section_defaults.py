"""The values that a section gives to its entities where no cue does."""

from bisect import bisect_left
from collections.abc import Sequence

from chartstream.assertion.cues import ALLERGEN, EXPERIENCER, NEGATION, STATUS, TEMPORALITY
from chartstream.assertion.mentions import EntityKind, Mention, Modifiers, ModifierValue, Source
from chartstream.assertion.prose import Sentences
from chartstream.records.notes import Section

DEFAULTS_BY_SECTION: dict[str | None, Modifiers] = {
    category: {field: ModifierValue(value, source=Source.SECTION) for field, value in defaults.items()}
    for category, defaults in {
        "past_medical_history": {TEMPORALITY: "historic"},
        "past_surgical_history": {TEMPORALITY: "historic"},
        "social_history": {TEMPORALITY: "historic"},
        "family_history": {EXPERIENCER: "relative", TEMPORALITY: "historic"},
        "allergies": {ALLERGEN: "allergen", TEMPORALITY: "historic"},
        "resolved_problems": {NEGATION: "negated"},
        "general_information": {NEGATION: "hypothetical"},
        "medications": {STATUS: "active"},
        "stopped_medications": {STATUS: "stopped"},
        "held_medications": {STATUS: "held"},
        "plan": {STATUS: "planned"},
        "orders": {STATUS: "planned"},
    }.items()
}
_MAX_ORDER_TOKENS = 14


def find_section_categories(sections: Sequence[Section], starts: Sequence[int]) -> list[str | None]:
    """Return the category of the innermost categorized section at each of the sorted `starts`."""
    categories: list[str | None] = [None] * len(starts)
    for section in sections:  # A subsection follows its parent, so it overwrites it.
        if section.category:
            first, end = bisect_left(starts, section.start), bisect_left(starts, section.end)
            categories[first:end] = [section.category] * (end - first)
    return categories


def apply_section_defaults(
    sentences: Sentences, mentions: Sequence[Mention], categories: Sequence[str | None]
) -> None:
    for mention, category in zip(mentions, categories, strict=True):
        defaults = DEFAULTS_BY_SECTION.get(category)
        if defaults and _is_subject_of_section(sentences, mention, category):
            modifiers = mention.modifiers = defaults | mention.modifiers
            # A stopped drug is listed with its old instructions.
            if (
                category in ("stopped_medications", "held_medications")
                and modifiers[STATUS].value == "active"
            ):
                modifiers |= defaults


def _is_subject_of_section(sentences: Sentences, mention: Mention, category: str | None) -> bool:
    if category in ("general_information", "resolved_problems"):
        return mention.kind <= EntityKind.FINDING
    if category != "plan":
        return True
    if mention.kind != EntityKind.PROCEDURE or TEMPORALITY in mention.modifiers:
        return False
    start, end = sentences.get_range(mention.first)
    return end - start <= _MAX_ORDER_TOKENS  # A longer sentence may discuss a result.
