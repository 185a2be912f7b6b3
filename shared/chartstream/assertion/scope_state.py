"""The open scopes of one sentence, and their assignment to its mentions."""

from collections.abc import Sequence

from chartstream.assertion.cues import (
    DEFAULT_VALUES,
    NEGATION,
    Action,
    AssertionField,
    Cue,
)
from chartstream.assertion.mentions import (
    MAX_ADJACENT_GAP,
    MAX_BACKWARD_DISTANCE,
    NO_POSITION,
    EntityKind,
    Mention,
    MentionList,
    Modifiers,
    ModifierValue,
)

# The maximum token distance from the cue, or from the last mention or separator, by value.
_MAX_DISTANCE_BY_VALUE = {"negated": 10, "possible": 7, "other": 6} | {
    "active": 8,
    "stopped": 6,
    "held": 5,
    "planned": 8,
    "considered": 5,
}


class ScopeState:
    """The state that cue handlers share. Its subclasses have one handler for each `Action`."""

    def __init__(self, first: int, end: int, events: Sequence[Cue | Mention], inherited: Modifiers) -> None:
        self._end = end
        self._events = events
        self._event_index = 0
        self._mention_list = MentionList(first)
        self._inherited = inherited  # The lead-in's modifiers, restored when a scope closes.
        self._open_scopes = inherited.copy()
        self._item_scoped_fields: set[AssertionField] = set()  # Closed at the end of the current item.
        self._paused_fields: set[AssertionField] = set()
        self._single_mention_fields: list[AssertionField] = []  # Closed after the next mention.
        self._bracket_stack: list[Modifiers] = []  # The open scopes at each unclosed bracket.
        self._link_end = self._companion_end = self._onset_end = NO_POSITION
        self._companion: ModifierValue | None = None
        self._announcement_end = self._enumeration_end = NO_POSITION
        self._last_or_token: int | None = None

    def get_inherited_modifiers(self, end: int, has_colon: bool) -> Modifiers:
        """Return the modifiers that a list inherits from this sentence, which ends at token `end`."""
        is_cue_only = self._link_end == NO_POSITION and not self._mention_list.mentions
        return {
            field: modifier
            for field, modifier in self._open_scopes.items()
            if modifier.value not in DEFAULT_VALUES
            and (has_colon or self._is_announced(end) or (is_cue_only and modifier.end == end))
        }

    def _process_mention(self, mention: Mention) -> None:
        mention_list = self._mention_list
        if self._open_scopes:
            gap = mention.first - max(mention_list.separator_end, mention_list.end)
            if gap > MAX_ADJACENT_GAP:
                self._close_distant_scopes(mention, gap)
            if mention.kind >= EntityKind.MEDICATION and self._is_uncertain_finding_complete():
                self._close_scope(NEGATION)
            mention.modifiers = self._open_scopes.copy()
            for field in self._paused_fields:
                mention.modifiers.pop(field, None)
            while self._single_mention_fields:
                self._close_scope(self._single_mention_fields.pop())
        mention_list.add_mention(mention)

    def _is_uncertain_finding_complete(self) -> bool:
        """Return whether a hedge has its finding. It does not extend to a test or a drug after that."""
        return (
            self._is_scope_applied(NEGATION)
            and self._open_scopes[NEGATION].value == "possible"
            and self._mention_list.mentions[-1].kind == EntityKind.FINDING
        )

    def _close_distant_scopes(self, mention: Mention, gap: int) -> None:
        for field, modifier in list(self._open_scopes.items()):
            max_distance = (
                MAX_ADJACENT_GAP
                if field in self._item_scoped_fields
                else _MAX_DISTANCE_BY_VALUE.get(modifier.value, gap)
            )
            if gap > max_distance and mention.first - modifier.end > max_distance:
                self._close_scope(field)

    def _is_scope_applied(self, field: AssertionField) -> bool:
        """Return whether `field` has an open scope that already contains a mention."""
        return field in self._open_scopes and self._mention_list.end > self._open_scopes[field].end

    def _get_next_event(self) -> Cue | Mention | None:
        return self._events[self._event_index + 1] if self._event_index + 1 < len(self._events) else None

    def _close_scope(self, field: AssertionField) -> None:
        self._item_scoped_fields.discard(field)
        if field in self._inherited:
            self._open_scopes[field] = self._inherited[field]
        else:
            self._open_scopes.pop(field, None)

    def _is_announced(self, token: int) -> bool:
        """Return whether a phrase such as "the following" introduces a list at `token`."""
        return token - self._announcement_end <= MAX_BACKWARD_DISTANCE


def has_action(event: Cue | Mention, *actions: Action) -> bool:
    return isinstance(event, Cue) and any(effect.action in actions for effect in event.effects)
