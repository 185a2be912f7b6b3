"""Handlers for the cues that assign a value to the mentions before or after them."""

from chartstream.assertion.cues import (
    NEGATION,
    STATUS,
    TEMPORALITY,
    Action,
    AssertionField,
    Cue,
    Effect,
)
from chartstream.assertion.mentions import (
    MAX_BACKWARD_DISTANCE,
    MAX_LIST_GAP,
    EntityKind,
    Mention,
    ModifierValue,
)
from chartstream.assertion.scope_state import ScopeState, has_action


class DirectionHandlers(ScopeState):
    """One method for each direction of a `[VALUE DIRECTION]` group, except `person`."""

    # Forward cues.

    def handle_before(self, cue: Cue, effect: Effect) -> None:
        field = effect.field
        if field == NEGATION:
            if field in self._open_scopes and self._is_overridden(cue, effect.value):
                return
            self._mention_list.comma_count, self._mention_list.has_or = 0, False
        self._open_scopes[field] = ModifierValue(effect.value, cue.first, cue.end)
        self._item_scoped_fields.discard(field)
        self._paused_fields.discard(field)

    def _is_overridden(self, cue: Cue, value: str) -> bool:
        """Return whether the open scope overrides `value`: "if no better", "no findings to suggest"."""
        current, mention_list = self._open_scopes[NEGATION], self._mention_list
        if current.value == value and NEGATION in self._item_scoped_fields:
            return False
        if current.value == "hypothetical":
            is_new_statement = (
                self._is_scope_applied(NEGATION)
                and mention_list.separator == Action.COMMA
                and mention_list.is_item_start(cue)
            )
            return not is_new_statement or NEGATION in self._inherited
        in_same_item = mention_list.separator_end <= current.end or mention_list.separator == Action.OR
        return current.value == "negated" and value == "possible" and in_same_item

    def handle_next(self, cue: Cue, effect: Effect) -> None:
        current = self._open_scopes.get(effect.field)
        if current is None or current.value != effect.value or effect.field in self._item_scoped_fields:
            self.handle_before(cue, effect)
            if self._open_scopes[effect.field] is not current:
                self._item_scoped_fields.add(effect.field)

    def handle_first(self, cue: Cue, effect: Effect) -> None:
        self.handle_next(cue, effect)
        self._single_mention_fields.append(effect.field)

    def handle_replaced(self, cue: Cue, effect: Effect) -> None:
        """Apply to the first of two mentions: "switch Lasix to Bumex", but not "switch Lasix to PO"."""
        match self._events[self._event_index + 1 : self._event_index + 3]:
            case [Mention() as old, Mention() as new] if 0 < new.first - old.end <= MAX_LIST_GAP:
                self.handle_first(cue, effect)

    def handle_prefix(self, cue: Cue, effect: Effect) -> None:
        next_event = self._get_next_event()
        if isinstance(next_event, Mention) and next_event.first == cue.end:
            self.handle_next(cue, effect)

    # Backward cues.

    def handle_after(self, cue: Cue, effect: Effect) -> None:
        next_event = self._get_next_event()
        if self._is_announced(cue.end) and next_event and has_action(next_event, Action.COLON):
            self.handle_before(cue, effect)  # "The following were denied:"
        elif self._mention_list.is_in_last_item(cue, effect.field):
            self._mention_list.assign_backward(
                cue, effect.field, effect.value, whole_list=effect.action == Action.AFTER_LIST
            )
        elif effect.value == "negated" and self._has_object(cue):
            self.handle_next(cue, effect)  # "He was not given aspirin"

    def _has_object(self, cue: Cue, max_kind: EntityKind = EntityKind.PROCEDURE) -> bool:
        mention = self._get_next_event()
        return isinstance(mention, Mention) and mention.first <= cue.end + 1 and mention.kind <= max_kind

    def handle_verb(self, cue: Cue, _: Effect) -> None:
        """Affirm the subject of a new clause: the cough in "no fever, cough is worse"."""
        if (
            self._mention_list.is_in_last_item(cue, NEGATION, 0)
            and NEGATION in self._mention_list.mentions[-1].modifiers
        ):
            self._mention_list.assign_backward(cue, NEGATION, "found")

    def handle_previous(self, cue: Cue, effect: Effect) -> None:
        # The cue can be part of the mention: "flu vaccine", "nut allergy".
        is_part_of_mention = effect.value != "negated" and cue.first < self._mention_list.end
        if self._mention_list.is_in_last_item(cue, effect.field, 0) and not is_part_of_mention:
            self._mention_list.assign_backward(cue, effect.field, effect.value)

    def handle_result(self, cue: Cue, effect: Effect) -> None:
        if not self._is_after_test():
            self.handle_after(cue, effect)

    def handle_trailing(self, cue: Cue, effect: Effect) -> None:
        """Apply a cue that completes an item: "CHF 0, HTN 1", but not "pain 0 to 5" or "troponin 0"."""
        next_event = self._get_next_event()
        is_complete = next_event is None and cue.end >= self._end - 1
        if next_event and next_event.first == cue.end:
            is_complete = has_action(next_event, Action.COMMA, Action.SEMICOLON, Action.CLOSE)
        if is_complete and self._mention_list.is_within_distance(cue, effect.field, 1):
            is_finding = self._mention_list.mentions[-1].kind <= EntityKind.FINDING
            if is_finding or effect.field != NEGATION:
                self._mention_list.assign_backward(cue, effect.field, effect.value)

    def handle_evidence(self, cue: Cue, _: Effect) -> None:
        """Exempt a test that only qualifies the next word: "no CT evidence of", "not meet MRI criteria"."""
        if cue.first == self._mention_list.end and self._is_after_test():
            self._mention_list.mentions[-1].modifiers.pop(NEGATION, None)

    def _is_after_test(self) -> bool:
        """Return whether the last mention is a test. A negative result does not negate the test."""
        mentions = self._mention_list.mentions
        return bool(mentions) and mentions[-1].kind == EntityKind.PROCEDURE

    # Bidirectional cues.

    def handle_around(self, cue: Cue, effect: Effect) -> None:
        field, mention_list = effect.field, self._mention_list
        if field == TEMPORALITY and self._onset_end > mention_list.separator_end:
            return
        if mention_list.is_in_last_item(cue, field) and not (
            field in (NEGATION, STATUS) and self._has_object(cue)
        ):
            mention_list.assign_backward(
                cue, field, effect.value, whole_list=field == NEGATION and field not in self._open_scopes
            )
        elif self._is_trailing_item(cue, field):
            mention_list.assign_backward(cue, field, effect.value)
        else:
            self.handle_before(cue, effect)

    def handle_beside(self, cue: Cue, effect: Effect) -> None:
        if self._mention_list.is_in_last_item(cue, effect.field, 1) or self._is_trailing_item(
            cue, effect.field
        ):
            if effect.field != NEGATION or not self._is_after_test():
                self._mention_list.assign_backward(cue, effect.field, effect.value)
        elif effect.field != NEGATION:
            self.handle_next(cue, effect)
        elif self._has_object(cue, EntityKind.MEDICATION):  # Not "HIV negative man" or "negative MRI"
            (self.handle_before if self._event_index == 0 else self.handle_next)(cue, effect)

    def _is_trailing_item(self, cue: Cue, field: AssertionField) -> bool:
        """Return whether `cue` is a separate item after a mention: "asthma, chronic"."""
        next_event = self._get_next_event()
        is_last = next_event is None or (
            next_event.first == cue.end
            and has_action(next_event, Action.COMMA, Action.AND, Action.CLOSE, Action.ENDS)
        )
        return is_last and self._mention_list.is_within_distance(
            cue, field, MAX_BACKWARD_DISTANCE if field == TEMPORALITY else 1
        )
