"""Helpers for linking the last mention of marked-up text."""

from msgspec.structs import replace

from chartstream.concepts.component import ConceptLinker
from chartstream.records.results import Modifier
from chartstream.text.tokenizer import tokenize
from tests.assertion.case_format import parse_case


def link_last_entity(marked, *lexicons, section=None, acuity=None, temporality=None, **modifiers):
    """Link the mentions of `marked`. The keywords annotate the last; `modifiers` are texts by type."""
    case = parse_case(marked)
    *others, last = case.entities
    spans = tuple(Modifier(name, 0, len(text), text) for name, text in modifiers.items())
    last = replace(last, section=section, acuity=acuity, temporality=temporality, modifiers=spans)
    return ConceptLinker(lexicons).link_entities(tokenize(case.text), [*others, last])[-1]


def find_codes(marked, *lexicons, **annotations):
    return " ".join(concept.code for concept in link_last_entity(marked, *lexicons, **annotations).concepts)


def format_mrconso_row(concept, text, language="ENG", status="P", suppressed="N", source="MSH|MH|D1"):
    return f"{concept}|{language}|{status}|L1|PF|S1|Y|A1||||{source}|{text}|0|{suppressed}||\n"


def write_file(path, content):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path
