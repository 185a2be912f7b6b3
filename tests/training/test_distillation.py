"""Distillation tests use a tiny, randomly initialized BERT, so nothing is downloaded."""

import json
from string import ascii_lowercase

import numpy as np
import pytest
import torch
from transformers import BertConfig, BertModel, BertTokenizer

from chartstream.bundles.bundle import load_bundle
from chartstream.core.errors import ChartstreamError
from chartstream.text.tokenizer import tokenize
from chartstream.training.batches import Targets, Window
from chartstream.training.transformer import Transformer
from chartstream_cli.main import main
from tests.training.toy_task import ANIMALS, ENGLISH, predict_mentions, write_annotated_notes

pytestmark = [pytest.mark.training, pytest.mark.slow]

RECIPE = """
[shape]
width = 16
hidden = 16

[schedule]
epochs = 12
learning_rate = 0.02
dropout = 0

[[train]]
files = ["train.jsonl"]
repeat = 0.01

[[dev]]
files = ["dev.jsonl"]

[teacher]
transformer = "{bert}"
layers = [1, 2]
epochs = 40

[[teacher.texts]]
files = ["text.jsonl"]
capitals = 0.3
"""


@pytest.fixture
def bert(tmp_path):
    subwords = [
        "[PAD]",
        "[UNK]",
        "[CLS]",
        "[SEP]",
        "[MASK]",
        *ascii_lowercase,
        *(f"##{x}" for x in ascii_lowercase),
    ]
    BertTokenizer({subword: index for index, subword in enumerate(subwords)}).save_pretrained(
        tmp_path / "bert"
    )
    torch.manual_seed(0)
    config = BertConfig(
        vocab_size=len(subwords),
        hidden_size=16,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=16,
    )
    BertModel(config).save_pretrained(tmp_path / "bert")
    return tmp_path / "bert"


def create_window(text):
    tokens = tokenize(text)
    return Window(
        tokens, 0, np.zeros((len(tokens), 2), np.int32), Targets.create_empty(len(tokens)), objective_index=0
    )


def test_student_learns_from_teacher_soft_targets(tmp_path, bert):
    write_annotated_notes(tmp_path / "train.jsonl", ENGLISH, 30)
    write_annotated_notes(tmp_path / "dev.jsonl", ENGLISH, 10)
    texts = [sentence.format(animal) for sentence in ENGLISH for animal in ANIMALS] * 3
    (tmp_path / "text.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    (tmp_path / "recipe.toml").write_text(RECIPE.format(bert=bert))
    assert main(["train", "--recipe", str(tmp_path / "recipe.toml"), "--out", str(tmp_path / "site")]) == 0
    bundle = load_bundle(tmp_path / "site")
    assert bundle.manifest.scores["dev"]["farm"]["f1"] > 0.9
    assert predict_mentions(bundle, "HE WAS BITTEN BY A GOAT AND GIVEN AMOXICILLIN.") == [("GOAT", "animal")]
    assert bundle.coverage.annotated.count_by_source().keys() == {"farm"}


def test_transformer_states_are_per_token_and_batch_independent(bert):
    transformer = Transformer(str(bert), layers=(1, 2))
    texts = ["pseudopseudohypoparathyroidism " * 30, "No \u200b fever \ufffd.", "x"]
    batched = transformer.encode_windows([create_window(text) for text in texts])
    assert [each.shape for each in batched] == [(len(tokenize(text)), 32) for text in texts]
    torch.testing.assert_close(
        batched[1], transformer.encode_windows([create_window(texts[1])])[0], atol=0.05, rtol=0
    )


def test_transformer_rejects_missing_layers(bert):
    with pytest.raises(ChartstreamError, match="no weights for 3 layers"):
        Transformer(str(bert), layers=(3,))


def test_transformer_rejects_pickled_weights(bert):
    torch.save(BertModel.from_pretrained(bert).state_dict(), bert / "pytorch_model.bin")
    (bert / "model.safetensors").unlink()
    with pytest.raises(ChartstreamError, match="safetensors"):
        Transformer(str(bert), layers=(1,))
