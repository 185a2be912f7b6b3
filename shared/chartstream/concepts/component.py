"""The pipeline component that links entities to codes."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import ClassVar

from msgspec.structs import replace

from chartstream.concepts.abbreviations import load_abbreviations
from chartstream.concepts.builtin import MENTION_CACHE_SIZE, NO_LINKS
from chartstream.concepts.builtin_index import SYSTEMS
from chartstream.concepts.complications import ComplicationContext, get_rules
from chartstream.concepts.lexicon import Lexicon
from chartstream.concepts.linker import MentionLinker
from chartstream.concepts.neoplasms import NeoplasmContext, is_invasive_primary
from chartstream.concepts.qualifiers import NO_QUALIFIERS, find_qualifiers
from chartstream.concepts.semantic_groups import DRUG, PROBLEM, get_domain
from chartstream.records.results import Entity
from chartstream.text.abbreviations import find_abbreviations, strip_plural
from chartstream.text.document import Document
from chartstream.text.tokenizer import Tokens

MAX_MENTION_CHARACTERS = 300

_TYPE_1_DIABETES, _TYPE_2_DIABETES = "E10", "E11"
_SHORT_FORM = re.compile(r"(?=[^A-Z]{0,6}[A-Z])(?![A-Z][a-z]{3})[\w -]{1,12}[),;]")


class ConceptLinker:
    """Sets each entity's `concepts` and `drug_classes`.

    Args:
        lexicons: A site's vocabularies, in order of precedence. They override the built-in codes.
    """

    requires: ClassVar = frozenset({"entities"})
    assigns: ClassVar = frozenset({"entities"})

    def __init__(self, lexicons: Sequence[Lexicon] = ()) -> None:
        self._linker = MentionLinker(lexicons)
        self._link_mention = lru_cache(maxsize=MENTION_CACHE_SIZE)(self._linker.link_mention)
        # ICD's default for a heart attack is the acute one, which a past one must not get.
        self._acute_infarction = self._link_mention("MI", "diagnosis", NO_QUALIFIERS).concepts
        self._ambiguous_names: dict[str | None, dict[str, dict[str, str]]] = defaultdict(
            dict, {domain: load_abbreviations(domain).ambiguous for domain in SYSTEMS}
        )

    def process_batch(self, documents: Sequence[Document]) -> None:
        for document in documents:
            document.entities = self.link_entities(document.tokens, document.entities or ())

    def link_entities(self, tokens: Tokens, entities: Sequence[Entity]) -> list[Entity]:
        """Return copies of `entities` with their codes."""
        text = tokens.text
        long_forms = find_abbreviations(tokens) if "(" in text else None
        linked, codes = self._link_each(text, entities, long_forms)
        if type_1_mentions := [
            linked[index] for index, code in codes.items() if code.startswith(_TYPE_1_DIABETES)
        ]:
            # ICD's default for "diabetes" and "DKA" is type 2, unless that person's type is documented.
            experiencers = {each.experiencer for each in type_1_mentions if each.negation in (None, "found")}
            as_type_1, type_1_codes = self._link_each(text, entities, long_forms, ("type 1",))
            for index, code in type_1_codes.items():
                if linked[index].experiencer in experiencers and codes.get(index, "")[:3] == _TYPE_2_DIABETES:
                    linked[index], codes[index] = as_type_1[index], code
        self._revise_codes(text, linked, codes)
        return linked if long_forms is None else _copy_links_to_short_forms(linked, text)

    def _revise_codes(self, text: str, linked: list[Entity], codes: dict[int, str]) -> None:
        """In `linked`, replace or remove each built-in code that the note contradicts."""
        neoplasms = NeoplasmContext(text, self._linker.builtin)
        complications = ComplicationContext(text, linked, codes)
        for index, code in codes.items():
            if get_rules(code):
                revised = complications.revise_code(linked[index], code)
            elif is_invasive_primary(code):
                revised = neoplasms.revise_code(linked[index], code)
            else:
                continue
            if revised != code:
                concepts = self._linker.replace_code(linked[index].concepts or (), revised)
                linked[index] = replace(linked[index], concepts=concepts)

    def _link_each(
        self,
        text: str,
        entities: Sequence[Entity],
        long_forms: dict[str, str] | None,
        note_phrases: tuple[str, ...] = (),
    ) -> tuple[list[Entity], dict[int, str]]:
        """Link each entity on its own. `note_phrases` qualify every diagnosis and symptom.

        Returns the linked entities, and their built-in ICD-10-CM codes by index.
        """
        linked: list[Entity] = []
        codes = {}
        link_mention, ambiguous_names = self._link_mention, self._ambiguous_names
        for entity in entities:
            label, written = entity.label, text[entity.start : entity.end]
            domain = get_domain(label)
            mention = long_forms.get(strip_plural(written)) if long_forms else None
            if mention is None:
                mention = written
                if senses := ambiguous_names[domain].get(written.lower()):
                    mention = load_abbreviations(domain).resolve_sense(senses, entity, text)
            links = NO_LINKS
            if 0 < len(mention) <= MAX_MENTION_CHARACTERS:
                qualifiers = find_qualifiers(entity, text) if domain == PROBLEM else NO_QUALIFIERS
                if note_phrases:
                    qualifiers = (qualifiers[0] + note_phrases, qualifiers[1])
                links = link_mention(mention, label, qualifiers)
                if entity.temporality == "historic" and links.concepts == self._acute_infarction:
                    links = self._link_mention(mention, label, (("old",), ()))
                elif domain == DRUG and mention != written and not links.concepts:
                    # A drug's short form is often better known than its chemical name.
                    links = self._link_mention(written, label, NO_QUALIFIERS)
            concepts, drug_classes, problem_code = links
            if problem_code:
                codes[len(linked)] = problem_code
            linked.append(replace(entity, concepts=concepts, drug_classes=drug_classes))
        return linked, codes


def _copy_links_to_short_forms(entities: list[Entity], text: str) -> list[Entity]:
    """Give an unknown short form the codes of the entity that introduces it, as in "cisplatin (CDDP)"."""
    definitions: dict[tuple[str, str], Entity] = {}
    for previous, entity in pairwise(entities):
        if (
            not entity.concepts
            and entity.start - previous.end <= len(" (")
            and text[previous.end : entity.start].endswith("(")
            and entity.label == previous.label
            and _SHORT_FORM.fullmatch(text, entity.start, entity.end + 1)
        ):
            definitions.setdefault((entity.text, entity.label), previous)
    if not definitions:
        return entities
    return [
        replace(entity, concepts=definition.concepts, drug_classes=definition.drug_classes)
        if not entity.concepts and (definition := definitions.get((entity.text, entity.label)))
        else entity
        for entity in entities
    ]
