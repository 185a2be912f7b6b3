"""Applies the status cues to drugs and procedures, after the assertion cues."""

from collections.abc import Sequence

from chartstream.assertion.cues import NEGATION, STATUS, Action, CueSet
from chartstream.assertion.mentions import EntityKind, Mention, ModifierValue
from chartstream.assertion.prose import Sentences, apply_cues
from chartstream.text.characters import DIGIT
from chartstream.text.tokenizer import Tokens


def apply_status_cues(
    sentences: Sentences, cues: CueSet, mentions: Sequence[Mention], has_head: bool
) -> None:
    """Resolve `cues` on copies of the drugs and procedures, so that the findings between them are ignored.

    A status head finds active drugs as well as the cues do, so with `has_head` those are mostly skipped.
    """
    treatments = [mention for mention in mentions if mention.kind >= EntityKind.MEDICATION]
    copies = [
        Mention(each.first, each.end, each.label, each.kind, _needs_default_cues(each, has_head))
        for each in treatments
    ]
    apply_cues(sentences, cues, copies)
    for mention, copy in zip(treatments, copies, strict=True):
        if copy.has_site_cue:
            mention.has_site_cue = True
        if NEGATION in mention.modifiers and _is_listed_result(sentences.tokens, mention):
            del mention.modifiers[NEGATION]
        if status := copy.modifiers.get(STATUS):
            _assign_status(mention, status)


def _needs_default_cues(mention: Mention, has_head: bool) -> bool:
    is_drug = mention.kind == EntityKind.MEDICATION
    return mention.needs_default_cues or (is_drug and (NEGATION in mention.modifiers or not has_head))


def _is_listed_result(tokens: Tokens, mention: Mention) -> bool:
    """Return whether `mention` is a test with a number, after a comma: "no fever, WBC 14"."""
    return (
        mention.kind == EntityKind.PROCEDURE
        and mention.preceding_separator == Action.COMMA
        and mention.modifiers[NEGATION].first < mention.first
        and DIGIT in tokens.character_classes[mention.end : mention.end + 1]
    )


def _assign_status(mention: Mention, status: ModifierValue) -> None:
    modifiers, is_drug = mention.modifiers, mention.kind == EntityKind.MEDICATION
    if status.value == "considered":
        modifiers.setdefault(NEGATION, ModifierValue("hypothetical", status.first, status.end))
    elif not (is_drug and status.value in ("planned", "completed")):
        modifiers[STATUS] = status
        negation = modifiers.get(NEGATION)
        # "No longer taking" is a status, although "no longer" negates a finding.
        is_same_cue = negation and status.first <= negation.first and negation.end <= status.end
        if is_same_cue and (is_drug or status.value == "planned"):
            del modifiers[NEGATION]
