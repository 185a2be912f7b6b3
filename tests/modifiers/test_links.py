"""Marked-up sentences that are not training examples. Entities are given, and there is no head."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from chartstream.modifiers.component import ModifierLinker
from chartstream.modifiers.grammar import load_grammar
from chartstream.modifiers.types import MODIFIER_TYPES
from chartstream.records.notes import Note, Span
from chartstream.text.document import Document
from chartstream.text.heads import HEAD_CLASSES, MODIFIER_SPAN_TYPES
from chartstream.text.layout.annotations import normalize_spans
from recipes.modifiers_data import Example, parse_markup

CASES = {
    "sig": "[Amoxicillin|m] {500 mg|dose 1} {capsule|form 1} {by mouth|route 1} {TID|frequency 1} for "
    "{10 days|duration 1} for [otitis|d indication 1].",
    "prn is separate": "[Oxycodone|m] {5 mg|dose 1} {PO|route 1} {q4h|frequency 1} {prn|frequency 1}",
    "drug list": "[Lasix|m] {40 mg|dose 1} {daily|frequency 1}, [aspirin|m], [Lipitor|m] {10mg|dose 3} "
    "{qhs|frequency 3}",
    "taper": "[Prednisolone|m] {30 mg|dose 1} for {3 days|duration 1}, then {20 mg|dose 1} "
    "for {3 days|duration 1}, then {10 mg|dose 1} for {4 days|duration 1}.",
    "dose change": "We reduced [gabapentin|m] from {600 mg|dose 1} to {300 mg|dose 1}.",
    "brand": "[Apixaban|m] ([Eliquis|m]) {5 mg|dose 1 2} {twice a day|frequency 1 2}.",
    "dose first": "She received {2 g|dose 1} of [cefazolin|m].",
    "adverse effect": "[Lisinopril|m] was stopped due to [cough|s adverse_effect 1].",
    "lab list": "[Na|p] {138|value 1} [K|p] {4.1|value 2} [Cl|p] {101|value 3}",
    "vital signs": "[BP|p] {120/80|value 1}, [HR|p] {72|value 2}, [SpO2|p] {97%|value 3} on room air",
    "word results": "[Troponin|p] {negative|value 1}, [cultures|p] {positive|value 2}.",
    "value first": "He has an {elevated|value 1} [lipase|p] and a {normal|value 2} [amylase|p].",
    "shared value": "[CBC|p] and [BMP|p] were {unremarkable|value 1 2}.",
    "respectively": "[AST|p], [ALT|p] and [GGT|p] were {88|value 1}, {140|value 2} "
    "and {61 U/L|value 3}, respectively.",
    "respectively first": "[BUN|p] and [creatinine|p] ([Cr|p]) were respectively {40|value 1} "
    "and {2.1|value 2 3}.",
    "range in brackets": "[Sodium|p] {131 mmol/L|value 1} (135-145), [TSH|p] {6.2|value 2} (normal 0.4-4.0)",
    "range after flag": "[Hemoglobin|p] {9.1|value 1} L 12.0 - 16.0 g/dL",
    "range first": "[Potassium|p]   3.5 - 5.1 mmol/L   {5.9|value 1}",
    "bound as range": "[Troponin|p] {<0.01|value 1} (<0.04)",
    "word as range": "[Nitrite|p] {positive|value 1} (negative)",
    "goal": "[A1c|p] {8.2%|value 1}, goal <7%",
    "range column": "Test | Reference Range | Result\n[Ketones|p] | Negative | {Trace|value 1}\n[LDL|p] "
    "| <100 | {>190|value 2}",
    "drug columns": "Medication\tDose\tQty\tIndication\n"
    "[Metformin|m]\t{500|dose 1}\t60\t[diabetes|d indication 1]",
    "flowsheet columns": "Time\t[HR|p]\t[BP|p]\t[RR|p]\n0800\t{88|value 1}\t{130/70|value 2}\t{18|value 3}\n"
    "1200\t\t{118/64|value 2}\t{20|value 3}",
    "aligned flowsheet": "Time   [Pulse|p]   [Temp|p]\n08:00  {91|value 1} "
    "     {37.2|value 2}\n12:00          {38.0|value 2}",
    "prose under tests": "[CBC|p] and [BMP|p] ordered\nBring the 2 forms.",
    "drug under tests": "[CBC|p]  [BMP|p]\n[Lasix|m]  {40 mg|dose 3}",
    "flowsheet row": "[Pulse|p]" + "".join(f" | {{{70 + index}|value 1}}" for index in range(30)),
    "finding": "There is a {9 mm|size 1} [nodule|s] in the {left|laterality 1} {upper lobe|body_site 1}.",
    "severity": "{Severe|severity 1} {right|laterality 1} [hip pain|s] and {mild|severity 2} [nausea|s].",
    "shared site": "[Swelling|s] and [redness|s] of the {left|laterality 1 2} {ankle|body_site 1 2}.",
    "date": "[Colonoscopy|p] in {2019|date 1}.",
    "relative date": "Ran out of [lisinopril|m] {3 months ago|date 1}.",
    "other sentence": "She takes [aspirin|m]. Her brother is 45 years old and walks daily.",
}
SPANISH_CASES = {
    "sig": "[Amoxicilina|m] {875 mg|dose 1} por {vía oral|route 1} {cada 8 horas|frequency 1} "
    "durante {7 días|duration 1}.",
    "labs": "[Glucosa|p] {182 mg/dl|value 1}, [potasio|p] de {5,4 mEq/l|value 2} y [serología|p] "
    "{negativa|value 3}.",
    "finding": "[Tumoración|s] de {3 cm|size 1} en la {mama|body_site 1} {izquierda|laterality 1}.",
    "adjectives": "Presenta [hidronefrosis|d] {derecha|laterality 1} {moderada|severity 1} y [astenia|s].",
    "range": "[Ferritina|p] {640 ng/ml|value 1} (VN: 30-400)",
    "respectively": "[GOT|p] y [GPT|p] de {75|value 1} y {98 U/l|value 2}, respectivamente.",
}


def link_example(example, head_scores=None):
    document = Document(Note(id="n1", text=example.text), example.language, head_scores=head_scores)
    document.entities = normalize_spans(document.layout, example.spans)
    ModifierLinker().process_batch([document])
    return document


def list_links(example):
    return [
        [(each.type, each.text) for each in entity.modifiers] for entity in link_example(example).entities
    ]


@pytest.mark.parametrize(
    ("markup", "language"),
    [
        pytest.param(markup, language, id=f"{language} {name}")
        for language, cases in (("en", CASES), ("es", SPANISH_CASES))
        for name, markup in cases.items()
    ],
)
def test_links_match_markup(markup, language):
    example = parse_markup(markup, language)
    expected = [[(m.type, example.text[m.start : m.end]) for m in span.modifiers] for span in example.spans]
    assert list_links(example) == expected


def test_types_are_in_the_order_of_the_head():
    assert MODIFIER_TYPES[: len(MODIFIER_SPAN_TYPES)] == MODIFIER_SPAN_TYPES


def test_head_adds_a_span_that_no_pattern_finds():
    example = parse_markup("[Tenderness|s] of the pes anserinus.")
    classes = HEAD_CLASSES["modifier"]
    scores = np.zeros((6, len(classes)), np.float32)
    scores[range(6), [classes.index(name) for name in ["O", "O", "O", "B-body_site", "I-body_site", "O"]]] = 9
    assert list_links(example) == [[]]
    [modifier] = link_example(example, {"modifier": scores}).entities[0].modifiers
    assert (modifier.type, modifier.text) == ("body_site", "pes anserinus")


def test_overlapping_and_unknown_entities_get_only_their_own_types():
    spans = [Span(0, 11, "Drug"), Span(0, 7, "symptom"), Span(0, 11, "device")]
    assert list_links(Example("Insulin NPH 10 units", spans)) == [[("dose", "10 units")], [], []]


def test_language_without_word_list_gets_quantities():
    assert len(load_grammar("fr").class_symbols) < len(load_grammar("en").class_symbols)
    assert list_links(parse_markup("[Paracétamol|m] 500 mg", "fr")) == [[("dose", "500 mg")]]


WORDS = [
    "5",
    "2.5",
    "1,000",
    "mg",
    "L",
    "-",
    "/",
    "(",
    ")",
    "<",
    ".",
    ",",
    "|",
    "daily",
    "left",
    "knee",
    "and",
    "respectively",
    "q4h",
    "x",
    "😀",
    "é",
    "Result",
    "Range",
    "Test",
]


@given(
    st.lists(st.tuples(st.sampled_from(WORDS), st.sampled_from(["", " ", "\t", "\n", "   "])), min_size=1),
    st.data(),
)
def test_modifiers_are_ordered_slices_outside_their_entity(pieces, data):
    text = "".join(map("".join, pieces))
    labels = st.sampled_from(["medication", "procedure", "symptom"])
    ranges = data.draw(
        st.lists(st.tuples(st.integers(0, len(text) - 1), st.integers(1, 6), labels), max_size=6)
    )
    spans = [Span(start, min(start + length, len(text)), label) for start, length, label in ranges]
    document = link_example(Example(text, spans))
    for entity in document.entities:
        assert list(entity.modifiers) == sorted(entity.modifiers, key=lambda each: each.start)
        for each in entity.modifiers:
            assert each.text == document.tokens.text[each.start : each.end] != ""
            assert each.end <= entity.start or each.start >= entity.end
