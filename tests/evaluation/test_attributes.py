import json

import pytest

from chartstream.evaluation.breakdown import evaluate
from chartstream.records.notes import ModifierSpan, Note, Span
from chartstream.records.results import Entity, Modifier, Result
from chartstream_cli.main import main


def evaluate_entities(spans, entities, **options):
    note = Note(id="n", text="x" * 100, entities=tuple(spans))
    result = Result(id="n", source="s", revision=0, status="active", model="m", entities=tuple(entities))
    return evaluate([note], [result], **options)


def build_drug(start, *modifiers, label="medication", **fields):
    links = tuple(Modifier(name, first, last, "") for name, first, last in modifiers)
    return Entity(start, start + 5, "", label, modifiers=links, **fields)


def build_gold_drug(start, *modifiers, **attributes):
    return Span(start, start + 5, "medication", attributes, tuple(ModifierSpan(*each) for each in modifiers))


def test_gold_without_attributes_or_modifiers_scores_neither():
    evaluation = evaluate_entities(
        [Span(0, 5, "medication")], [build_drug(0, ("dose", 6, 9), negation="found", status="active")]
    )
    assert (evaluation.attributes, evaluation.modifiers) == ({}, None)


def test_assertion_is_scored_on_paired_entities_that_have_it():
    gold = [
        build_gold_drug(0, negation="negated", affirmed="false"),
        build_gold_drug(10, negation="negated"),
        build_gold_drug(20),
        build_gold_drug(30, negation="negated"),
    ]
    entities = [
        build_drug(0, negation="negated", affirmed=False),
        build_drug(12, negation="found", affirmed=True),
        build_drug(20, negation="negated", affirmed=False),
    ]
    attributes = evaluate_entities(gold, entities).attributes
    assert {name: (each.entities, each.accuracy) for name, each in attributes.items()} == {
        "affirmed": (1, 1),
        "negation": (2, 0.5),
    }
    negated = attributes["negation"].by_value["negated"]
    assert (negated.precision, negated.recall) == (1, 0.5)


def test_status_is_wrong_where_gold_that_uses_it_leaves_it_out():
    gold = [build_gold_drug(0, status="held"), build_gold_drug(10), build_gold_drug(20)]
    entities = [build_drug(0, status="held"), build_drug(10, status="held"), build_drug(20)]
    status = evaluate_entities(gold, entities).attributes["status"]
    assert (status.entities, status.accuracy, status.by_value["held"].precision) == (2, 0.5, 0.5)


def test_degree_of_a_relative_matches_a_gold_relative():
    evaluation = evaluate_entities(
        [build_gold_drug(0, experiencer="relative")], [build_drug(0, experiencer="first_degree_relative")]
    )
    assert evaluation.attributes["experiencer"].accuracy == 1


@pytest.mark.parametrize(
    ("entities", "exact_count", "overlap_count"),
    [
        pytest.param([build_drug(0, ("dose", 6, 11))], 1, 1, id="equal"),
        pytest.param([build_drug(0, ("dose", 6, 8))], 0, 1, id="overlapping span"),
        pytest.param([build_drug(2, ("dose", 6, 11))], 1, 1, id="overlapping entity"),
        pytest.param([build_drug(0, ("dose", 11, 14))], 0, 0, id="adjacent span"),
        pytest.param([build_drug(0, ("route", 6, 11))], 0, 0, id="wrong type"),
        pytest.param([build_drug(0), build_drug(20, ("dose", 6, 11))], 0, 0, id="wrong entity"),
    ],
)
def test_modifier_link_needs_the_right_entity_type_and_span(entities, exact_count, overlap_count):
    gold = [build_gold_drug(0, ("dose", 6, 11)), build_gold_drug(20)]
    dose = evaluate_entities(gold, entities).modifiers.by_type["dose"]
    assert (dose.gold, dose.exact.matched, dose.overlap.matched) == (1, exact_count, overlap_count)


def test_links_of_missed_and_spurious_entities_count_except_among_paired_entities():
    gold = [build_gold_drug(0, ("dose", 6, 11)), build_gold_drug(20, ("dose", 26, 30))]
    entities = [
        build_drug(0, ("dose", 6, 11)),
        build_drug(40, ("dose", 46, 50)),
        build_drug(60, ("dose", 66, 70), label="unscored"),
    ]
    modifiers = evaluate_entities(gold, entities).modifiers
    assert (modifiers.overlap.precision, modifiers.overlap.recall) == (0.5, 0.5)
    assert modifiers.paired_entities.overlap.f1 == 1


def test_command_reports_attributes_and_modifiers(tmp_path, capsys):
    entities = [
        {"start": 11, "end": 16, "label": "symptom", "negation": "negated", "affirmed": False},
        {
            "start": 24,
            "end": 31,
            "label": "medication",
            "modifiers": [{"type": "dose", "start": 32, "end": 37}],
        },
    ]
    path = tmp_path / "gold.jsonl"
    path.write_text(
        json.dumps({"id": "n", "text": "She denies fever. Takes aspirin 81 mg.", "entities": entities})
    )
    assert main(["evaluate", str(path), "--given-entities", "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["attributes"]["affirmed"]["accuracy"], report["modifiers"]["by_type"]["dose"]["gold"]) == (
        1,
        1,
    )
    assert main(["evaluate", str(path)]) == 0
    assert {"attribute", "modifier", "negated", "dose"} <= set(capsys.readouterr().out.split())
