import json
from random import Random

import numpy as np
import pytest
import torch

from chartstream.core.errors import ChartstreamError
from chartstream.embeddings.vectors import WordVectors
from chartstream.ner.config import NetworkConfig
from chartstream.text.tokenizer import tokenize
from chartstream.training.batches import Targets, collate_windows, split_windows
from chartstream.training.config import PretrainingCorpus, Recipe, Tables
from chartstream.training.model import Model
from chartstream.training.pretraining import pretrain_encoder
from tests.training.toy_task import run_train_command

pytestmark = pytest.mark.training

DRUGS, SIGNS = ["aspirin", "heparin", "digoxin"], ["cough", "fever", "rash"]


def create_model_and_corpus(tmp_path, phrase_count):
    random, words = Random(0), [*DRUGS, *SIGNS, "takes", "has", "daily", "today"]
    vectors = np.random.default_rng(0).normal(size=(len(words), 16)).astype(np.float32)
    WordVectors(words, vectors).write(tmp_path / "words.vec")
    forms = [*(f"takes {drug} daily" for drug in DRUGS), *(f"has {sign} today" for sign in SIGNS)]
    (tmp_path / "text.jsonl").write_text(
        json.dumps({"text": " ".join(random.choices(forms, k=phrase_count))})
    )
    torch.manual_seed(0)
    model = Model.from_recipe(
        Recipe(shape=NetworkConfig(width=16, hidden=16), tables=Tables((tmp_path / "words.vec",)))
    )
    return model, PretrainingCorpus((tmp_path / "text.jsonl",), repeat=60)


def has_separated_classes(model):
    """Return whether every within-class state distance is below every between-class distance."""
    states = []
    for tokens in map(tokenize, DRUGS + SIGNS):
        windows = list(
            split_windows(
                tokens, model.featurizer.extract_features(tokens), Targets.create_empty(1), objective_index=0
            )
        )
        states.append(model.network(collate_windows(windows, model.words)).detach())
    distances = torch.cdist(torch.cat(states), torch.cat(states))
    return max(distances[:3, :3].max(), distances[3:, 3:].max()) < distances[:3, 3:].min()


@pytest.mark.slow
def test_pretraining_gives_similar_states_to_words_in_similar_contexts(tmp_path):
    model, corpus = create_model_and_corpus(tmp_path, phrase_count=1500)
    assert not has_separated_classes(model)
    pretrain_encoder(model, [corpus], seed=0)
    assert has_separated_classes(model)


def test_pretraining_rejects_short_text(tmp_path):
    model, corpus = create_model_and_corpus(tmp_path, phrase_count=5)
    with pytest.raises(ChartstreamError, match="at least 96 tokens"):
        pretrain_encoder(model, [corpus], seed=0)


@pytest.mark.parametrize(
    ("options", "cause"),
    [((), "needs word vectors"), (("--from", "en"), "cannot be combined")],
    ids=["no_vectors", "from"],
)
@pytest.mark.slow
def test_pretraining_rejects_invalid_configuration(tmp_path, capsys, options, cause):
    (tmp_path / "recipe.toml").write_text('[[pretrain]]\nfiles = ["train.jsonl"]')
    assert run_train_command(tmp_path, "--recipe", str(tmp_path / "recipe.toml"), *options) == 2
    assert cause in capsys.readouterr().err
