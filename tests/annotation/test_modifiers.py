import json
from xml.etree import ElementTree

import pytest
from msgspec.structs import replace

from chartstream.annotation.alignment import align_notes
from chartstream.annotation.consensus import build_consensus
from chartstream.annotation.formats.base import ExportBatch
from chartstream.annotation.formats.registry import WRITERS
from chartstream.annotation.formats.relations import list_region_types
from chartstream.annotation.reading import read_annotated
from chartstream.annotation.schema import Schema
from chartstream.annotation.suggestions import export_suggestions
from chartstream.core.errors import ChartstreamError
from chartstream.records.notes import Note
from chartstream.records.results import Entity, Modifier, Result
from recipes.modifiers_data import parse_markup
from tests.annotation.annotators import REVIEWERS
from tests.annotation.notes import save_notes

CLASSES = ("medication", "symptom")
MARKUP = "😀 [Advil|m] ([ibuprofen|m]) {200\r\nmg|dose 1 2} for [pain|s indication 1]. No [rash|s]."

parametrize_tools = pytest.mark.parametrize("tool", ["brat", "label-studio"])


def build_note(markup):
    example = parse_markup(markup)
    return Note(id="n1", text=example.text, entities=tuple(example.spans))


def export_note(note, tool, directory):
    WRITERS[tool](ExportBatch([note], CLASSES, {}, "en-0", list_region_types(CLASSES)), directory)
    REVIEWERS[tool](directory)


@parametrize_tools
@pytest.mark.parametrize("markup", [MARKUP, "No [rash|s]."], ids=["links", "no links"])
def test_modifiers_round_trip(tool, markup, tmp_path):
    export_note(note := build_note(markup), tool, tmp_path)
    assert read_annotated([tmp_path]) == [note]


def test_ehost_leaves_modifiers_unannotated(tmp_path):
    export_note(build_note(MARKUP), "ehost", tmp_path)
    assert [span.modifiers for span in read_annotated([tmp_path])[0].entities] == [None] * 4


def test_configurations_offer_the_types_and_relations(tmp_path):
    for tool in ("brat", "label-studio"):
        export_note(build_note(MARKUP), tool, tmp_path)
    lines = (tmp_path / "annotation.conf").read_text().splitlines()
    assert {"dose", "indication\tArg1:medication|symptom, Arg2:medication|symptom"} <= set(lines)
    config = ElementTree.parse(tmp_path / "config.xml")
    assert config.find(".//Label[@value='dose']") is not None
    assert [each.get("value") for each in config.iter("Relation")] == [
        "modifier",
        "indication",
        "adverse_effect",
    ]


def test_label_studio_accepts_reversed_and_unlabelled_relations(tmp_path):
    export_note(note := build_note(MARKUP), "label-studio", tmp_path)
    tasks = json.loads((tmp_path / "tasks.json").read_bytes())
    for result in (each for each in tasks[0]["annotations"][0]["result"] if each["type"] == "relation"):
        result["from_id"], result["to_id"] = result["to_id"], result["from_id"]
        result |= {"labels": []} if result["labels"] == ["modifier"] else {"direction": "left"}
    (tmp_path / "tasks.json").write_text(json.dumps(tasks))
    assert read_annotated([tmp_path]) == [note]


def test_unlinked_modifier_is_skipped_with_a_warning(tmp_path, caplog):
    export_note(build_note("[Advil|m] {200 mg|dose 1}"), "brat", tmp_path)
    path = tmp_path / "n1.ann"
    path.write_text("".join(line for line in path.read_text().splitlines(True) if not line.startswith("R")))
    assert read_annotated([tmp_path]) == [build_note("[Advil|m] 200 mg")]
    assert "dose region that is linked to no entity" in caplog.text


@pytest.mark.parametrize(
    ("relation", "expected"), [("modifier", ["medication"]), ("Strength-Drug", ["medication", "dose"])]
)
def test_brat_without_index_has_modifiers_only_under_their_relation_name(relation, expected, tmp_path):
    (tmp_path / "n1.txt").write_text("\ufeffAdvil 200 mg")
    (tmp_path / "n1.ann").write_text(
        f"T1\tmedication 1 6\tAdvil\nT2\tdose 7 13\t200 mg\nR1\t{relation} Arg1:T1 Arg2:T2\t\n"
    )
    [note] = read_annotated([tmp_path])
    assert [span.label for span in note.entities] == expected
    linked = build_note("[Advil|m] {200 mg|dose 1}").entities[0].modifiers
    assert note.entities[0].modifiers == (linked if relation == "modifier" else None)


@parametrize_tools
@pytest.mark.parametrize("has_modifiers", [True, False])
def test_suggestions_follow_the_schema(tool, has_modifiers, tmp_path):
    (tmp_path / "schema.toml").write_text(
        f"classes = ['medication']\nmodifiers = {str(has_modifiers).lower()}"
    )
    note = build_note("[Advil|m] {200 mg|dose 1} for pain")
    modifiers = (Modifier("dose", 6, 12, "200 mg"), Modifier("indication", 17, 21, "pain"))
    entities = (Entity(0, 5, "Advil", "medication", modifiers=modifiers), Entity(17, 21, "pain", "symptom"))
    result = Result(id="n1", source="a", revision=0, status="active", model="en-0", entities=entities)
    export_suggestions([note], [result], Schema.load(tmp_path / "schema.toml"), tool, tmp_path / "out")
    REVIEWERS[tool](tmp_path / "out")
    [span] = read_annotated([tmp_path / "out"])[0].entities
    assert span.modifiers == (note.entities[0].modifiers if has_modifiers else None)


def test_json_lines_round_trip(tmp_path):
    note = build_note(MARKUP)
    assert read_annotated([save_notes(tmp_path / "notes.jsonl", [note])]) == [note]


@pytest.mark.parametrize(
    ("modifier", "message"),
    [
        ({"type": "dosage", "start": 6, "end": 9}, "unknown `type`; use one of dose, form"),
        ({"type": "dose", "start": 6, "end": 99}, "6-99, is empty or lies outside"),
        ({"type": "dose", "start": 6}, "invalid entity"),
    ],
)
def test_invalid_modifier_is_rejected(modifier, message, tmp_path):
    entity = {"start": 0, "end": 5, "label": "medication", "modifiers": [modifier]}
    (tmp_path / "notes.jsonl").write_text(json.dumps({"text": "Advil 200 mg", "entities": [entity]}))
    with pytest.raises(ChartstreamError, match=message):
        read_annotated([tmp_path / "notes.jsonl"])


def test_modifiers_key_of_another_shape_is_not_an_error(tmp_path):
    entity = {"start": 0, "end": 4, "label": "symptom", "modifiers": "severe"}
    (tmp_path / "notes.jsonl").write_text(json.dumps({"text": "pain", "entities": [entity]}))
    [span] = read_annotated([tmp_path / "notes.jsonl"])[0].entities
    assert (span.attributes, span.modifiers) == ({"modifiers": "severe"}, None)


def test_consensus_merges_modifiers_and_follows_a_shortened_entity():
    senior = build_note("[Advil|m] {200 mg tablet|dose 1} {PO|route 1} daily for [mild pain|s indication 1]")
    junior = build_note("[Advil|m] {200 mg|dose 1} tablet {PO|form 1} {daily|frequency 1} for mild [pain|s]")
    assert list(build_consensus(align_notes([senior], [junior]))) == [
        build_note(
            "[Advil|m] {200 mg|dose 1} tablet {PO|route 1} {daily|frequency 1} for mild [pain|s indication 1]"
        )
    ]


def test_consensus_keeps_the_only_annotated_modifiers():
    junior = build_note("[Advil|m] {200 mg|dose 1}")
    senior = replace(junior, entities=(replace(junior.entities[0], modifiers=None),))
    assert list(build_consensus(align_notes([senior], [junior]))) == [junior]
    assert list(build_consensus(align_notes([senior], [senior]))) == [senior]
