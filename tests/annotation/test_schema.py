from typing import get_args

import pytest

from chartstream.annotation.schema import Schema
from chartstream.core.errors import ChartstreamError
from chartstream.records.notes import Note, Section
from chartstream.records.results import Acuity, Entity, Experiencer, Negation, Temporality
from chartstream.text.tokenizer import tokenize
from tests.annotation.notes import parse_marked_note
from tests.support import ROOT


def load_schema(tmp_path, content):
    (tmp_path / "schema.toml").write_text(content, encoding="utf-8-sig")
    return Schema.load(tmp_path / "schema.toml")


def filter_entity_texts(schema, markup, sections=()):
    note = parse_marked_note(markup)
    entities = [Entity(s.start, s.end, note.text[s.start : s.end], s.label) for s in note.entities]
    return [entity.text for entity in schema.filter_entities(tokenize(note.text), sections, entities)]


def test_default_schema_lists_every_result_value():
    attributes = Schema.load().attributes
    kinds = {"negation": Negation, "temporality": Temporality, "experiencer": Experiencer, "acuity": Acuity}
    for name, kind in kinds.items():
        assert set(get_args(kind)) <= set(attributes[name])


def test_example_schema_keeps_only_lexicon_matches():
    text = "[Severe CROHN'S|diagnosis], [loose stools], [knee swelling], [fever|other]"
    assert filter_entity_texts(Schema.load(ROOT / "examples/ibd/schema.toml"), text) == [
        "Severe CROHN'S",
        "loose stools",
    ]


def test_listed_section_includes_subsections(tmp_path):
    schema = load_schema(tmp_path, 'classes = ["symptom"]\nsections = ["Review of systems", "diet"]')
    sections = [
        Section(2, 9, "ROS", "review_of_systems", None),
        Section(9, 15, "GI", None, 0),
        Section(15, 23, "Plan", "plan", None),
        Section(23, 30, "DIET", None, None),
    ]
    assert filter_entity_texts(schema, "[a] ROS: [b] GI: [c] Plan: [d] DIET: [e]", sections) == [
        "b",
        "c",
        "e",
    ]


@pytest.mark.parametrize(
    ("doc_type", "expected"),
    [("gi  CLINIC", True), ("Letter [GP]", True), ("Letter G", False), ("Radiology", False), (None, False)],
    ids=str,
)
def test_only_listed_note_types_are_accepted(tmp_path, doc_type, expected):
    schema = load_schema(tmp_path, 'classes = ["symptom"]\nnote_types = ["GI *", "Letter [GP]"]')
    assert schema.accepts_note(Note(id="n1", text="Well.", doc_type=doc_type)) is expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        pytest.param('classes = ["a"]\nsection = ["plan"]', "unknown field `section`", id="misspelt"),
        pytest.param("classes = []", "classes", id="empty"),
        pytest.param('classes = ["a"]\nversion = 2', "version", id="newer"),
        pytest.param("classes = [", "not a valid schema", id="not TOML"),
        pytest.param('classes = ["a"]\nlexicon = "absent.tsv"', "absent.tsv", id="no lexicon"),
        pytest.param('classes = ["a"]\n[attributes]\nsections = ["plan"]', "above", id="below the table"),
        pytest.param('classes = ["a"]\n[attributes]\nlabel = ["x"]', "cannot be", id="reserved"),
    ],
)
def test_invalid_schema_is_rejected(tmp_path, content, message):
    with pytest.raises(ChartstreamError, match=message):
        load_schema(tmp_path, content)
