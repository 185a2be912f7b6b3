"""A teacher that is a BiLSTM-CRF over a frozen transformer's hidden states.

The transformer runs once per text, which is feasible on a CPU. The teacher is discarded after training.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from chartstream.core.arrays import Float32Array
from chartstream.core.progress import track_progress
from chartstream.ner.config import NetworkConfig
from chartstream.ner.token_features import FeaturizedNote
from chartstream.training.auxiliary import list_annotated_heads
from chartstream.training.batches import Targets, Window, build_batches, collate_windows, split_windows
from chartstream.training.config import SERVED_HEAD, DistillationConfig, Schedule
from chartstream.training.datasets import TrainingDataset
from chartstream.training.devices import use_mixed_precision
from chartstream.training.model import Model
from chartstream.training.network import Encoder, Head, Network
from chartstream.training.objectives import SupervisedObjective
from chartstream.training.optimizer import open_optimizer
from chartstream.training.transformer import Transformer

_SHAPE = NetworkConfig(width=128, hidden=128)
_SCHEDULE = Schedule(vector_learning_rate=0, dropout=0.4)
_STATE_SCALE, _FEATURE_DROPOUT, _TOKEN_DROPOUT = 0.3, 0.3, 0.1


class _Adapter(nn.Module):
    """Standardizes the transformer's hidden states and projects them to the word encoding size."""

    mean: Tensor
    scale: Tensor

    def __init__(self, sample: Tensor) -> None:
        super().__init__()
        self.register_buffer("mean", sample.mean(dim=0))
        self.register_buffer("scale", _STATE_SCALE / (sample.std(dim=0, correction=0) + 1e-6))
        self.projection = nn.Linear(sample.shape[1], _SHAPE.width)

    def forward(self, windows: list[Tensor]) -> Tensor:
        scale = self.scale
        states = torch.cat(windows).to(scale.device) - self.mean
        if self.training:
            scale = nn.functional.dropout(scale, _FEATURE_DROPOUT)
            states *= torch.rand_like(states[:, :1]) > _TOKEN_DROPOUT
        return torch.tanh(self.projection(states.mul_(scale)))


@dataclass(frozen=True)
class Teacher:
    model: Model
    transformer: Transformer
    adapter: _Adapter

    @classmethod
    def from_datasets(
        cls,
        student: Model,
        gold: Sequence[TrainingDataset],
        auxiliary_names: tuple[str, ...],
        config: DistillationConfig,
        seed: int,
    ) -> Self:
        """Train a teacher that shares the student's word table and featurizer, but no weights."""
        head = Head(
            tuple(sorted({label for dataset in gold for label in dataset.labels})), _SHAPE, auxiliary_names
        )
        encoder = Encoder(_SHAPE, student.words, student.featurizer.feature_count)
        model = Model(
            _SHAPE, student.words, student.featurizer, Network(student.words, encoder, {SERVED_HEAD: head})
        )
        windows = [
            window
            for dataset in gold
            for window in SupervisedObjective(head, list_annotated_heads(dataset.notes)).iter_windows(
                dataset.notes, model.featurizer
            )
        ]
        transformer = Transformer(config.transformer, config.layers)
        states = transformer.encode_windows(windows)
        teacher = cls(model, transformer, _Adapter(torch.cat(states[::5]).float()))
        teacher._fit_weights(windows, dict(zip(map(id, windows), states, strict=True)), config.epochs, seed)
        return teacher

    @property
    def head(self) -> Head:
        return self.model.head

    def _fit_weights(self, windows: list[Window], states: dict[int, Tensor], epochs: int, seed: int) -> None:
        random, objective = np.random.default_rng(seed), SupervisedObjective(self.model.head)
        batches = [batch for _ in range(epochs) for batch in build_batches(windows, _SCHEDULE.batch, random)]
        with open_optimizer(self.model.network, _SCHEDULE, self.adapter) as optimizer:
            for step, batch in enumerate(track_progress(batches, "Training the teacher"), 1):
                with use_mixed_precision(optimizer.device):
                    adapted = self.adapter([states[id(window)] for window in batch])
                    encoded = optimizer.compute_states(collate_windows(batch, self.model.words), adapted)
                optimizer.apply_gradients(
                    objective.compute_loss(encoded.float(), batch, _SCHEDULE.auxiliary_weight)
                    / _SCHEDULE.batch,
                    step / len(batches),
                )
        self.adapter.eval()

    def featurize_text(self, text: str) -> FeaturizedNote:
        return self.model.featurize_text(text)

    @torch.no_grad()
    def compute_scores(self, notes: Sequence[FeaturizedNote]) -> list[Float32Array]:
        windows = [
            window
            for tokens, features in notes
            for window in split_windows(
                tokens, features, Targets.create_empty(len(tokens)), objective_index=0
            )
        ]
        states, scores = self.transformer.encode_windows(windows), []
        for first in range(0, len(windows), _SCHEDULE.batch):
            batch = slice(first, first + _SCHEDULE.batch)
            inputs = collate_windows(windows[batch], self.model.words)
            scores.append(self.head(self.model.network(inputs, extra_features=self.adapter(states[batch]))))
        return np.split(torch.cat(scores).numpy(), np.cumsum([len(tokens) for tokens, _ in notes]))[:-1]
