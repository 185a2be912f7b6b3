from chartstream.bundles.bundle import load_bundle
from chartstream.ner.components import EntityRecognizer, GivenEntities
from chartstream.records.notes import Note, Span
from chartstream.text.document import Document
from chartstream.text.heads import HEAD_CLASSES
from tests.support import ROOT

NOTE = Note(id="n", text="Denies fever. Hold Lasix 40 mg.", entities=(Span(7, 12, "finding"),))


def process_note(component):
    documents = [Document(Note(id="empty", text="")), Document(NOTE)]
    component.process_batch(documents)
    return documents[1]


def test_predicted_and_given_entities_get_the_same_head_scores():
    tagger = load_bundle("en").tagger
    predicted, given = process_note(EntityRecognizer(tagger)), process_note(GivenEntities(tagger))
    classes = {
        name: [HEAD_CLASSES[name][index] for index in scores.argmax(axis=1)]
        for name, scores in predicted.head_scores.items()
    }
    assert classes.keys() == HEAD_CLASSES.keys()
    assert (classes["negation"][1], classes["status"][4]) == ("negated", "held")
    assert classes["modifier"] == [*["O"] * 5, "B-dose", "I-dose", "O"]
    assert round(predicted.expected_entity_count) == len(predicted.entities) == 2
    assert [entity.label for entity in given.entities] == ["finding"]
    assert all((given.head_scores[name] == predicted.head_scores[name]).all() for name in HEAD_CLASSES)


def test_bundle_without_heads_has_no_head_scores():
    tagger = load_bundle(ROOT / "tests/golden/v1/bundle").tagger
    assert process_note(EntityRecognizer(tagger)).head_scores == {}
    assert process_note(GivenEntities(tagger)).head_scores == {}
