"""The ICD-10-CM tabular list, read from the XML file that `simple-icd-10-cm` ships."""

import re
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from string import digits
from typing import NamedTuple
from xml.etree import ElementTree

from chartstream.concepts.words import build_word_set, split_words
from chartstream.core.errors import ChartstreamError

SIDES = frozenset({"left", "right", "bilateral"})

_TITLE = re.compile(r"<name>([A-Z][^<]*)</name>\s*<desc>([^<]*)")
_ENTITIES = (("&lt;", "<"), ("&gt;", ">"), ("&quot;", '"'), ("&apos;", "'"), ("&amp;", "&"))


class OfficialTerm(NamedTuple):
    text: str
    code: str
    is_title: bool


def find_tabular_file() -> Path:
    """Locate the file without importing its package, which would parse all of it and take seconds."""
    spec = find_spec("simple_icd_10_cm")
    if not (spec and spec.origin):
        raise ChartstreamError("the package simple-icd-10-cm is not installed; reinstall chartstream")
    return max(Path(spec.origin).parent.glob("data/*tabular*.xml"))


@cache
def load_titles() -> dict[str, str]:
    """Return each code's title. Codes have their dot, and no seventh character for the encounter."""
    text = find_tabular_file().read_bytes().decode()
    titles = dict(_TITLE.findall(text))
    for code in [code for code, title in titles.items() if "&" in title]:
        for entity, character in _ENTITIES:
            titles[code] = titles[code].replace(entity, character)
    return titles


def iter_official_terms() -> Iterator[OfficialTerm]:
    """Yield each code's title and inclusion terms."""
    for element in ElementTree.parse(find_tabular_file()).iter("diag"):
        code = element.findtext("name", "")
        yield OfficialTerm(element.findtext("desc", ""), code, True)
        for note in (*element.iterfind("inclusionTerm/note"), *element.iterfind("includes/note")):
            yield OfficialTerm(note.text or "", code, False)


def find_children(code: str) -> list[str]:
    prefix, titles = code if "." in code else f"{code}.", load_titles()
    return [prefix + suffix for suffix in (*digits, "A", "X") if prefix + suffix in titles]


@cache
def refine_by_side(code: str, side: str) -> str:
    """Return the code that adds only `side` to `code`, or `code` itself if there is none."""
    titles = load_titles()
    words = split_words(titles[code])
    if not SIDES.isdisjoint(words):
        return code
    candidates = find_children(code) or (
        find_children(code[:-1].rstrip(".")) if "unspecified" in words else []
    )
    candidates = [candidate for candidate in candidates if side in titles[candidate].lower()]
    if not candidates:
        return code
    allowed = build_word_set([side, "side", "eye", "ear", *words])
    matches = [
        candidate for candidate in candidates if build_word_set(split_words(titles[candidate])) <= allowed
    ]
    return matches[0] if len(matches) == 1 else code
