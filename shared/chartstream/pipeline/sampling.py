"""Select notes to annotate from a pool, within a budget."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from chartstream.bundles.bundle import Bundle
from chartstream.core.progress import track_progress
from chartstream.features.top_terms import TermCounter
from chartstream.pipeline.config import PipelineConfig
from chartstream.pipeline.pipeline import Pipeline
from chartstream.records.batches import iter_batches
from chartstream.records.notes import Note
from chartstream.sampling.audit import draw_audit_sample
from chartstream.sampling.pool import sample_active_notes
from chartstream.sampling.priority import format_reason
from chartstream.sampling.selector import Budget, Candidate, select_candidates

_DEFAULT_POOL_SIZE = 10_000
_POOL_NOTES_PER_SELECTION = 3


@dataclass(frozen=True)
class SelectedNote:
    """`cluster`, `coverage` (the score) and `estimated_f1` equal those in the output of `chartstream run`."""

    note: Note
    cluster: int
    coverage: float
    word_count: int
    reason: str
    estimated_f1: float | None = None


def select_notes(notes: Iterable[Note], bundle: Bundle, budget: Budget, seed: int = 0) -> list[SelectedNote]:
    """Select the notes with the most expected errors within `budget`, best first."""
    candidates = list(_iter_candidates(_sample_pool(notes, budget, seed), bundle))
    term_counter: TermCounter[int] = TermCounter()
    for candidate in candidates:
        term_counter.add(candidate.cluster, candidate.features.terms)
    top_terms = {cluster: term_counter.get_top_terms(cluster) for cluster in term_counter.note_counts}

    selected_counts: Counter[int] = Counter()
    selected = []
    for row in select_candidates(candidates, bundle.space.vocabulary, budget, seed):
        candidate, cluster = candidates[row], candidates[row].cluster
        traffic_fraction = term_counter.note_counts[cluster] / len(candidates)
        reason = format_reason(
            cluster, top_terms[cluster], traffic_fraction, candidate.estimated_f1, selected_counts[cluster]
        )
        selected.append(_build_selection(candidate, reason))
        selected_counts[cluster] += 1
    return selected


def select_audit_notes(
    notes: Iterable[Note], bundle: Bundle, budget: Budget, seed: int = 0
) -> list[SelectedNote]:
    """Select notes at random within `budget`, stratified by source, document type and cluster."""
    candidates = list(_iter_candidates(_sample_pool(notes, budget, seed), bundle))
    strata = [(each.note.source, each.note.doc_type or "", each.cluster) for each in candidates]
    rows = draw_audit_sample(strata, [each.word_count for each in candidates], budget, seed)
    reason = "Audit: random, stratified by source, document type and cluster"
    return [_build_selection(candidates[row], reason) for row in rows]


def _sample_pool(notes: Iterable[Note], budget: Budget, seed: int) -> list[Note]:
    """Reduce a large pool to a uniform sample."""
    max_size = max(_DEFAULT_POOL_SIZE, _POOL_NOTES_PER_SELECTION * budget.note_count)
    return sample_active_notes(notes, max_size, seed)


def _iter_candidates(pool: Sequence[Note], bundle: Bundle) -> Iterator[Candidate]:
    pipeline = Pipeline(PipelineConfig(model=bundle.directory), bundle)
    for batch in iter_batches(track_progress(pool, "Scoring")):
        for note, document in zip(batch, pipeline.process_notes(batch), strict=True):
            features, cluster, coverage = document.features, document.cluster, document.coverage
            if features and cluster and coverage and coverage.estimated_f1 is not None:
                entity_count = len(document.entities or ())
                yield Candidate(
                    note, features, coverage.score, coverage.estimated_f1, entity_count, cluster.id
                )


def _build_selection(candidate: Candidate, reason: str) -> SelectedNote:
    return SelectedNote(
        candidate.note,
        candidate.cluster,
        candidate.score,
        candidate.word_count,
        reason,
        candidate.estimated_f1,
    )
