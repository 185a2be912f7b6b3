"""The training objectives: supervised, distillation and rehearsal."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import override

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from chartstream.core.arrays import Int32Array
from chartstream.ner.token_features import TokenFeatures, TokenFeaturizer
from chartstream.records.notes import Note
from chartstream.text.tokenizer import Tokens, tokenize
from chartstream.training.auxiliary import compute_auxiliary_loss, encode_gold_targets
from chartstream.training.batches import Targets, Window, encode_gold_tags, split_windows
from chartstream.training.datasets import SoftTargets
from chartstream.training.losses import (
    compute_crf_loss,
    compute_distillation_loss,
    compute_expected_counts,
    compute_gold_counts,
)
from chartstream.training.network import Head

TagTargets = NDArray[np.int32 | np.float32]


@dataclass(frozen=True)
class Objective(ABC):
    head: Head

    def iter_windows(
        self, notes: Iterable[Note], featurizer: TokenFeaturizer, objective_index: int = 0
    ) -> Iterator[Window]:
        """Yield the windows of `notes`, tagged with `objective_index` to route their loss in a batch."""
        for note in notes:
            tokens = tokenize(note.text)
            features = featurizer.extract_features(tokens)
            yield from split_windows(
                tokens, features, self._build_targets(note, tokens, features), objective_index
            )

    def compute_loss(self, states: Tensor, windows: Sequence[Window], auxiliary_weight: float) -> Tensor:
        tags, auxiliary = map(np.concatenate, zip(*(window.targets for window in windows), strict=True))
        lengths = np.array([len(window.feature_ids) for window in windows], np.int32)
        scores, logits = self.head(states).tensor_split([self.head.tag_count], dim=1)
        auxiliary_loss = compute_auxiliary_loss(logits, auxiliary, self.head.auxiliary_names)
        return self._compute_score_loss(scores, tags, lengths) + auxiliary_weight * auxiliary_loss

    @abstractmethod
    def _build_targets(self, note: Note, tokens: Tokens, features: TokenFeatures) -> Targets: ...

    @abstractmethod
    def _compute_score_loss(self, scores: Tensor, targets: TagTargets, lengths: Int32Array) -> Tensor: ...


@dataclass(frozen=True)
class SupervisedObjective(Objective):
    annotated_heads: frozenset[str] = frozenset()

    @override
    def _build_targets(self, note: Note, tokens: Tokens, features: TokenFeatures) -> Targets:
        spans = note.entities or ()
        return Targets(
            encode_gold_tags(tokens, spans, self.head.labels),
            encode_gold_targets(tokens, spans, self.head.auxiliary_names, self.annotated_heads),
        )

    @override
    def _compute_score_loss(self, scores: Tensor, targets: TagTargets, lengths: Int32Array) -> Tensor:
        target = compute_gold_counts(targets.astype(np.int32), lengths, scores.shape[1])
        return compute_crf_loss(scores, self.head.transitions, target, lengths)


@dataclass(frozen=True)
class DistillationObjective(Objective):
    """Matches the teacher's full distribution, which keeps confidences calibrated."""

    soft_targets: SoftTargets

    @override
    def _build_targets(self, note: Note, tokens: Tokens, features: TokenFeatures) -> Targets:
        return Targets(self.soft_targets.scores[note.id], self.soft_targets.auxiliary[note.id])

    @override
    def _compute_score_loss(self, scores: Tensor, targets: TagTargets, lengths: Int32Array) -> Tensor:
        target = compute_expected_counts(targets.astype(np.float32), self.soft_targets.transitions, lengths)
        return compute_crf_loss(scores, self.head.transitions, target, lengths)


@dataclass(frozen=True)
class RehearsalObjective(DistillationObjective):
    """Matches the model's earlier emission scores for the labels that it inherited."""

    @override
    def _compute_score_loss(self, scores: Tensor, targets: TagTargets, lengths: Int32Array) -> Tensor:
        return compute_distillation_loss(scores, targets.astype(np.float32), self.head.inherited_tags)
