"""Checks the code of an invasive primary neoplasm against the behavior and site that the text states."""

import re
from functools import cached_property

from chartstream.concepts.builtin import BuiltinLinker
from chartstream.concepts.qualifiers import Qualifiers, find_qualifiers
from chartstream.concepts.semantic_groups import PROBLEM
from chartstream.records.results import Entity

_UNKNOWN_PRIMARY, _UNKNOWN_SECONDARY, _SKIN_MELANOMA = "C80.1", "C79.9", "C43.9"
_LYMPH_NODE_SECONDARY = "C77.9"
_WINDOW_CHARACTERS = 60
# A preceding cue may be separated from the mention by words of grade or histology.
_GRADE_WORDS = (
    r"(?:(?:well|moderately|poorly|differentiated|high|low|grade|malignant|papillary|an?)[ -]){0,4}$"
)
_IN_SITU = r"(?:in[ -]situ|non-?invasive|intraepithelial)"
_IN_SITU_WITHIN = re.compile(_IN_SITU)
_IN_SITU_BEFORE = re.compile(rf"{_IN_SITU},? {_GRADE_WORDS}")
_IN_SITU_AFTER = re.compile(
    rf"(?: ductale?| lobulare?)?[,.]?[ -]\(?{_IN_SITU}(?! (?:component|carcinoma|ductal|lobular))"
)
_INVASIVE = re.compile(r"(?<!non)(?<!non-)invasive|infiltrating")
_METASTATIC_BEFORE = re.compile(
    rf"(?:metastatic|metastas[ie]s (?:of|from)|metastatic (?:focus|foci) of)[,.]? {_GRADE_WORDS}"
)
_METASTATIC_AFTER = re.compile(r",? \(?metasta(?:tic|s[ie]s)\b")
_SECONDARY_SITE = re.compile(r" (?:to|in|involving) (?!situ)")
_LYMPH_NODE_BEFORE = re.compile(
    r"\bnodes?\b.{0,40}(?:positive for|involved by|[:-])[. ]*(?:metastatic[. ]*)?$"
)
_LYMPH_NODE_AFTER = re.compile(r"[. ]*(?:is )?(?:identified |present )?(?:in|involving) .{0,40}\bnodes?\b")
_SKIN = re.compile(r"skin|cutane")
_OTHER_MELANOMA_SITE = re.compile(
    r"\b(?:choroid(?! plexus)|uvea|ciliary body|enucleat|intraocular (?:mel|tum)|(?:ocular|mucosal) melanoma)"
)


def is_invasive_primary(code: str) -> bool:
    return "C00" <= code < "C77" or code == _UNKNOWN_PRIMARY


class NeoplasmContext:
    """What one note's `text` states about its neoplasms."""

    def __init__(self, text: str, linker: BuiltinLinker) -> None:
        self._text, self._linker = text, linker

    def revise_code(self, entity: Entity, code: str) -> str | None:
        """Return `code`, the code of the stated behavior, or None if that is unknown."""
        mention = entity.text.lower()
        before = self._text[max(entity.start - _WINDOW_CHARACTERS, 0) : entity.start].lower()
        after = self._text[entity.end : entity.end + _WINDOW_CHARACTERS].lower()
        is_in_situ = _IN_SITU_WITHIN.search(mention) or _IN_SITU_BEFORE.search(before)
        if (is_in_situ or _IN_SITU_AFTER.match(after)) and not _INVASIVE.search(before + mention):
            phrases, body_sites = find_qualifiers(entity, self._text)
            in_situ_code = self._find_code(entity.text, (("in situ", *phrases), body_sites))
            return in_situ_code if in_situ_code and in_situ_code.startswith("D0") else None
        if "metasta" in mention or _METASTATIC_BEFORE.search(before) or _METASTATIC_AFTER.match(after):
            if _LYMPH_NODE_BEFORE.search(before) or _LYMPH_NODE_AFTER.match(after):
                return _LYMPH_NODE_SECONDARY
            if code in (_UNKNOWN_PRIMARY, _SKIN_MELANOMA):
                return _UNKNOWN_SECONDARY
            # "Metastatic breast cancer" and "metastatic carcinoma of the breast" name the primary site.
            names_site = self._find_code(entity.text, ((), ())) not in (
                _UNKNOWN_PRIMARY,
                _SKIN_MELANOMA,
                None,
            )
            if _SECONDARY_SITE.search(mention) or not (names_site or after.startswith((" of ", " from "))):
                return None
        if code == _SKIN_MELANOMA and not _SKIN.search(mention) and self._has_other_melanoma_site:
            return None
        return code

    def _find_code(self, mention: str, qualifiers: Qualifiers) -> str | None:
        concepts = self._linker.link_mention(mention, PROBLEM, qualifiers).concepts
        return concepts[0].code if concepts else None

    @cached_property
    def _has_other_melanoma_site(self) -> bool:
        return _OTHER_MELANOMA_SITE.search(self._text.lower()) is not None
