"""Combines the built-in codes of a mention with those of a site's lexicons."""

from collections.abc import Sequence

from msgspec.structs import replace

from chartstream.concepts.builtin import BuiltinLinker, Links, build_problem_links
from chartstream.concepts.lexicon import Lexicon, Match
from chartstream.concepts.paraphrases import iter_lexicon_variants
from chartstream.concepts.qualifiers import Qualifiers
from chartstream.concepts.semantic_groups import get_domain
from chartstream.records.results import Concept


class MentionLinker:
    """Links one mention. For each system, the first lexicon with a code wins, then the built-in code."""

    def __init__(self, lexicons: Sequence[Lexicon] = ()) -> None:
        self._lexicons = lexicons
        self.builtin = BuiltinLinker()

    def link_mention(self, text: str, label: str, qualifiers: Qualifiers) -> Links:
        domain = get_domain(label)
        links = self.builtin.link_mention(text, domain, qualifiers)
        if not self._lexicons:
            return links
        variants = list(iter_lexicon_variants(text, domain, links.concepts))
        matches_by_system: dict[str, list[Match]] = {}
        for lexicon in self._lexicons:
            earlier_systems = set(matches_by_system)
            for match in lexicon.find_matches(text, label, variants):
                if match.term.system not in earlier_systems or not match.term.system:
                    matches_by_system.setdefault(match.term.system, []).append(match)
        builtin_concepts = links.concepts
        if builtin_concepts and (
            matches := matches_by_system.get(system := builtin_concepts[0].system or "")
        ):
            # A lexicon that agrees on the bare mention must not undo what the qualifiers added.
            bare_codes = [concept.code for concept in self.builtin.link_mention(text, domain).concepts]
            if matches[0].is_direct and [match.term.code for match in matches] != bare_codes:
                builtin_concepts = ()
            else:
                del matches_by_system[system]
        terms = (match.term for matches in matches_by_system.values() for match in matches)
        site_concepts = {
            (term.system, term.code): Concept(term.code, term.text, term.system or None) for term in terms
        }
        concepts = map(self._add_omop_ids, (*site_concepts.values(), *builtin_concepts))
        return Links(tuple(concepts), links.drug_classes, links.problem_code if builtin_concepts else None)

    def replace_code(self, concepts: tuple[Concept, ...], code: str | None) -> tuple[Concept, ...]:
        """Replace the built-in ICD-10-CM code, which is the last of `concepts`. None removes it."""
        replacement = build_problem_links(code).concepts if code else ()
        return (*concepts[:-1], *map(self._add_omop_ids, replacement))

    def _add_omop_ids(self, concept: Concept) -> Concept:
        for lexicon in self._lexicons:
            if term := lexicon.find_code(concept.system or "", concept.code):
                standard_concept_id = term.standard_concept_id or None
                return replace(concept, concept_id=term.concept_id, standard_concept_id=standard_concept_id)
        return concept
