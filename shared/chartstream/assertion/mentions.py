"""The mentions of one sentence, and the assignment of backward cues to them."""

from enum import IntEnum, auto
from functools import lru_cache

import msgspec
from msgspec import Struct

from chartstream.assertion.cues import DEFAULT_VALUES, TEMPORALITY, Action, AssertionField, Cue

# Distances, in tokens.
MAX_ADJACENT_GAP = 2
MAX_LIST_GAP = 4
MAX_BACKWARD_DISTANCE = 7
NO_POSITION = -100


class Source(IntEnum):
    """The kind of rule that assigned a value."""

    SECTION = auto()
    CUE = auto()
    FORM = auto()


class EntityKind(IntEnum):
    """What a label denotes. Given entities may have any label, so most are `UNKNOWN`."""

    UNKNOWN = auto()
    FINDING = auto()
    MEDICATION = auto()
    PROCEDURE = auto()


_KIND_BY_LABEL = {
    **dict.fromkeys(("diagnosis", "symptom"), EntityKind.FINDING),
    **dict.fromkeys(("medication", "drug", "chemical", "farmaco", "medicamento"), EntityKind.MEDICATION),
    **dict.fromkeys(
        ("procedure", "test", "lab", "diagnostic_procedure", "therapeutic_procedure", "procedimiento"),
        EntityKind.PROCEDURE,
    ),
}


@lru_cache(maxsize=256)
def get_entity_kind(label: str) -> EntityKind:
    return _KIND_BY_LABEL.get(label.lower(), EntityKind.UNKNOWN)


class ModifierValue(Struct, frozen=True, gc=False):
    """A field's value, and the token range of the cue that assigned it, which is empty if there is none."""

    value: str
    first: int = 0
    end: int = 0
    source: Source = Source.CUE


type Modifiers = dict[AssertionField, ModifierValue]


class Mention(Struct, gc=False):
    """An entity's token range, and its modifiers by field.

    Attributes:
        needs_default_cues: Whether a cue for a default value, such as "today", could change its result.
        has_site_cue: Whether its sentence contains a phrase from the site's own rules.
    """

    first: int
    end: int
    label: str
    kind: EntityKind
    needs_default_cues: bool = False
    modifiers: Modifiers = msgspec.field(default_factory=dict)
    preceding_separator: Action | None = None
    has_site_cue: bool = False


class MentionList:
    """The mentions processed so far, and the separators (comma, "and", "or") between them."""

    def __init__(self, first: int) -> None:
        self.mentions: list[Mention] = []
        self.end = NO_POSITION  # End token of the last mention.
        self.separator: Action | None = None
        self.separator_end = first
        self.comma_count, self.has_or = 0, False  # Since the last negation cue.
        self._finalized_counts: dict[AssertionField, int] = {}  # Mentions closed to later cues.

    def add_mention(self, mention: Mention) -> None:
        if self.separator_end >= self.end:
            mention.preceding_separator = self.separator
        self.mentions.append(mention)
        if mention.end > self.end:
            self.end = mention.end

    def finalize_field(self, field: AssertionField) -> None:
        """Prevent later backward cues from assigning `field` to the current mentions."""
        self._finalized_counts[field] = len(self.mentions)

    def is_item_start(self, cue: Cue) -> bool:
        """Return whether `cue` starts an item: it follows a comma, an "and" or the sentence start."""
        return self.separator != Action.OR and self.end <= self.separator_end >= cue.first - MAX_ADJACENT_GAP

    def is_within_distance(self, cue: Cue, field: AssertionField, max_distance: int) -> bool:
        return cue.first - self.end <= max_distance and len(self.mentions) > self._finalized_counts.get(
            field, 0
        )

    def is_in_last_item(
        self, cue: Cue, field: AssertionField, max_distance: int = MAX_BACKWARD_DISTANCE
    ) -> bool:
        """Return whether `cue` follows the last mention within `max_distance`, with no separator."""
        return self.separator_end < self.end and self.is_within_distance(cue, field, max_distance)

    def assign_backward(
        self, cue: Cue, field: AssertionField, value: str, *, whole_list: bool = False
    ) -> None:
        """Assign `value` to the last mention, and to preceding mentions coordinated with it."""
        index = len(self.mentions) - 1
        if self._has_precedence(self.mentions[index].modifiers.get(field), value):
            return
        modifier, in_list = ModifierValue(value, cue.first, cue.end), whole_list
        self.mentions[index].modifiers[field] = modifier
        while index > self._finalized_counts.get(field, 0):
            previous, mention = self.mentions[index - 1 : index + 1]
            in_list = in_list or mention.preceding_separator in (Action.AND, Action.OR)
            in_list = in_list or (
                value == "planned" and mention.first == previous.end + 1
            )  # "CBC, BMP ordered"
            is_unassigned = field not in previous.modifiers
            if mention.preceding_separator:
                shares_value = in_list and (whole_list or (is_unassigned and previous.label == mention.label))
            else:
                shares_value = previous.end >= mention.first or (is_unassigned and field == TEMPORALITY)
            if not shares_value or mention.first - previous.end > MAX_LIST_GAP:
                break
            previous.modifiers[field] = modifier
            index -= 1
        if value != "active":  # "Fentanyl drip stopped"
            self.finalize_field(field)

    def _has_precedence(self, previous: ModifierValue | None, value: str) -> bool:
        """Return whether `previous` overrides `value`, as in "if fever is absent"."""
        if previous is None or previous.value in DEFAULT_VALUES or value == "recent":
            return False
        if value in ("completed", "considered"):  # "Repeat CT showed", but "Hold Lasix if"
            return previous.value != "planned"
        if previous.value == "hypothetical" or value == "active":  # "Stop Lasix 40 mg daily"
            return True
        is_same_list = (
            self.separator_end <= previous.end
            or self.separator == Action.OR
            or (self.comma_count > 1 and not self.has_or)
        )
        return is_same_list and (value in DEFAULT_VALUES or value == "possible")
