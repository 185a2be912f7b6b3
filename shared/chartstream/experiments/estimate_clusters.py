"""Measure estimated F1 on clusters that a small tagger was not trained on."""

from collections.abc import Iterator
from itertools import islice

from chartstream.core.errors import ChartstreamError
from chartstream.core.progress import track_progress
from chartstream.coverage.accuracy import NoteOutcome
from chartstream.coverage.builder import build_reference_note, fit_coverage
from chartstream.coverage.calibration import DEFAULT_CALIBRATION
from chartstream.coverage.calibration_fit import fit_calibration
from chartstream.evaluation.label_map import collect_labels
from chartstream.experiments.estimate import GroupResult, evaluate_group
from chartstream.experiments.folds import Cluster, Folds
from chartstream.experiments.taggers import split_by_source
from chartstream.text.tokenizer import tokenize

_FOLD_COUNT = 3
_MIN_CLUSTER_COUNT = 5  # Leaves each fold three held-out clusters to correlate.
_DEV_FRACTION = 0.15


def train_on_cluster_thirds(folds: Folds, cluster_count: int) -> Iterator[list[GroupResult]]:
    """Train a tagger on each third of the clusters, and yield its results on the other two thirds.

    Each tagger is calibrated as `train` does it, on development notes from its own clusters.

    Raises:
        ChartstreamError: If fewer than `_MIN_CLUSTER_COUNT` clusters have enough entities.
    """
    clusters = folds.build_clusters(cluster_count)
    if len(clusters) < _MIN_CLUSTER_COUNT:
        raise ChartstreamError(
            f"found {len(clusters)} clusters; at least {_MIN_CLUSTER_COUNT} are required. "
            "Raise --k or add notes"
        )
    for fold in track_progress(range(_FOLD_COUNT), "Training"):
        held_out = [cluster for index, cluster in enumerate(clusters) if index % _FOLD_COUNT != fold]
        yield _evaluate_fold(folds, clusters[fold::_FOLD_COUNT], held_out)


def _evaluate_fold(folds: Folds, included: list[Cluster], held_out: list[Cluster]) -> list[GroupResult]:
    trainer, space, labels = folds.trainer, folds.space, collect_labels(folds.notes)
    notes = [note for cluster in included for note in cluster.notes]
    remaining, dev = split_by_source(notes, _DEV_FRACTION, trainer.seed)
    train = trainer.sample_within_budget(remaining)
    coverage = fit_coverage(map(build_reference_note, train), space, trainer.seed)
    tagged = trainer.train_and_tag(train, [*dev, *(note for cluster in held_out for note in cluster.notes)])
    outcomes = (
        NoteOutcome.from_prediction(
            note,
            entities,
            expected_f1,
            coverage.score_features(space.extract_features(tokenize(note.text))).score,
            labels,
        )
        for note, entities, expected_f1 in tagged
    )
    calibration = fit_calibration(list(islice(outcomes, len(dev))), DEFAULT_CALIBRATION, "training")
    return [
        evaluate_group(name, list(islice(outcomes, len(cluster_notes))), calibration, silhouette)
        for name, cluster_notes, silhouette in held_out
    ]
