import json
import shlex
import sys

import pytest

from chartstream.core.errors import ChartstreamError
from chartstream.embeddings.brown import BrownClusters
from chartstream.embeddings.vectors import WordVectors
from chartstream.experiments import embeddings
from chartstream.experiments.embeddings_grid import Grid
from chartstream.experiments.embeddings_tags import ExternalPosTagger
from chartstream.text.tokenizer import tokenize
from chartstream_cli.main import main

FIRST_LETTER_COMMAND = [
    sys.executable,
    "-c",
    "import sys; print(*(word[0] for word in sys.stdin.read().split()))",
]


def write_notes(path, texts, prefix="n", label=None):
    """Write `texts` as notes. If `label` is given, annotate each note's second word with it."""
    notes = [{"id": f"{prefix}{index}", "text": text} for index, text in enumerate(texts)]
    for note in notes if label else ():
        note["entities"] = [{"start": 6, "end": note["text"].index(" ", 6), "label": label}]
    path.write_text("".join(f"{json.dumps(note)}\n" for note in notes))
    return str(path)


@pytest.mark.slow
def test_embed_writes_vectors_and_clusters(tmp_path, texts, corpus):
    notes = write_notes(tmp_path / "notes.jsonl", texts)
    assert main(["embed", notes, "--size", "8", "--workers", "2", "--out", f"{tmp_path}/new/v.txt"]) == 0
    assert main(["embed", notes, "--method", "Brown", "--clusters", "4", "--out", f"{tmp_path}/b.gz"]) == 0
    vectors = WordVectors.read(tmp_path / "new/v.txt")
    assert (vectors.words, vectors.vectors.shape[1]) == (corpus.words, 8)
    assert len(set(BrownClusters.read(tmp_path / "b.gz").paths.values())) == 4


@pytest.mark.parametrize("output_name", ["notes.jsonl", "."], ids=["input file", "directory"])
def test_embed_rejects_input_or_directory_as_output(tmp_path, texts, capsys, output_name):
    assert (
        main(["embed", write_notes(tmp_path / "notes.jsonl", texts), "--out", str(tmp_path / output_name)])
        == 2
    )
    assert "--out" in capsys.readouterr().err


def test_grid_builds_full_product_or_varies_one_factor():
    extra_setup_count = (
        2 + 1 + 1
    )  # no vectors with and without characters, Brown clusters, two methods together
    assert len(Grid(["a", "b", "c"]).list_setups()) == 3 * 5 * 5 * 4 * 2 + extra_setup_count
    assert (
        len(Grid(["a", "b", "c"], one_at_a_time=True).list_setups())
        == 1 + (2 + 4 + 4 + 3 + 1) + extra_setup_count
    )


@pytest.mark.slow
def test_external_tagger_assigns_one_tag_per_token():
    tagger = ExternalPosTagger(FIRST_LETTER_COMMAND, ["b a", "", "A cough. A b"])
    assert tagger(tokenize("A cough. A b")).tolist() == [1, 4, 0, 1, 3]
    with pytest.raises(ChartstreamError, match="1 tags for 2 tokens"):
        ExternalPosTagger([sys.executable, "-c", "print('noun')"], ["two tokens"])


@pytest.mark.slow
@pytest.mark.training
def test_experiment_reuses_cached_runs_until_notes_change(tmp_path, texts, capsys, monkeypatch):
    training_calls, score_recipe = [], embeddings.score_recipe
    monkeypatch.setattr(
        embeddings, "score_recipe", lambda *arguments: training_calls.append(1) or score_recipe(*arguments)
    )
    train = write_notes(tmp_path / "train.jsonl", [*texts[:15], "Takes zinc daily."], "train", "Drug")
    dev = write_notes(tmp_path / "dev.jsonl", texts[15:25], "dev", "Drug")
    command = [
        *("experiment", "embeddings", "--train", train, "--dev", dev, "--map", "Drug=medication"),
        *("--corpus", f"own={write_notes(tmp_path / 'notes.jsonl', texts)}", "--corpus", f"own={train}"),
        *("--methods", "glove", "--sizes", "8", "--windows", "1", "--characters", "none", "--min-count", "1"),
        *("--pos-tagger", shlex.join(FIRST_LETTER_COMMAND), "--epochs", "4", "--out", str(tmp_path / "out")),
    ]
    assert main(command) == 0
    report = capsys.readouterr().out
    assert "| own | 12,000 | 13 | 92.3% |" in report  # All but "zinc", which only a labelled note has.
    assert "| own | glove | 8 | 1 | none | parts of speech | 100.0 |" in report
    assert (tmp_path / "out/words.png").read_bytes().startswith(b"\x89PNG")
    assert len(training_calls) == 4

    next((tmp_path / "out/runs").iterdir()).unlink()
    assert main(command) == 0
    assert (capsys.readouterr().out, len(training_calls)) == (report, 5)

    write_notes(tmp_path / "dev.jsonl", texts[25:35], "dev", "Drug")
    assert main(command) == 0
    assert len(training_calls) == 9
