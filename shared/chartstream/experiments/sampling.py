"""Compare the learning curves of error-driven and random sampling at equal word budgets."""

from collections.abc import Iterator, Sequence
from random import Random
from statistics import mean
from typing import NamedTuple

from chartstream.core.errors import ChartstreamError
from chartstream.core.progress import track_progress
from chartstream.coverage.builder import build_reference_note, fit_coverage
from chartstream.coverage.calibration import DEFAULT_CALIBRATION
from chartstream.coverage.model import CoverageModel
from chartstream.experiments.taggers import TaggedNote, Trainer, compute_f1_by_source, split_by_source
from chartstream.features.space import FeatureSpace
from chartstream.records.features import NoteFeatures
from chartstream.records.notes import Note
from chartstream.sampling.selector import Budget, Candidate, select_candidates
from chartstream.text.tokenizer import tokenize
from chartstream.training.datasets import count_words, take_word_budget

_MAIN_SOURCE_FRACTION = 0.85
_TEST_FRACTION, _TEST_WORDS = 0.25, 15_000
_INITIAL_WORD_BUDGET = 2_000


class LearningCurvePoint(NamedTuple):
    """Mean F1 over sources after `word_count` words are annotated."""

    word_count: int
    random_f1: float
    sampled_f1: float


def compute_learning_curves(
    notes: Sequence[Note], main_source: str, budgets: Sequence[int], space: FeatureSpace, trainer: Trainer
) -> Iterator[LearningCurvePoint]:
    """Yield one point per budget.

    Both strategies start from the same notes of `main_source`, which count against the budget. As at a
    site, each round of sampling uses the tagger that was trained on the rounds before it.

    Raises:
        ChartstreamError: If the test split lacks `main_source`, or has no other source.
    """
    remaining, held_out = split_by_source(notes, _TEST_FRACTION, trainer.seed)
    sources = sorted({note.source for note in held_out})
    if main_source not in sources or len(sources) < 2:
        raise ChartstreamError(
            f"--main-source {main_source} and another source are required; found: {', '.join(sources)}"
        )
    test = [
        note for name in sources for note in take_word_budget(_filter_by_source(name, held_out), _TEST_WORDS)
    ]
    initial_notes = take_word_budget(_filter_by_source(main_source, remaining), _INITIAL_WORD_BUDGET)
    pool = _filter_by_source(main_source, remaining)[len(initial_notes) :]
    words_per_source = sum(map(count_words, pool)) * (1 / _MAIN_SOURCE_FRACTION - 1) / (len(sources) - 1)
    pool += [
        note
        for name in sources
        if name != main_source
        for note in take_word_budget(_filter_by_source(name, remaining), int(words_per_source))
    ]

    random_order = [*initial_notes, *Random(trainer.seed).sample(pool, len(pool))]
    features = {id(note): space.extract_features(tokenize(note.text)) for note in pool}
    sampled, tagged_pool = initial_notes, trainer.train_and_tag(initial_notes, pool)
    for word_count in track_progress(budgets, "Training"):
        coverage = fit_coverage(map(build_reference_note, sampled), space, trainer.seed)
        candidates = [_build_candidate(each, features[id(each.note)], coverage) for each in tagged_pool]
        budget = Budget(word_count - sum(map(count_words, sampled)), "words")
        rows = set(select_candidates(candidates, space.vocabulary, budget, trainer.seed))
        sampled = [*sampled, *(candidates[row].note for row in sorted(rows))]
        pool = [each.note for row, each in enumerate(candidates) if row not in rows]
        tagged = trainer.train_and_tag(sampled, [*test, *pool])
        tagged_pool = tagged[len(test) :]
        at_random = trainer.train_and_tag(take_word_budget(random_order, word_count), test)
        scores = (mean(compute_f1_by_source(each).values()) for each in (at_random, tagged[: len(test)]))
        yield LearningCurvePoint(word_count, *scores)


def _build_candidate(tagged: TaggedNote, features: NoteFeatures, coverage: CoverageModel) -> Candidate:
    score = coverage.score_features(features).score
    estimate = DEFAULT_CALIBRATION.estimate_accuracy(tagged.expected_f1, score, ())
    return Candidate(tagged.note, features, score, estimate.f1, len(tagged.predictions))


def _filter_by_source(source: str, notes: Sequence[Note]) -> list[Note]:
    return [note for note in notes if note.source == source]
