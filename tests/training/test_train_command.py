import gzip
import re

import pytest

from chartstream.annotation.reading import read_annotated
from chartstream.bundles.bundle import load_bundle
from chartstream.evaluation.metrics import score_entities
from chartstream.text.tokenizer import tokenize
from chartstream_cli.main import main
from recipes.replay_notes import REPLAY_FILE, encode_replay_notes
from tests.annotation.notes import parse_marked_note, save_notes
from tests.support import ROOT
from tests.training.toy_task import SPANISH, predict_mentions, run_train_command

pytestmark = pytest.mark.training


@pytest.mark.slow
def test_train_learns_new_label_from_few_notes(tmp_path):
    assert run_train_command(tmp_path, "--epochs", "6") == 0
    bundle = load_bundle(tmp_path / "site")
    assert (bundle.manifest.name, bundle.manifest.language, bundle.manifest.labels) == (
        "site",
        "en",
        ("animal",),
    )
    assert predict_mentions(bundle, "She keeps a goat at home and has a fever.") == [("goat", "animal")]


@pytest.mark.slow
def test_fine_tuning_adds_label_and_keeps_base_labels(tmp_path):
    assert run_train_command(tmp_path, "--from", "en", "--epochs", "8") == 0
    before, after = load_bundle("en"), load_bundle(tmp_path / "site")
    assert predict_mentions(after, "He was bitten by a dog and given ibuprofen.") == [
        ("dog", "animal"),
        ("ibuprofen", "medication"),
    ]
    assert after.coverage.annotated.count_by_source().keys() == {
        "farm",
        *before.coverage.annotated.count_by_source(),
    }
    notes = read_annotated([ROOT / "labels/dev/written.jsonl"])
    base_f1, fine_tuned_f1 = (
        score_entities(
            (note.entities for note in notes), (each.tagger.tag_tokens(tokenize(note.text)) for note in notes)
        ).exact.f1
        for each in (before, after)
    )
    assert fine_tuned_f1 > base_f1 - 0.01
    assert after.tagger.config.heads == before.tagger.config.heads


@pytest.mark.slow
def test_site_labels_override_the_base_bundle(tmp_path, capsys):
    sentences = [
        f"{subject} {verb} [{mention}|diagnosis] and takes [aspirin|medication], with a [cough|symptom]."
        for subject in ("She", "He", "The patient")
        for verb in ("has", "reports", "denies")
        for mention in ("fever", "nausea")
    ]
    # No model can learn both labels of a repeated text.
    contradictions = [
        f"Seen for [{name}|{label}]." for name in ("rash", "gout") for label in ("diagnosis", "symptom")
    ]
    save_notes(tmp_path / "site.jsonl", list(map(parse_marked_note, sentences + contradictions)))
    options = ["--from", "en", "--epochs", "6", "--out", str(tmp_path / "site")]
    assert main(["train", "--train", str(tmp_path / "site.jsonl"), *options]) == 0
    mentions = predict_mentions(
        load_bundle(tmp_path / "site"), "Her son has fever and takes Lasix, with dizziness."
    )
    assert mentions == [("fever", "diagnosis"), ("Lasix", "medication"), ("dizziness", "symptom")]
    output = capsys.readouterr().out
    assert "Held out" in output
    assert set(re.findall(r"Not learned: .*: '(\w+)' is still", output)) <= {"rash", "gout"}


def test_replay_notes_are_the_model_written_training_notes():
    assert gzip.decompress(REPLAY_FILE.read_bytes()) == encode_replay_notes()


def test_teacher_without_annotated_corpus_is_rejected(tmp_path, capsys):
    (tmp_path / "recipe.toml").write_text(
        '[[train]]\nfiles = ["a.jsonl"]\nsynthetic = true\n[teacher]\ntransformer = "bert"\n'
        '[[teacher.texts]]\nfiles = ["b.jsonl"]'
    )
    assert main(["train", "--recipe", str(tmp_path / "recipe.toml"), "--out", str(tmp_path / "site")]) == 2
    assert "[teacher] has no annotated corpus" in capsys.readouterr().err


@pytest.mark.slow
def test_spanish_note_selects_spanish_base_bundle(tmp_path):
    assert (
        run_train_command(tmp_path, "--epochs", "1", "--map", "animal=beast", sentences=SPANISH, count=1) == 0
    )
    manifest = load_bundle(tmp_path / "site").manifest
    assert (manifest.language, manifest.labels) == ("es", ("beast",))


@pytest.mark.slow
def test_recipe_without_tables_is_reproducible(tmp_path):
    (tmp_path / "recipe.toml").write_text("[shape]\nwidth = 8\nhidden = 8\n[schedule]\nepochs = 1")
    hashes = set()
    for _ in range(2):
        assert run_train_command(tmp_path, "--recipe", str(tmp_path / "recipe.toml"), count=4) == 0
        hashes.add(load_bundle(tmp_path / "site").manifest.hash)
    assert len(hashes) == 1
    assert (tmp_path / "site").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--labels", "plant"], "no annotation has the label plant"),
        (["--labels", "animal,plnat"], "plnat"),
        (["--map", "anmial=x"], "anmial"),
        (["--from", "nowhere"], "nowhere"),
    ],
    ids=["nothing_to_learn", "misspelt_choice", "misspelt_label", "missing_base"],
)
def test_invalid_option_error_names_cause(tmp_path, capsys, options, cause):
    assert run_train_command(tmp_path, *options) == 2
    assert cause in capsys.readouterr().err


def test_non_bundle_output_directory_is_rejected(tmp_path, capsys):
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "thesis.txt").touch()
    assert run_train_command(tmp_path) == 2
    assert "not a bundle" in capsys.readouterr().err


def test_label_options_without_train_files_are_rejected(tmp_path, capsys):
    recipe = str(ROOT / "recipes" / "bc5cdr.toml")
    assert main(["train", "--recipe", recipe, "--labels", "Disease", "--out", str(tmp_path)]) == 2
    assert "In a recipe" in capsys.readouterr().err
