import pytest

from chartstream.core.errors import ChartstreamError
from chartstream.records.notes import Note, Span
from chartstream.text.tokenizer import tokenize
from chartstream.training.batches import encode_gold_tags
from chartstream.training.config import Corpus, read_recipe
from chartstream.training.datasets import build_dataset, read_corpus
from chartstream.training.pseudo_rehearsal import BigramModel
from tests.annotation.notes import parse_marked_note, save_notes
from tests.support import ROOT

pytestmark = pytest.mark.training


@pytest.mark.parametrize(
    ("prefer", "kept"), [((), "long"), (("short",), "short")], ids=["longest", "preferred"]
)
def test_overlap_resolution_keeps_one_span(prefer, kept):
    note = Note(id="n", text="insulin pump", entities=(Span(0, 7, "short"), Span(0, 12, "long")))
    [flat] = build_dataset(Corpus((), prefer=prefer), [note]).notes
    assert [span.label for span in flat.entities] == [kept]


def test_gold_tags_cover_overlapping_tokens():
    spans = [Span(1, 7, "b"), Span(8, 10, "a"), Span(10, 11, "a"), Span(11, 14, "a")]
    assert encode_gold_tags(tokenize("chest pain ECG x"), spans, ["a", "b"]).tolist() == [3, 4, 1, 0]


def test_bigram_model_omits_words_from_single_note():
    notes = [Note(id="n", text=f"Mr {name} has a cough. {name} rests.") for name in ("Okafor", "Lindqvist")]
    generated = next(BigramModel().add_notes(notes).generate_texts(seed=0))
    assert set(generated.replace(".", " ").split()) == {"Mr", "has", "a", "cough", "rests"}


@pytest.mark.parametrize("path", sorted((ROOT / "recipes").glob("*.toml")), ids=lambda path: path.stem)
def test_shipped_recipes_parse_and_exclude_test_splits(path):
    recipe = read_recipe(path)
    files = [file for corpus in (*recipe.train, *recipe.dev) for file in corpus.files]
    assert files
    assert not [file for file in (*files, *recipe.literature, *recipe.unlabelled) if "test" in file.name]
    texts = (*recipe.pretrain, *(recipe.teacher.texts if recipe.teacher else ()))
    # No score is reported on MedMentions, so both of its splits may be used for training.
    splits = {file.name for text in texts for file in text.files if file.parent.name != "medmentions"}
    assert not [name for name in splits if "test" in name or "dev" in name]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("[schedule]\nepoch = 3", "unknown field `epoch`"),
        ("[shape]\nwidth = 0", "shape.width"),
        ("[tables]\nvectors = [3]", "tables.vectors"),
        ('start = "en"\n[shape]\nwidth = 8', "supplies the shape"),
        ("[schedule]\nseed = -1", "schedule.seed"),
        ("name =", "recipe.toml"),
    ],
    ids=["misspelt_key", "no_width", "number_for_path", "shape_with_start", "negative_seed", "not_toml"],
)
def test_invalid_recipe_error_names_cause(tmp_path, content, cause):
    (tmp_path / "recipe.toml").write_text(content)
    with pytest.raises(ChartstreamError, match=cause):
        read_recipe(tmp_path / "recipe.toml")


def test_unlisted_label_is_dropped_when_another_is_renamed_to_it(tmp_path):
    save_notes(tmp_path / "notes.jsonl", [parse_marked_note("[fever|sign] and [cough|symptom]")])
    [note] = read_corpus(Corpus((tmp_path / "notes.jsonl",), labels={"sign": "symptom"}))
    assert note.entities == (Span(0, 5, "symptom"),)
