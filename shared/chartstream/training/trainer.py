"""Train a model on prepared datasets."""

from collections import defaultdict
from collections.abc import Sequence

import torch

from chartstream.core.errors import ChartstreamError
from chartstream.evaluation.metrics import Scores
from chartstream.ner.config import DecodingBiases
from chartstream.ner.token_features import PartsOfSpeech
from chartstream.text.heads import HEAD_CLASSES
from chartstream.training.auxiliary import list_learnable_heads
from chartstream.training.config import SERVED_HEAD, Recipe, Schedule
from chartstream.training.datasets import TrainingDataset, build_dataset, read_corpus
from chartstream.training.model import Model
from chartstream.training.network import Head
from chartstream.training.training_loop import run_training_loop
from chartstream.training.tuning import DevSetEvaluator

MAX_LABELS = 200


def train_model(base_model: Model, datasets: Sequence[TrainingDataset], schedule: Schedule) -> Model:
    """Train one CRF head per label set on the encoder of `base_model`.

    Args:
        base_model: Supplies the encoder, which is shared and modified in place.
        datasets: Training data. Each dataset names its head.
        schedule: Epochs, learning rates, dropout and seed.
    """
    model = attach_dataset_heads(base_model, datasets)
    run_training_loop(model, datasets, schedule)
    return model


def attach_dataset_heads(
    base_model: Model, datasets: Sequence[TrainingDataset], inherited_head: Head | None = None
) -> Model:
    """Return a model with the heads that `datasets` need, and the labels and heads of `inherited_head`.

    Raises:
        ChartstreamError: If the served head has no labels, a head has more than `MAX_LABELS`, or the teacher
            lacks one of its head's labels.
    """
    labels: dict[str, set[str]] = defaultdict(set)
    for dataset in datasets:
        labels[dataset.head] |= dataset.labels
    if not labels[SERVED_HEAD]:
        raise ChartstreamError("the training notes have no entities. Pass annotated notes to --train.")
    if inherited_head is not None:
        labels[SERVED_HEAD].update(inherited_head.labels)
    if (label_count := max(map(len, labels.values()))) > MAX_LABELS:
        raise ChartstreamError(
            f"the notes have {label_count} labels; the maximum is {MAX_LABELS}. Select some with --labels."
        )
    for dataset in datasets:
        if dataset.soft_targets and (missing_labels := labels[dataset.head] - dataset.labels):
            raise ChartstreamError(
                f"the teacher has no training data for the labels {', '.join(sorted(missing_labels))}. "
                "Add a non-synthetic [[train]] corpus that has them."
            )
    texts = [note.text for dataset in datasets if not dataset.soft_targets for note in dataset.notes]
    return base_model.attach_heads(
        {head: tuple(sorted(names)) for head, names in labels.items()},
        texts,
        select_auxiliary_heads(datasets, inherited_head.auxiliary_names if inherited_head else ()),
    )


def select_auxiliary_heads(
    datasets: Sequence[TrainingDataset], inherited_heads: tuple[str, ...] = ()
) -> tuple[str, ...]:
    """Return `inherited_heads`, and the heads that the served head's notes have enough examples of."""
    notes = (note for dataset in datasets if dataset.head == SERVED_HEAD for note in dataset.notes)
    names = list_learnable_heads(notes).union(inherited_heads)
    return tuple(name for name in HEAD_CLASSES if name in names)


def score_recipe(recipe: Recipe, parts_of_speech: PartsOfSpeech | None = None) -> Scores:
    """Train from scratch in memory, and score on the recipe's dev notes without decoding biases."""
    torch.manual_seed(recipe.schedule.seed)
    datasets = [build_dataset(corpus, read_corpus(corpus)) for corpus in recipe.train]
    model = train_model(Model.from_recipe(recipe, parts_of_speech), datasets, recipe.schedule)
    return DevSetEvaluator(
        model, [note for corpus in recipe.dev for note in read_corpus(corpus)]
    ).compute_scores(DecodingBiases())
