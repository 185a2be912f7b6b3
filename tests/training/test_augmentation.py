import pytest
from hypothesis import given
from hypothesis import strategies as st

from chartstream.records.notes import ModifierSpan, Note, Span
from chartstream.text.layout.edits import Edit
from chartstream.text.tokenizer import tokenize
from chartstream.training.augmentation import Augmenter, edit_note
from chartstream.training.config import Augment

pytestmark = pytest.mark.training

MENTIONS = {"fever": "symptom", "Straße pain": "symptom", "aspirin": "medication"}
SEPARATORS = [", ", " and ", " with the patient ", ".\n", " is a "]
NO_AUGMENTATION = {"capitals": 0, "swaps": 0}


def build_note(parts):
    """Give each mention its index as an attribute, and the modifier `left` before it."""
    text, spans = "", []
    for index, (mention, separator) in enumerate(parts):
        start = len(text) + len("left ")
        modifier = ModifierSpan("laterality", len(text), start - 1)
        spans.append(Span(start, start + len(mention), MENTIONS[mention], {"index": str(index)}, (modifier,)))
        text += f"left {mention}{separator}"
    return Note(id="n", text=text, entities=tuple(spans))


def get_mentions(note):
    return [note.text[span.start : span.end] for span in note.entities]


@given(
    st.lists(st.tuples(st.sampled_from(sorted(MENTIONS)), st.sampled_from(SEPARATORS))), st.integers(0, 99)
)
def test_augmentation_keeps_labels_attributes_and_modifiers_on_their_text(parts, seed):
    note = build_note(parts)
    rates = Augment(capitals=0.3, lowercase=0.3, shorthand=0.5, lists=0.5, swaps=0.5)
    augmented = Augmenter(rates, [note], seed)(note)
    labels = {text.lower(): label for text, label in MENTIONS.items()}
    assert [labels[text.lower()] for text in get_mentions(augmented)] == [
        span.label for span in note.entities
    ]
    assert [span.attributes for span in augmented.entities] == [span.attributes for span in note.entities]
    for span in augmented.entities:
        [modifier] = span.modifiers
        assert augmented.text[modifier.start : span.start].lower() in {"left ", "l "}


@given(st.integers(0, 99))
def test_typos_change_words_but_not_tokens(seed):
    note = build_note([("aspirin", " with the patient "), ("fever", ".")])
    augmented = Augmenter(Augment(typos=1, **NO_AUGMENTATION), [note], seed)(note)
    assert augmented.text != note.text
    words = [tokenize(augmented.text).get_word(index) for index in (1, 6)]
    assert (len(tokenize(augmented.text)), get_mentions(augmented)) == (len(tokenize(note.text)), words)


def test_tables_supply_terms_and_abbreviations(tmp_path):
    (tmp_path / "terms.tsv").write_text("term\tclass\tid\nEliquis\tmedication\t\n")
    (tmp_path / "short.tsv").write_text("term\tclass\tid\npyrex\tFever\t\npt/pt\tthe patient\t\n")
    rates = Augment(
        terms=1,
        term_table=tmp_path / "terms.tsv",
        abbreviations=1,
        abbreviation_table=tmp_path / "short.tsv",
        **NO_AUGMENTATION,
    )
    note = build_note([("aspirin", " with the patient "), ("fever", ".")])
    augmented = Augmenter(rates, [note], seed=0)(note)
    assert augmented.text == "left Eliquis with pt/pt left pyrex."
    assert get_mentions(augmented) == ["Eliquis", "pyrex"]


def test_edit_across_entity_boundary_is_skipped():
    note = Note(id="n", text="left chest pain", entities=(Span(5, 15, "symptom"),))
    edited = edit_note(note, [Edit(0, 10, "LC"), Edit(5, 15, "CP"), Edit(11, 15, "ache")])
    assert (edited.text, get_mentions(edited)) == ("left CP", ["CP"])
