"""Resolves the scope of each cue in one sentence.

Based on ConText (Harkema, Dowling, Thornblade and Chapman 2009): a cue opens a scope for one field, which
stays open until a terminator. This version also tracks list items, so a backward cue applies to one item or
the whole list, and a verb after a comma starts a new clause. `ACTION_HANDLERS` maps each keyword of the cue
files to its method.
"""

from collections.abc import Callable

from chartstream.assertion.cues import (
    ACUITY,
    DEFAULT_VALUES,
    EXPERIENCER,
    NEGATION,
    TEMPORALITY,
    Action,
    AssertionField,
    Cue,
    Effect,
)
from chartstream.assertion.directions import DirectionHandlers
from chartstream.assertion.mentions import (
    MAX_ADJACENT_GAP,
    MAX_BACKWARD_DISTANCE,
    MAX_LIST_GAP,
    Mention,
    ModifierValue,
)
from chartstream.assertion.scope_state import has_action


class ScopeResolver(DirectionHandlers):
    """A state machine that processes one sentence's cues and mentions from left to right."""

    def process_events(self) -> None:
        mention_list = self._mention_list
        for event_index, event in enumerate(self._events):
            self._event_index = event_index
            if isinstance(event, Mention):
                self._process_mention(event)
            elif event.end >= mention_list.end:
                for effect in event.effects:
                    if not effect.needs_scope or effect.field in self._open_scopes:
                        ACTION_HANDLERS[effect.action](self, event, effect)
            else:  # "migraine without aura" negates nothing, but "severe acute asthma" is acute.
                for effect in event.effects:
                    if effect.field == ACUITY and effect.value:
                        mention_list.mentions[-1].modifiers[ACUITY] = ModifierValue(
                            effect.value, event.first, event.end
                        )

    # Experiencer cues.

    def handle_person(self, cue: Cue, effect: Effect) -> None:
        """Treat a person as a companion, or as the experiencer of preceding or following mentions."""
        mention_list, current = self._mention_list, self._open_scopes.get(EXPERIENCER)
        if cue.first - self._companion_end <= (MAX_ADJACENT_GAP if self._companion else 1):
            self._companion, self._companion_end = ModifierValue(effect.value, cue.first, cue.end), cue.end
        elif self._is_postposed_experiencer(cue):
            whole_list = self._link_end > mention_list.separator_end and mention_list.separator == Action.AND
            mention_list.assign_backward(cue, EXPERIENCER, effect.value, whole_list=whole_list)
        elif not (
            current and current.value == "first_degree_relative" and self._is_coordinated_person(current)
        ):
            if self._is_scope_applied(NEGATION):
                self.handle_resumes(cue, Effect(Action.RESUMES, NEGATION))
            self.handle_before(cue, effect)

    def _is_coordinated_person(self, current: ModifierValue) -> bool:
        """Return whether a conjunction follows `current`. "Mother and aunt" reports the closer one."""
        return (
            self._mention_list.separator in (Action.AND, Action.OR)
            and self._mention_list.end < current.end < self._mention_list.separator_end
        )

    def _is_postposed_experiencer(self, cue: Cue) -> bool:
        mention_list, current, next_event = (
            self._mention_list,
            self._open_scopes.get(EXPERIENCER),
            self._get_next_event(),
        )
        if not mention_list.is_within_distance(cue, EXPERIENCER, MAX_BACKWARD_DISTANCE) or (
            current and current.value != "relative"
        ):
            return False
        if (
            next_event
            and next_event.first == cue.end
            and (
                isinstance(next_event, Mention)
                or has_action(next_event, Action.RESUMES, Action.BEFORE, Action.PAUSES)
            )
        ):
            return False
        is_linked = self._link_end > mention_list.end and cue.first - self._link_end <= MAX_ADJACENT_GAP
        return is_linked or cue.first == mention_list.end or self._is_trailing_item(cue, EXPERIENCER)

    def handle_companion(self, cue: Cue, _: Effect) -> None:
        self._companion_end = cue.end

    def handle_who(self, cue: Cue, _: Effect) -> None:
        if self._companion and cue.first - self._companion.end <= 1:
            self._open_scopes[EXPERIENCER] = self._companion

    def handle_link(self, cue: Cue, _: Effect) -> None:
        self._link_end = cue.end

    # Scope terminators.

    def handle_ends(self, cue: Cue, effect: Effect) -> None:
        if cue.end > self._mention_list.end:
            self._mention_list.finalize_field(effect.field)
            if effect.field in self._open_scopes:
                self._close_scope(effect.field)

    def handle_interrupts(self, cue: Cue, effect: Effect) -> None:
        """End negation or uncertainty at a causal or relative clause. Inside a list, only pause it."""
        if self._is_scope_applied(NEGATION) and self._mention_list.comma_count and self._has_or_after(cue):
            self.handle_pauses(cue, effect)
        elif NEGATION not in self._open_scopes or self._open_scopes[NEGATION].value != "hypothetical":
            self.handle_ends(cue, effect)

    def _has_or_after(self, cue: Cue) -> bool:
        if self._last_or_token is None:
            self._last_or_token = max(
                (event.first for event in self._events if has_action(event, Action.OR)), default=0
            )
        return self._last_or_token > cue.first

    def handle_resumes(self, cue: Cue, effect: Effect) -> None:
        """End a scope at a subject or verb that starts a new clause."""
        field, current = effect.field, self._open_scopes.get(effect.field)
        if current and not self._starts_statement(cue, field, current):
            return
        if field == NEGATION:
            self._open_scopes[field] = ModifierValue("found", cue.first, cue.end)
        elif current and not (field == EXPERIENCER and field in self._inherited):
            del self._open_scopes[field]

    def _starts_statement(self, cue: Cue, field: AssertionField, current: ModifierValue) -> bool:
        mention_list = self._mention_list
        if field == EXPERIENCER:  # "Her mother is 70 and she has..." is still about the mother.
            return (
                self._is_scope_applied(field)
                or mention_list.separator != Action.AND
                or mention_list.separator_end < current.end
            )
        if current.value == "hypothetical":
            return False
        follows_mention = field != TEMPORALITY and cue.first == mention_list.end > current.end
        return follows_mention or (
            mention_list.separator_end > current.end and mention_list.is_item_start(cue)
        )

    def handle_pauses(self, _: Cue, effect: Effect) -> None:
        """Suspend a scope for one item: "no rash on penicillin or fever" does not negate penicillin."""
        if self._is_scope_applied(effect.field) and self._open_scopes[effect.field].value != "hypothetical":
            self._paused_fields.add(effect.field)

    def handle_describes(self, cue: Cue, effect: Effect) -> None:
        """Affirm an item with a descriptor ("no fever, mild cough"), unless the list continues."""
        mention_list = self._mention_list
        if NEGATION not in self._inherited and cue.first <= mention_list.separator_end:
            is_mid_list = (mention_list.comma_count > 1 and not mention_list.has_or) or self._has_or_after(
                cue
            )
            if not is_mid_list:
                self.handle_resumes(cue, effect)

    def handle_onset(self, cue: Cue, _: Effect) -> None:
        self._onset_end = cue.end

    # Punctuation.

    def handle_separator(self, cue: Cue, effect: Effect) -> None:
        mention_list = self._mention_list
        mention_list.separator, mention_list.separator_end = effect.action, cue.end
        mention_list.comma_count += effect.action == Action.COMMA
        self._paused_fields.clear()
        if effect.action == Action.OR:
            mention_list.has_or = True
        else:
            while self._item_scoped_fields:
                self._close_scope(self._item_scoped_fields.pop())

    def handle_announces(self, cue: Cue, _: Effect) -> None:
        self._announcement_end = cue.end

    def handle_colon(self, cue: Cue, _: Effect) -> None:
        """Make a cue just before the colon a lead-in. Otherwise treat the colon as ending a label."""
        for field, modifier in list(self._open_scopes.items()):
            if self._is_announced(cue.first) or (
                not self._is_scope_applied(field) and cue.first - modifier.end <= MAX_LIST_GAP
            ):
                if modifier.value not in DEFAULT_VALUES and field not in self._item_scoped_fields:
                    self._inherited = self._inherited | {field: modifier}
            elif field != EXPERIENCER and modifier.value != "hypothetical":
                self._close_scope(field)

    def handle_enumerates(self, cue: Cue, _: Effect) -> None:
        self._enumeration_end = cue.end

    def handle_semicolon(self, cue: Cue, _: Effect) -> None:
        """Keep negation open if semicolons separate list items: "denies fever; chills; and rash"."""
        if not (self._is_scope_applied(NEGATION) and self._mention_list.end == cue.first):
            return
        scope = self._open_scopes[NEGATION]
        match self._events[self._event_index + 1 : self._event_index + 3]:
            case [Mention() as item, Cue() as next_cue] if has_action(next_cue, Action.SEMICOLON):
                is_list = (cue.end, item.end) == (item.first, next_cue.first)
            case [Mention() as item]:  # "Denies fever; chills", but not "No fracture; osteopenia"
                is_list = scope.end == self._enumeration_end and cue.end == item.first
                is_list = is_list and item.end >= self._end - 1 and not self._mention_list.comma_count
            case _:
                is_list = False
        if is_list:
            self._inherited = self._inherited | {NEGATION: scope}

    def handle_open_bracket(self, _cue: Cue, _: Effect) -> None:
        self._bracket_stack.append(
            {
                field: modifier
                for field, modifier in self._open_scopes.items()
                if field not in self._item_scoped_fields
            }
        )

    def handle_close_bracket(self, _cue: Cue, _: Effect) -> None:
        """Restore the scopes from before the bracket. An unmatched bracket is a list number: "2)"."""
        self._open_scopes = self._bracket_stack.pop() if self._bracket_stack else self._inherited.copy()
        self._item_scoped_fields.clear()


ACTION_HANDLERS: dict[Action, Callable[[ScopeResolver, Cue, Effect], None]] = {
    Action.BEFORE: ScopeResolver.handle_before,
    Action.NEXT: ScopeResolver.handle_next,
    Action.FIRST: ScopeResolver.handle_first,
    Action.REPLACED: ScopeResolver.handle_replaced,
    Action.PREFIX: ScopeResolver.handle_prefix,
    Action.AFTER: ScopeResolver.handle_after,
    Action.AFTER_LIST: ScopeResolver.handle_after,
    Action.RESULT: ScopeResolver.handle_result,
    Action.TRAILING: ScopeResolver.handle_trailing,
    Action.PREVIOUS: ScopeResolver.handle_previous,
    Action.AROUND: ScopeResolver.handle_around,
    Action.BESIDE: ScopeResolver.handle_beside,
    Action.PERSON: ScopeResolver.handle_person,
    Action.ENDS: ScopeResolver.handle_ends,
    Action.RESUMES: ScopeResolver.handle_resumes,
    Action.PAUSES: ScopeResolver.handle_pauses,
    Action.COMMA: ScopeResolver.handle_separator,
    Action.AND: ScopeResolver.handle_separator,
    Action.OR: ScopeResolver.handle_separator,
    Action.COLON: ScopeResolver.handle_colon,
    Action.SEMICOLON: ScopeResolver.handle_semicolon,
    Action.OPEN: ScopeResolver.handle_open_bracket,
    Action.CLOSE: ScopeResolver.handle_close_bracket,
    Action.ANNOUNCES: ScopeResolver.handle_announces,
    Action.VERB: ScopeResolver.handle_verb,
    Action.INTERRUPTS: ScopeResolver.handle_interrupts,
    Action.DESCRIBES: ScopeResolver.handle_describes,
    Action.ONSET: ScopeResolver.handle_onset,
    Action.COMPANION: ScopeResolver.handle_companion,
    Action.WHO: ScopeResolver.handle_who,
    Action.LINK: ScopeResolver.handle_link,
    Action.ENUMERATES: ScopeResolver.handle_enumerates,
    Action.EVIDENCE: ScopeResolver.handle_evidence,
}
