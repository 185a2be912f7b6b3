"""Label notes with a model's scores, for distillation and for rehearsal."""

from collections.abc import Iterable, Sequence
from itertools import batched
from typing import Protocol

import numpy as np

from chartstream.core.arrays import Float32Array
from chartstream.core.progress import track_progress
from chartstream.ner.crf import OUTSIDE
from chartstream.ner.token_features import FeaturizedNote
from chartstream.records.notes import Note
from chartstream.training.auxiliary import build_soft_targets
from chartstream.training.datasets import SoftTargets
from chartstream.training.losses import compute_expected_counts
from chartstream.training.network import Head

_NOTES_PER_BATCH = 64


class Scorer(Protocol):
    """A `Model` or a `Teacher`."""

    @property
    def head(self) -> Head: ...

    def featurize_text(self, text: str) -> FeaturizedNote: ...

    def compute_scores(self, notes: Sequence[FeaturizedNote]) -> list[Float32Array]: ...


def predict_soft_targets(model: Scorer, notes: Iterable[Note]) -> SoftTargets:
    """Return the model's scores for `notes`, whose ids must be unique."""
    head = model.head
    transitions = head.transitions.numpy(force=True).copy()
    targets = SoftTargets(head.labels, {}, {}, transitions)
    for batch in track_progress(list(batched(notes, _NOTES_PER_BATCH, strict=False)), "Labelling notes"):
        inputs = [model.featurize_text(note.text) for note in batch]
        for note, (_, features), all_scores in zip(batch, inputs, model.compute_scores(inputs), strict=True):
            scores, logits = map(np.ascontiguousarray, np.hsplit(all_scores, [head.tag_count]))
            marginals = compute_expected_counts(scores, transitions, np.diff(features.windows)).tags
            targets.scores[note.id] = scores
            targets.auxiliary[note.id] = build_soft_targets(
                logits, 1 - marginals[:, OUTSIDE], head.auxiliary_names
            )
    return targets
