"""Write a bundle's feature space, centroids and coverage model, or refit them to a site's notes."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

from chartstream.bundles.bundle import Bundle, list_shipped_bundles, load_bundle
from chartstream.bundles.manifest import Manifest, write_manifest
from chartstream.clustering.batch import (
    DEFAULT_CLUSTER_COUNT,
    Clustering,
    ClusteringConfig,
    extract_bags,
    fit_clustering,
)
from chartstream.clustering.centroids import Centroids
from chartstream.clustering.out_of_core import MAX_FIT_NOTES
from chartstream.core.reservoir import Reservoir
from chartstream.coverage.accuracy import NoteOutcome
from chartstream.coverage.builder import build_reference_note, fit_coverage, iter_reference_notes
from chartstream.coverage.calibration import DEFAULT_CALIBRATION, Calibration
from chartstream.coverage.calibration_fit import fit_calibration
from chartstream.coverage.model import CoverageModel
from chartstream.evaluation.label_map import collect_labels
from chartstream.features.extractor import DEFAULT_WEIGHTS, Bags, FeatureExtractor
from chartstream.features.space import FeatureSpace
from chartstream.features.vocabulary import Vocabulary
from chartstream.features.vocabulary_fit import (
    LEXICON_CLINICAL_FRACTION,
    collect_lexicon_stems,
    fit_vocabulary,
)
from chartstream.records.notes import Note
from chartstream.text.tokenizer import tokenize

_NOTES_PER_CLUSTER = 5
_MIN_TRAFFIC_NOTES = 500
_MIN_JACCARD_OVERLAP = 0.2


def write_coverage_parts(
    directory: Path,
    annotated: Sequence[Note],
    *,
    language: str,
    unlabelled: Iterable[Note] = (),
    medical_terms: Iterable[str] = (),
    literature: Iterable[str] = (),
    base: Bundle | None = None,
    seed: int = 0,
) -> None:
    """Write the `space`, `centroids` and `coverage` subdirectories of `directory`.

    Args:
        annotated: The only notes that count towards coverage.
        unlabelled: A sample of traffic, to which the space and centroids are fitted.
        medical_terms: Lexicon terms to add to the vocabulary.
        literature: If not empty, a new vocabulary is fitted to it. Otherwise the shipped vocabulary of
            `language` is used, or, if there is none, one is fitted to the notes.
        base: If given, its space, centroids and annotated notes are kept.

    Raises:
        ChartstreamError: If there are no annotated notes.
    """
    reference_notes = map(build_reference_note, annotated)
    if base is None:
        traffic: Reservoir[Note] = Reservoir(MAX_FIT_NOTES, seed)
        traffic.extend(unlabelled)
        if len(traffic.items) < _MIN_TRAFFIC_NOTES:
            traffic.extend(annotated)
        vocabulary = _build_vocabulary(
            language, annotated, traffic.items, medical_terms, list(literature), seed
        )
        space, centroids, *_ = _fit_clusters(traffic.items, vocabulary, seed)
        coverage = fit_coverage(reference_notes, space, seed)
    else:
        space, centroids = base.space, base.centroids
        coverage = fit_coverage(chain(iter_reference_notes(base.coverage), reference_notes), space, seed)
    space.save(directory / "space")
    centroids.save(directory / "centroids")
    coverage.save(directory / "coverage")


def write_calibration(directory: Path, held_out: Sequence[Note], base: Bundle | None = None) -> None:
    """Calibrate the tagger in `directory` on annotated notes that it was not trained on.

    Call this after `write_coverage_parts`.

    Args:
        held_out: Each source is scored on the labels that it uses.
        base: The bundle that training started from. Its calibration is the prior of the fit.
    """
    # Deferred import: `cluster` uses this module and does not need ONNX Runtime.
    from chartstream.ner.tagger import Tagger

    tagger, space = Tagger.load(directory / "tagger"), FeatureSpace.load(directory / "space")
    coverage, outcomes = CoverageModel.load(directory / "coverage", space.vocabulary), []
    for source in sorted({note.source for note in held_out}):
        notes = [note for note in held_out if note.source == source]
        labels = collect_labels(notes)
        for note in notes:
            tokens = tokenize(note.text)
            prediction = tagger.predict_entities(tokens)
            similarity, domain = coverage.assess_features(space.extract_features(tokens))
            outcomes.append(
                NoteOutcome.from_prediction(
                    note,
                    prediction.entities,
                    prediction.expected_f1,
                    similarity.score,
                    labels,
                    domain.language_score,
                )
            )
    fit_calibration(outcomes, base.calibration if base else DEFAULT_CALIBRATION, "training").save(directory)


def _build_vocabulary(
    language: str,
    annotated: Sequence[Note],
    traffic: Sequence[Note],
    medical_terms: Iterable[str],
    literature: Sequence[str],
    seed: int,
) -> Vocabulary:
    lexicon = collect_lexicon_stems(medical_terms)
    if not literature and language in list_shipped_bundles():
        return load_bundle(language).space.vocabulary.with_stems(lexicon, LEXICON_CLINICAL_FRACTION)
    return fit_vocabulary(lexicon, annotated, literature or [note.text for note in traffic], seed)


def _fit_clusters(notes: Sequence[Note], vocabulary: Vocabulary, seed: int) -> Clustering:
    extractor = FeatureExtractor(tuple(DEFAULT_WEIGHTS), vocabulary)
    config = ClusteringConfig(
        cluster_count=min(DEFAULT_CLUSTER_COUNT, 1 + len(notes) // _NOTES_PER_CLUSTER), seed=seed
    )
    return fit_clustering(list(extract_bags(notes, extractor)), extractor, config)


def inherit_cluster_ids(
    base: Bundle, space: FeatureSpace, centroids: Centroids, notes: Sequence[Bags]
) -> Centroids:
    """Return `centroids` with the ids of the `base` clusters that contain mostly the same `notes`.

    Unmatched clusters get ids above the highest id of `base`.
    """
    shared_counts = np.zeros((len(centroids), len(base.centroids)))
    rows = centroids.find_nearest_rows(space.project_all(notes))
    np.add.at(shared_counts, (rows, base.centroids.find_nearest_rows(base.space.project_all(notes))), 1)
    overlap = shared_counts / np.maximum(
        shared_counts.sum(axis=0) + shared_counts.sum(axis=1, keepdims=True) - shared_counts, 1
    )
    new_rows, old_rows = linear_sum_assignment(overlap, maximize=True)
    matched = overlap[new_rows, old_rows] >= _MIN_JACCARD_OVERLAP
    inherited = np.isin(np.arange(len(centroids)), new_rows[matched])
    ids = base.centroids.ids.max() + np.cumsum(~inherited, dtype=np.int32)
    ids[new_rows[matched]] = base.centroids.ids[old_rows[matched]]
    return replace(centroids, ids=ids)


def write_refitted_bundle(
    directory: Path, base: Bundle, space: FeatureSpace, centroids: Centroids
) -> Manifest:
    """Copy `base` into the empty `directory` with a new space and centroids.

    The tagger and the coverage scores are unchanged.
    """
    _copy_components(base, directory)
    space.save(directory / "space")
    centroids.save(directory / "centroids")
    vectors = space.project_all({"words": bag} for bag in base.coverage.reference.index.to_bags())
    replace(base.coverage.annotated, vectors=vectors).save(directory / "coverage")
    return _write_derived_manifest(directory, base.manifest)


def write_recalibrated_bundle(directory: Path, base: Bundle, calibration: Calibration) -> Manifest:
    """Copy `base` into the empty `directory` with a new calibration."""
    _copy_components(base, directory)
    calibration.save(directory)
    return _write_derived_manifest(directory, base.manifest)


def _copy_components(base: Bundle, directory: Path) -> None:
    for name in base.manifest.files:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (base.directory / name).copy(directory / name)


def _write_derived_manifest(directory: Path, base_manifest: Manifest) -> Manifest:
    return write_manifest(
        directory,
        name=base_manifest.name,
        language=base_manifest.language,
        labels=base_manifest.labels,
        credits=base_manifest.credits,
        scores=base_manifest.scores,
    )
