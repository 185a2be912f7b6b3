"""Cue phrases and their effects, compiled from the groups of `cues.txt`."""

from collections.abc import Sequence
from enum import IntEnum, StrEnum, auto
from typing import Literal, get_args

import numpy as np
from msgspec import Struct

from chartstream.assertion.cue_matcher import CueMatcher, normalize_spanish_yes
from chartstream.core.errors import ChartstreamError
from chartstream.records.results import Acuity, EntityStatus, Experiencer, Negation, Temporality
from chartstream.text.phrase_matcher import hash_phrases
from chartstream.text.rule_files import RuleGroup

Allergen = Literal["allergen", "tolerated"]


class AssertionField(IntEnum):
    """An attribute that cues assign. An entity's `cue` comes from the lowest field with a non-default one."""

    NEGATION = 0
    EXPERIENCER = 1
    ALLERGEN = 2
    STATUS = 3
    TEMPORALITY = 4
    ACUITY = 5


NEGATION, EXPERIENCER, ALLERGEN, STATUS, TEMPORALITY, ACUITY = AssertionField
_FIELD_BY_NAME = {field.name.lower(): field for field in AssertionField}
DEFAULT_VALUES = ("found", "patient", "tolerated", "active", "completed", "recent")

FIELD_BY_VALUE: dict[str, AssertionField] = {
    **dict.fromkeys(get_args(Negation), NEGATION),
    **dict.fromkeys(get_args(Experiencer), EXPERIENCER),
    **dict.fromkeys(get_args(Allergen), ALLERGEN),
    **dict.fromkeys((*get_args(EntityStatus), "considered"), STATUS),
    **dict.fromkeys(get_args(Temporality), TEMPORALITY),
    **dict.fromkeys(get_args(Acuity), ACUITY),
}


class Action(StrEnum):
    """A keyword in a group name of `cues.txt`. Sites' rule files use the values, so they must not change."""

    BEFORE = auto()
    NEXT = auto()
    FIRST = auto()
    REPLACED = auto()
    PREFIX = auto()
    AFTER = auto()
    AFTER_LIST = auto()
    RESULT = auto()
    TRAILING = auto()
    PREVIOUS = auto()
    AROUND = auto()
    BESIDE = auto()
    PERSON = auto()
    ENDS = auto()
    RESUMES = auto()
    PAUSES = auto()
    COMMA = auto()
    AND = auto()
    OR = auto()
    COLON = auto()
    SEMICOLON = auto()
    OPEN = auto()
    CLOSE = auto()
    ANNOUNCES = auto()
    VERB = auto()
    INTERRUPTS = auto()
    DESCRIBES = auto()
    ONSET = auto()
    COMPANION = auto()
    WHO = auto()
    LINK = auto()
    ENUMERATES = auto()
    EVIDENCE = auto()


_DIRECTIONS = (
    Action.BEFORE,
    Action.NEXT,
    Action.FIRST,
    Action.REPLACED,
    Action.PREFIX,
    Action.AFTER,
    Action.AFTER_LIST,
    Action.RESULT,
    Action.TRAILING,
    Action.PREVIOUS,
    Action.AROUND,
    Action.BESIDE,
    Action.PERSON,
)
_TERMINATORS = (Action.ENDS, Action.RESUMES, Action.PAUSES)
_PUNCTUATION_ACTIONS = (
    Action.COMMA,
    Action.AND,
    Action.OR,
    Action.COLON,
    Action.SEMICOLON,
    Action.OPEN,
    Action.CLOSE,
    Action.ANNOUNCES,
)
_STANDALONE_ACTIONS = (
    *_PUNCTUATION_ACTIONS,
    Action.VERB,
    Action.INTERRUPTS,
    Action.DESCRIBES,
    Action.ONSET,
    Action.COMPANION,
    Action.WHO,
    Action.LINK,
    Action.ENUMERATES,
    Action.EVIDENCE,
)


class Effect(Struct, frozen=True):
    """One action of a cue, dispatched by `scope.ACTION_HANDLERS`.

    If `needs_scope` is set, it is skipped unless `field` has an open scope.
    """

    action: Action
    field: AssertionField = NEGATION
    value: str = ""
    needs_scope: bool = False


class Cue(Struct, frozen=True, gc=False):
    """A cue match on tokens `first` to `end`, exclusive. A phrase in several groups has several effects."""

    first: int
    end: int
    effects: tuple[Effect, ...]


# A cue without `ASSIGNS_VALUE` assigns at most a default value.
ASSIGNS_VALUE, IS_FROM_SITE, IS_PERSON = 1, 2, 4


class CueSet:
    """One language's cues. A phrase in a later file replaces its effects from earlier files.

    Attributes:
        effects: The effects of each cue, by the value that `matcher` gives for it.
        flags: By the same value, a combination of `ASSIGNS_VALUE`, `IS_FROM_SITE` and `IS_PERSON`.
    """

    def __init__(self, files: Sequence[Sequence[RuleGroup]]) -> None:
        by_hash: dict[int, tuple[str, tuple[tuple[Effect, ...], bool]]] = {}
        for groups in files:
            is_from_site = not all(group.is_shipped for group in groups)
            for key, (phrase, effects) in _index_effects_by_hash(groups).items():
                by_hash[key] = (phrase, (effects, is_from_site))
        definitions = list(dict.fromkeys(definition for _, definition in by_hash.values()))
        self.effects = [effects for effects, _ in definitions]
        self.flags = np.array([_compute_flags(*definition) for definition in definitions], np.uint8)
        index_by_definition = {definition: index for index, definition in enumerate(definitions)}
        values = np.array([index_by_definition[definition] for _, definition in by_hash.values()], np.int32)
        fillers = [
            word
            for groups in files
            for group in groups
            if group.name == ("filler",)
            for word in group.phrases
        ]
        self.matcher = CueMatcher([phrase for phrase, _ in by_hash.values()], values, fillers)


def compile_cue_sets(files: Sequence[Sequence[RuleGroup]]) -> tuple[CueSet, CueSet]:
    """Return the assertion cues and the status cues.

    They are matched separately, so that "will order" does not mask "will". Both use the punctuation groups.
    """

    def is_about_status(group: RuleGroup) -> bool:
        return "status" in group.name or FIELD_BY_VALUE.get(group.name[0]) == STATUS

    def is_shared(group: RuleGroup) -> bool:
        return group.name[0] in (*_PUNCTUATION_ACTIONS, "filler") or (
            group.name == ("ignore",) and not group.is_shipped
        )

    return (
        CueSet([[group for group in groups if not is_about_status(group)] for groups in files]),
        CueSet([[each for each in groups if is_about_status(each) or is_shared(each)] for groups in files]),
    )


def _compute_flags(effects: Sequence[Effect], is_from_site: bool) -> int:
    assigns_value = is_from_site or any(
        effect.value not in ("", *DEFAULT_VALUES) or effect.action == Action.FIRST for effect in effects
    )
    is_person = any(effect.action == Action.PERSON for effect in effects)
    return ASSIGNS_VALUE * assigns_value | IS_FROM_SITE * is_from_site | IS_PERSON * is_person


def _index_effects_by_hash(groups: Sequence[RuleGroup]) -> dict[int, tuple[str, tuple[Effect, ...]]]:
    entries = [
        (normalize_spanish_yes(phrase), effects)
        for group in groups
        if group.name != ("filler",)
        for effects in [_parse_effects(group)]
        for phrase in group.phrases
    ]
    hashes, _ = hash_phrases([phrase for phrase, _ in entries], "norm_hashes")
    by_hash: dict[int, tuple[str, tuple[Effect, ...]]] = {}
    for key, (phrase, effects) in zip(hashes.tolist(), entries, strict=True):
        existing = by_hash[key][1] if key in by_hash else ()
        by_hash[key] = (phrase, existing + tuple(effect for effect in effects if effect not in existing))
    return by_hash


def _parse_effects(group: RuleGroup) -> tuple[Effect, ...]:
    match group.name:
        case ("ignore",) | ("ignore", "status"):
            return ()
        case (value, direction) if value in FIELD_BY_VALUE and direction in _DIRECTIONS:
            return (Effect(Action(direction), FIELD_BY_VALUE[value], value),)
        case (terminator, *fields) if (
            terminator in _TERMINATORS and fields and set(fields) <= set(_FIELD_BY_NAME)
        ):
            # Without an open scope, `ends` still blocks backward cues and `resumes` still affirms.
            unconditional_fields = {
                field
                for field in fields
                if terminator == Action.ENDS or (terminator, field) == (Action.RESUMES, "negation")
            }
            return tuple(
                Effect(Action(terminator), _FIELD_BY_NAME[field], "", field not in unconditional_fields)
                for field in fields
            )
        case (keyword,) if keyword in _STANDALONE_ACTIONS:
            return (Effect(Action(keyword), needs_scope=keyword in (Action.DESCRIBES, Action.VERB)),)
    raise ChartstreamError(
        f"{group.location}: unknown group. Use [ignore], [VALUE DIRECTION] or [ends FIELD]. "
        f"Values: {', '.join(FIELD_BY_VALUE)}. Directions: {', '.join(_DIRECTIONS)}. "
        f"Fields: {', '.join(_FIELD_BY_NAME)}."
    )
