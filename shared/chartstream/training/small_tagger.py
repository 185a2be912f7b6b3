"""A small, temporary tagger trained from scratch for experiments."""

from collections.abc import Sequence

import torch

from chartstream.ner.config import NetworkConfig
from chartstream.ner.decoder import NerPrediction
from chartstream.records.notes import Note
from chartstream.training.config import Augment, Corpus, Recipe, Schedule
from chartstream.training.datasets import build_dataset
from chartstream.training.model import Model
from chartstream.training.trainer import train_model
from chartstream.training.tuning import DEFAULT_BIASES, DevSetEvaluator

_SMALL_RECIPE = Recipe(shape=NetworkConfig(width=64, hidden=64))
_UNAUGMENTED_CORPUS = Corpus((), augment=Augment(capitals=0, swaps=0))
_LEARNING_RATE = 0.008


def tag_with_small_tagger(
    train: Sequence[Note], test: Sequence[Note], epochs: int, seed: int
) -> list[NerPrediction]:
    if not any(note.entities for note in train):
        return [NerPrediction([], 0, 0, {}) for _ in test]
    torch.manual_seed(seed)
    schedule = Schedule(epochs=epochs, learning_rate=_LEARNING_RATE, seed=seed)
    model = train_model(
        Model.from_recipe(_SMALL_RECIPE), [build_dataset(_UNAUGMENTED_CORPUS, train)], schedule
    )
    return DevSetEvaluator(model, test).decode_entities(DEFAULT_BIASES)
