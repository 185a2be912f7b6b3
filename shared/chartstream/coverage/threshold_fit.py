"""Calibrate thresholds so that 95% of unseen notes of each annotated source are covered, at every length.

Calibration is leave-one-out: each annotated note, at full length and subsampled, is compared with all the
others. It needs only bags of words, so a bundle can be recalibrated without its original notes.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from chartstream.core.arrays import BoolArray, Float32Array, Int32Array, Int64Array
from chartstream.coverage.neighbors import ReferenceCorpus, SimilarityFeatures
from chartstream.coverage.thresholds import (
    LOG_LENGTHS,
    DomainFilter,
    Thresholds,
    compute_log_length,
    find_nearest_source,
)
from chartstream.features.bags import Bag

UNCOVERED_FRACTION = 0.05

_CALIBRATION_NOTE_COUNT = 2_000
_MIN_NOTES_PER_SOURCE = 300
_SUBSAMPLE_FRACTIONS = (0.4, 0.15, 0.05)
_SUBSAMPLE_WEIGHT = 0.1
_MIN_DISTINCT_WORDS = 4
_LENGTH_BANDWIDTH = 0.4
_STRICTEST_FILTER = DomainFilter(min_familiar=0.7, min_clinical=0.5, min_similarity=0.018)


class _CalibrationSample(NamedTuple):
    features: SimilarityFeatures
    source: int
    is_full_length: bool


def calibrate_thresholds(
    reference: ReferenceCorpus, bags: Sequence[Bag], source_names: NDArray[np.str_], seed: int
) -> Thresholds:
    """Calibrate on the `bags` that `reference` was built from, given the source name of each."""
    sources = np.unique(source_names, return_inverse=True)[1].astype(np.int32)
    samples = list(_generate_samples(reference, bags, sources, np.random.default_rng(seed)))
    domain_filter = _fit_domain_filter([sample.features for sample in samples if sample.is_full_length])
    return Thresholds(
        sources,
        np.array(list(_fit_threshold_curves(samples, sources, domain_filter)), np.float32),
        domain_filter,
    )


def _generate_samples(
    reference: ReferenceCorpus, bags: Sequence[Bag], sources: Int32Array, rng: np.random.Generator
) -> Iterator[_CalibrationSample]:
    source_count = int(sources.max()) + 1
    for source in range(source_count):
        rows = rng.permutation(np.flatnonzero(sources == source))
        for row in rows[: max(_CALIBRATION_NOTE_COUNT // source_count, _MIN_NOTES_PER_SOURCE)].tolist():
            yield _CalibrationSample(
                reference.compute_similarity(bags[row], row), source, is_full_length=True
            )
            for fraction in _SUBSAMPLE_FRACTIONS:
                counts = rng.binomial(bags[row].counts, fraction).astype(np.uint8)
                if np.count_nonzero(counts) >= _MIN_DISTINCT_WORDS:
                    subsampled = Bag(bags[row].keys[counts > 0], counts[counts > 0])
                    yield _CalibrationSample(
                        reference.compute_similarity(subsampled, row), source, is_full_length=False
                    )


def _fit_domain_filter(notes: Sequence[SimilarityFeatures]) -> DomainFilter:
    """Lower each limit for a small or atypical training set, so that similar notes pass the filter."""
    medians = np.median([(features.familiar, features.clinical) for features in notes], axis=0)
    familiar, clinical = np.clip(
        medians * (0.75, 0.6), 1e-6, (_STRICTEST_FILTER.min_familiar, _STRICTEST_FILTER.min_clinical)
    ).tolist()
    domain_filter = _STRICTEST_FILTER._replace(min_familiar=familiar, min_clinical=clinical)
    min_similarity = 0.35 * float(
        np.median([domain_filter.compute_adjusted_similarity(features) for features in notes])
    )
    return domain_filter._replace(
        min_similarity=min(max(min_similarity, 1e-3), _STRICTEST_FILTER.min_similarity)
    )


def _fit_threshold_curves(
    samples: Sequence[_CalibrationSample], sources: Int32Array, domain_filter: DomainFilter
) -> Iterator[Float32Array]:
    """Yield, per source, a kernel-weighted low quantile of adjusted similarity at each length.

    A sample counts for its own source and for its nearest source. All samples together add a prior with the
    weight of one sample, which determines the lengths that a source lacks.
    """
    samples = sorted(samples, key=lambda sample: domain_filter.compute_adjusted_similarity(sample.features))
    similarities = np.array(
        [domain_filter.compute_adjusted_similarity(sample.features) for sample in samples], np.float32
    )
    accepted = np.array([domain_filter.accepts_note(sample.features) for sample in samples])
    sample_sources = np.array(
        [(sample.source, find_nearest_source(sample.features, sources)) for sample in samples]
    )
    lengths = np.array([compute_log_length(sample.features) for sample in samples])
    weights = np.exp(-0.5 * ((lengths - LOG_LENGTHS[:, None]) / _LENGTH_BANDWIDTH) ** 2)
    weights *= [1 if sample.is_full_length else _SUBSAMPLE_WEIGHT for sample in samples]
    prior_weights = weights / np.maximum(weights.sum(axis=1, keepdims=True), 1)
    for source in range(int(sources.max()) + 1):
        yield similarities[
            _find_quantile_indexes(weights * (sample_sources == source).any(axis=1) + prior_weights, accepted)
        ]


def _find_quantile_indexes(weights: Float32Array, accepted: BoolArray) -> Int64Array:
    """Return the index of the threshold among the sorted samples, for each row of `weights`.

    Samples that the domain filter rejects count towards at most half of `UNCOVERED_FRACTION`. Otherwise a few
    notes with no clinical words would leave their source without a threshold.
    """
    cumulative_fractions = (weights * accepted).cumsum(axis=1) / weights.sum(axis=1, keepdims=True)
    target_fractions = np.maximum(
        UNCOVERED_FRACTION - (1 - cumulative_fractions[:, -1:]), UNCOVERED_FRACTION / 2
    )
    # Subtract 1, since an unseen note is as likely as any sample to be the minimum.
    indexes: Int64Array = np.maximum((cumulative_fractions < target_fractions).sum(axis=1) - 1, 0)
    return indexes
