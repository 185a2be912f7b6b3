"""Compare ONNX inference with torch, and the compiled loss with autograd."""

from itertools import product

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from chartstream.bundles.bundle import load_bundle
from chartstream.core.errors import ChartstreamError
from chartstream.embeddings.brown import BrownClusters
from chartstream.embeddings.vectors import WordVectors
from chartstream.evaluation.metrics import score_entities
from chartstream.ner.config import DecodingBiases, NetworkConfig
from chartstream.ner.crf import constrain_transitions
from chartstream.ner.tagger import Tagger
from chartstream.text.heads import HEAD_CLASSES
from chartstream.text.tokenizer import tokenize
from chartstream.training.config import SERVED_HEAD, Corpus, Recipe, Tables
from chartstream.training.datasets import read_corpus
from chartstream.training.losses import compute_crf_loss, compute_expected_counts, compute_gold_counts
from chartstream.training.model import Model
from chartstream.training.tuning import DevSetEvaluator
from tests.support import ROOT

pytestmark = pytest.mark.training

TEXT = "No chest pain. Took 2.5 mg of Warfarin.\n\nPseudopseudohypoparathyroidism, señaló. " * 9


@pytest.fixture
def tables(tmp_path):
    random = np.random.default_rng(0)
    for name, words in {"a.vec": ["chest", "pain", "0"], "b.vec": ["Pain", "two-tokens", "warfarin"]}.items():
        WordVectors(words, random.normal(size=(3, 5)).astype(np.float32)).write(tmp_path / name)
    (tmp_path / "brown").write_text("01\tpain\t3\n10\ttook\t2\n")
    assert BrownClusters.read(tmp_path / "brown").paths == {"pain": "01", "took": "10"}
    (tmp_path / "terms.tsv").write_text("term\tclass\tid\nPain, Chest\tsymptom\t1\nwarfarin\tdrug\t2\n")
    return Tables((tmp_path / "a.vec", tmp_path / "b.vec"), tmp_path / "brown", (tmp_path / "terms.tsv",))


def save_model(recipe, directory, parts_of_speech=None):
    torch.manual_seed(0)
    model = Model.from_recipe(recipe, parts_of_speech).attach_heads(
        {SERVED_HEAD: ("a", "b")}, [TEXT], ("status",)
    )
    model.save(directory, DecodingBiases())
    return model


@pytest.mark.parametrize("characters", ["cnn", "lstm", "none"])
@pytest.mark.parametrize("layers", [True, False], ids=["every_layer", "no_tables"])
def test_onnx_scores_match_torch(tmp_path, tables, characters, layers):
    shape = NetworkConfig(characters=characters, parts_of_speech=layers, width=16, hidden=16)
    parts_of_speech = (lambda tokens: tokens.character_classes) if layers else None
    model = save_model(Recipe(shape=shape, tables=tables if layers else Tables()), tmp_path, parts_of_speech)
    tagger, tokens = Tagger.load(tmp_path, parts_of_speech), tokenize(TEXT)
    features = tagger.featurizer.extract_features(tokens)
    [scores] = tagger.encoder.compute_scores([(tokens, features)])
    assert scores.shape == (len(tokens), 5 + len(HEAD_CLASSES["status"]))
    assert scores == pytest.approx(model.compute_scores([(tokens, features)])[0], abs=0.01)


def test_loading_without_required_parts_of_speech_fails(tmp_path):
    save_model(Recipe(shape=NetworkConfig(parts_of_speech=True)), tmp_path)
    with pytest.raises(ChartstreamError, match="part-of-speech"):
        Tagger.load(tmp_path)


def test_tables_join_by_word_and_normalize_inverted_terms(tables):
    model = Model.from_recipe(Recipe(tables=tables))
    tokens = tokenize("PAIN chest took 37.5 unseen")
    rows = model.words.build_inputs(tokens, np.arange(5, dtype=np.int32)).rows
    in_each_file = model.words.quantized_vectors[rows].reshape(5, 2, 5).any(axis=2).tolist()
    assert in_each_file == [[True, True], [True, False], [False, False], [True, False], [False, False]]
    assert model.words.clusters[rows].tolist() == [1, 0, 2, 0, 0]
    assert model.featurizer.gazetteer.find_terms(tokenize("Some chest pains")).ends.tolist() == [3]


def test_int8_quantization_f1_loss_is_bounded():
    bundle, notes = load_bundle("en"), read_corpus(Corpus((ROOT / "labels/dev/written.jsonl",)))
    torch_scores = DevSetEvaluator(Model.load(bundle.directory / "tagger"), notes).compute_scores(
        bundle.tagger.config.biases
    )
    served = score_entities(
        (note.entities for note in notes), (bundle.tagger.tag_tokens(tokenize(note.text)) for note in notes)
    )
    assert served.exact.f1 > torch_scores.exact.f1 - 0.003 > 0.7


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.lists(st.integers(1, 6), min_size=1, max_size=3))
def test_crf_loss_gradient_matches_log_likelihood(seed, lengths):
    torch.manual_seed(seed)
    scores, transitions = (
        torch.randn(sum(lengths), 3, requires_grad=True),
        torch.randn(3, 3, requires_grad=True),
    )
    tags = torch.randint(2, (sum(lengths),), dtype=torch.int32)
    constrained_transitions = transitions + torch.from_numpy(constrain_transitions(np.zeros((3, 3))))
    expected = 0
    for window, gold in zip(scores.split(lengths), tags.split(lengths), strict=True):
        totals = constrained_transitions[0] + window[0]
        for row in window[1:]:
            totals = torch.logsumexp(totals[:, None] + constrained_transitions, dim=0) + row
        path = (
            constrained_transitions[[0, *gold[:-1].tolist()], gold].sum()
            + window[range(len(gold)), gold].sum()
        )
        expected += torch.logsumexp(totals, dim=0) - path
    actual = compute_crf_loss(
        scores, transitions, compute_gold_counts(tags.numpy(), np.int32(lengths), 3), np.int32(lengths)
    )
    torch.testing.assert_close(
        *(torch.autograd.grad(loss, (scores, transitions)) for loss in (actual, expected)), atol=1e-4, rtol=0
    )


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.integers(1, 3))
def test_distillation_gradient_matches_sequence_cross_entropy(seed, length):
    torch.manual_seed(seed)
    student = torch.randn(length, 3, requires_grad=True), torch.randn(3, 3, requires_grad=True)
    teacher = torch.randn(length, 3), torch.randn(3, 3)

    def compute_log_probabilities(scores, transitions):
        constrained_transitions = transitions + torch.from_numpy(constrain_transitions(np.zeros((3, 3))))
        paths = map(list, product(range(3), repeat=length))
        totals = [
            constrained_transitions[[0, *path[:-1]], path].sum() + scores[range(length), path].sum()
            for path in paths
        ]
        return torch.stack(totals).log_softmax(0)

    expected = -(compute_log_probabilities(*teacher).exp() * compute_log_probabilities(*student)).sum()
    lengths = np.int32([length])
    actual = compute_crf_loss(
        *student, compute_expected_counts(teacher[0].numpy(), teacher[1].numpy(), lengths), lengths
    )
    torch.testing.assert_close(
        *(torch.autograd.grad(loss, student) for loss in (actual, expected)), atol=1e-4, rtol=0
    )
