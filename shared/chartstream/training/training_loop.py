"""The training loop."""

from collections.abc import Iterator, Sequence
from itertools import chain, groupby

import numpy as np
import torch
from torch import Tensor

from chartstream.core.progress import track_progress
from chartstream.training.augmentation import Augmenter
from chartstream.training.auxiliary import list_annotated_heads
from chartstream.training.batches import Window, build_batches, collate_windows
from chartstream.training.config import Schedule
from chartstream.training.datasets import TrainingDataset
from chartstream.training.model import Model
from chartstream.training.network import Head
from chartstream.training.objectives import (
    DistillationObjective,
    Objective,
    RehearsalObjective,
    SupervisedObjective,
)
from chartstream.training.optimizer import open_optimizer

_MIN_BATCHES_PER_EPOCH = 30
_TARGET_TOTAL_WINDOWS, _MIN_EPOCHS, _MAX_EPOCHS = 40_000, 5, 20


def run_training_loop(model: Model, datasets: Sequence[TrainingDataset], schedule: Schedule) -> None:
    """Train `model` in place."""
    sampler = _BatchSampler(model, datasets, schedule)
    first_epoch = sampler.sample_epoch()
    epochs = schedule.epochs or min(max(_TARGET_TOTAL_WINDOWS // len(first_epoch), _MIN_EPOCHS), _MAX_EPOCHS)
    batch_size = min(max(len(first_epoch) // _MIN_BATCHES_PER_EPOCH, 2), schedule.batch)
    step_count = epochs * -(-len(first_epoch) // batch_size)
    batches = sampler.iter_batches(first_epoch, batch_size)
    with open_optimizer(model.network, schedule) as optimizer:
        for step, batch in zip(track_progress(range(1, step_count + 1), "Training"), batches, strict=False):
            states = optimizer.compute_states(collate_windows(batch, model.words))
            optimizer.apply_gradients(sampler.compute_loss(states, batch) / batch_size, step / step_count)


class _BatchSampler:
    """Samples batches and computes their loss. Each dataset has an objective."""

    def __init__(self, model: Model, datasets: Sequence[TrainingDataset], schedule: Schedule) -> None:
        self._featurizer = model.featurizer
        self._auxiliary_weight = schedule.auxiliary_weight
        self._random = np.random.default_rng(schedule.seed)
        self._datasets = [
            (dataset, Augmenter(dataset.augment, dataset.notes, schedule.seed)) for dataset in datasets
        ]
        self._objectives = [
            _create_objective(dataset, model.network.heads[dataset.head]) for dataset in datasets
        ]

    def sample_epoch(self) -> list[Window]:
        windows: list[Window] = []
        for objective_index, (dataset, augmenter) in enumerate(self._datasets):
            windows += self._objectives[objective_index].iter_windows(
                map(augmenter, dataset.sample_epoch(self._random)), self._featurizer, objective_index
            )
        return windows

    def iter_batches(self, first_epoch: list[Window], batch_size: int) -> Iterator[list[Window]]:
        for windows in chain([first_epoch], iter(self.sample_epoch, None)):
            yield from build_batches(windows, batch_size, self._random)

    def compute_loss(self, states: Tensor, batch: list[Window]) -> Tensor:
        groups = {
            objective_index: list(windows)
            for objective_index, windows in groupby(batch, key=lambda window: window.objective_index)
        }
        sizes = [sum(len(window.feature_ids) for window in windows) for windows in groups.values()]
        parts = zip(groups.items(), torch.split(states, sizes), strict=True)
        return torch.stack(
            [
                self._objectives[objective_index].compute_loss(group_states, windows, self._auxiliary_weight)
                for (objective_index, windows), group_states in parts
            ]
        ).sum()


def _create_objective(dataset: TrainingDataset, head: Head) -> Objective:
    if dataset.soft_targets is None:
        return SupervisedObjective(head, list_annotated_heads(dataset.notes))
    return (RehearsalObjective if dataset.is_rehearsal else DistillationObjective)(head, dataset.soft_targets)
