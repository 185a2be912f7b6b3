"""Haridas and Kim's (2020) tagging experiments, with coverage measured on the same folds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import mean
from typing import NamedTuple

import numpy as np
from sklearn.metrics import silhouette_samples

from chartstream.clustering.batch import ClusteringConfig, extract_bags, fit_clustering
from chartstream.core.errors import ChartstreamError
from chartstream.core.progress import track_progress
from chartstream.coverage.builder import build_reference_note, fit_coverage
from chartstream.experiments.taggers import (
    TaggedNote,
    Trainer,
    compute_f1,
    compute_f1_by_source,
    split_by_source,
)
from chartstream.features.extractor import DEFAULT_WEIGHTS, FeatureExtractor
from chartstream.features.space import FeatureSpace
from chartstream.records.notes import Note
from chartstream.text.tokenizer import tokenize
from chartstream.training.datasets import take_word_budget

_DEV_FRACTION, _TEST_FRACTION = 0.1, 0.2
_DEV_WORDS, _TEST_WORDS = 12_000, 30_000
_MIN_ENTITIES = 30


class Cluster(NamedTuple):
    name: str
    notes: list[Note]
    silhouette: float


class SourceLeftOut(NamedTuple):
    source: str
    f1_when_included: float
    f1_when_left_out: float
    coverage_when_included: float
    coverage_when_left_out: float


class ClusterLeftOut(NamedTuple):
    cluster: str
    note_count: int
    silhouette: float
    coverage: float
    f1: float
    dev_f1: float


class WithinCluster(NamedTuple):
    cluster: str
    note_count: int
    entity_count: int
    silhouette: float
    f1: float


@dataclass(frozen=True)
class Folds:
    """Only the vocabulary of `space` is used, not its bundle's tagger or annotated notes."""

    notes: Sequence[Note]
    space: FeatureSpace
    trainer: Trainer

    def leave_each_source_out(self) -> Iterator[SourceLeftOut]:
        remaining, test = split_by_source(self.notes, _TEST_FRACTION, self.trainer.seed)
        sources = sorted({note.source for note in test})
        if len(sources) < 2:
            raise ChartstreamError(
                f"the test split has {len(sources)} sources; at least 2 are required. Add sources or notes"
            )
        tests = {
            name: take_word_budget((each for each in test if each.source == name), _TEST_WORDS)
            for name in sources
        }
        full_train = self.trainer.sample_within_budget(remaining)
        included = self.trainer.train_and_tag(
            full_train, [note for notes in tests.values() for note in notes]
        )
        for source in track_progress(sources, "Leaving sources out"):
            others = self.trainer.sample_within_budget([note for note in remaining if note.source != source])
            left_out = self.trainer.train_and_tag(others, tests[source])
            source_predictions = [each for each in included if each.note.source == source]
            coverages = (
                self._compute_mean_coverage(full_train, source_predictions),
                self._compute_mean_coverage(others, left_out),
            )
            yield SourceLeftOut(
                source, compute_f1_by_source(included)[source], compute_f1(left_out), *coverages
            )

    def leave_each_cluster_out(self, cluster_count: int) -> Iterator[ClusterLeftOut]:
        clusters = self.build_clusters(cluster_count)
        for cluster in track_progress(clusters, "Leaving clusters out"):
            others = [note for other in clusters if other is not cluster for note in other.notes]
            remaining, dev = split_by_source(others, _DEV_FRACTION, self.trainer.seed)
            train, test = (
                self.trainer.sample_within_budget(remaining),
                self._sample_notes(cluster.notes, _TEST_WORDS),
            )
            tagged = self.trainer.train_and_tag(train, [*test, *self._sample_notes(dev, _DEV_WORDS)])
            held_out, dev_predictions = tagged[: len(test)], tagged[len(test) :]
            metrics = (
                cluster.silhouette,
                self._compute_mean_coverage(train, held_out),
                compute_f1(held_out),
                compute_f1(dev_predictions),
            )
            yield ClusterLeftOut(cluster.name, len(cluster.notes), *metrics)

    def train_within_each_cluster(self, cluster_count: int) -> Iterator[WithinCluster]:
        for name, notes, silhouette in track_progress(
            self.build_clusters(cluster_count), "Training within clusters"
        ):
            remaining, test = split_by_source(notes, _TEST_FRACTION, self.trainer.seed)
            tagged = self.trainer.train_and_tag(
                self.trainer.sample_within_budget(remaining), self._sample_notes(test, _TEST_WORDS)
            )
            yield WithinCluster(name, len(notes), _count_entities(notes), silhouette, compute_f1(tagged))

    def build_clusters(self, cluster_count: int) -> list[Cluster]:
        """Cluster the notes, dropping clusters with too few entities for a meaningful F1."""
        extractor = FeatureExtractor(tuple(DEFAULT_WEIGHTS), self.space.vocabulary)
        notes = list(extract_bags(self.notes, extractor))
        space, centroids, *_ = fit_clustering(
            notes, extractor, ClusteringConfig(cluster_count=cluster_count, seed=self.trainer.seed)
        )
        if not 1 < len(centroids) < len(notes):
            raise ChartstreamError(
                f"found {len(centroids)} clusters in {len(notes)} notes; at least 2 clusters and more notes "
                "than clusters are required. Change --k or add notes"
            )
        vectors = space.project_all(note.bags for note in notes)
        rows = centroids.find_nearest_rows(vectors)
        silhouettes = silhouette_samples(vectors, rows)
        clusters = [
            Cluster(
                f"{row} {', '.join(terms[:2])}".strip(),
                [self.notes[index] for index in np.flatnonzero(rows == row).tolist()],
                float(silhouettes[rows == row].mean()),
            )
            for row, terms in enumerate(centroids.terms)
        ]
        clusters = [cluster for cluster in clusters if _count_entities(cluster.notes) >= _MIN_ENTITIES]
        if len(clusters) < 2:
            raise ChartstreamError(
                f"at least 2 clusters with {_MIN_ENTITIES} entities each are required; "
                f"found {len(clusters)}. Lower --k or add notes"
            )
        return clusters

    def _sample_notes(self, notes: Sequence[Note], word_budget: int) -> list[Note]:
        order = np.random.default_rng(self.trainer.seed).permutation(len(notes))
        return take_word_budget((notes[index] for index in order.tolist()), word_budget)

    def _compute_mean_coverage(self, train: Sequence[Note], tagged: Sequence[TaggedNote]) -> float:
        """Return the mean coverage score of `tagged` under a bundle trained on `train`."""
        model = fit_coverage(map(build_reference_note, train), self.space, self.trainer.seed)
        return mean(
            model.score_features(self.space.extract_features(tokenize(each.note.text))).score
            for each in tagged
        )


def _count_entities(notes: Sequence[Note]) -> int:
    return sum(len(note.entities or ()) for note in notes)
