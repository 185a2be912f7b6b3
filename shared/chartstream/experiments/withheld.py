"""Measure whether the coverage score detects a subject that is absent from the annotated notes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from sklearn.metrics import roc_auc_score

from chartstream.clustering.batch import DEFAULT_CLUSTER_COUNT
from chartstream.core.errors import ChartstreamError
from chartstream.core.progress import track_progress
from chartstream.coverage.neighbors import ReferenceCorpus
from chartstream.coverage.threshold_fit import calibrate_thresholds
from chartstream.experiments.paper import PaperFeatures, fit_paper_kmeans
from chartstream.features.extractor import Bags
from chartstream.features.vocabulary import Vocabulary

_MIN_NOTES_PER_SUBJECT = 20
_TEST_FRACTION = 0.2


class WithheldSubjectResult(NamedTuple):
    """Detection results for one withheld subject.

    `coverage`, `paper_distance` and `known_words` are AUROCs for separating its notes from held-out notes of
    other subjects. `withheld_covered` and `others_covered` are the covered fractions of those two groups.
    """

    subject: str
    note_count: int
    coverage: float
    paper_distance: float
    known_words: float
    withheld_covered: float
    others_covered: float


def withhold_each_subject(
    notes: Sequence[Bags], subjects: Sequence[str], vocabulary: Vocabulary, seed_count: int
) -> Iterator[WithheldSubjectResult]:
    sizes = {
        subject: size for subject, size in Counter(subjects).most_common() if size >= _MIN_NOTES_PER_SUBJECT
    }
    if len(sizes) < 2:
        raise ChartstreamError(
            f"at least 2 subjects with {_MIN_NOTES_PER_SUBJECT} notes each are required; found {len(sizes)}"
        )
    for subject, size in track_progress(sizes.items(), "Withholding"):
        withheld = [
            note for note, note_subject in zip(notes, subjects, strict=True) if note_subject == subject
        ]
        others = [note for note, note_subject in zip(notes, subjects, strict=True) if note_subject != subject]
        metrics = [_compute_metrics(others, withheld, vocabulary, seed) for seed in range(seed_count)]
        yield WithheldSubjectResult(subject, size, *np.mean(metrics, axis=0).tolist())


def _compute_metrics(
    others: Sequence[Bags], withheld: Sequence[Bags], vocabulary: Vocabulary, seed: int
) -> list[float]:
    others = [others[row] for row in np.random.default_rng(seed).permutation(len(others))]
    test_count = round(len(others) * _TEST_FRACTION)
    annotated, test = others[test_count:], [*others[:test_count], *withheld]

    words = [note["words"] for note in annotated]
    reference = ReferenceCorpus.build(words, vocabulary)
    thresholds = calibrate_thresholds(reference, words, np.full(len(words), "annotated"), seed)
    similarities = [reference.compute_similarity(note["words"]) for note in test]
    coverages = [thresholds.score_similarity(each) for each in similarities]
    covered = np.array([each.covered for each in coverages])

    features = PaperFeatures.fit(annotated, ("unigrams",), vocabulary)
    kmeans = fit_paper_kmeans(features.build_matrix(annotated), DEFAULT_CLUSTER_COUNT, seed, restart_count=1)
    scores = (
        [each.score for each in coverages],
        -kmeans.transform(features.build_matrix(test)).min(axis=1),
        [each.familiar for each in similarities],
    )
    aurocs = [float(roc_auc_score(np.arange(len(test)) < test_count, each)) for each in scores]
    return [*aurocs, covered[test_count:].mean(), covered[:test_count].mean()]
