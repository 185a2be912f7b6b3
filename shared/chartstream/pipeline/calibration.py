"""Compare a pipeline's uncalibrated predictions with annotated notes."""

from collections.abc import Collection, Iterable, Iterator
from itertools import takewhile

from chartstream.coverage.accuracy import NoteOutcome
from chartstream.pipeline.pipeline import Pipeline
from chartstream.records.batches import iter_batches
from chartstream.records.notes import Note


def iter_outcomes(pipeline: Pipeline, gold: Iterable[Note], labels: Collection[str]) -> Iterator[NoteOutcome]:
    """Yield the outcome of each active note of `gold`, scoring only `labels`."""
    components = list(takewhile(lambda item: item[0] != "estimate", pipeline.collect_components().items()))
    for batch in iter_batches(note for note in gold if note.status == "active"):
        documents = list(map(pipeline.create_document, batch))
        for _, component in components:
            component.process_batch(documents)
        for note, document in zip(batch, documents, strict=True):
            coverage, domain = document.coverage, document.domain
            if coverage and domain and document.expected_f1 is not None:
                # A result's offsets refer to the text as received, as the annotations' do.
                entities = pipeline.build_result(document).entities
                yield NoteOutcome.from_prediction(
                    note, entities, document.expected_f1, coverage.score, labels, domain.language_score
                )
