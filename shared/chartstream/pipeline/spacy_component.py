"""The optional spaCy component: `nlp.add_pipe("chartstream")`. spaCy imports this through an entry point."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import batched

from spacy.language import Language
from spacy.tokens import Doc, Span
from spacy.util import filter_spans

from chartstream.pipeline.pipeline import Pipeline, load
from chartstream.records.batches import MAX_BATCH_NOTES
from chartstream.records.notes import Note
from chartstream.records.results import Result


@dataclass(frozen=True)
class SpacyComponent:
    """Sets `doc.ents`, and `span._.chartstream` to each span's `Entity`."""

    pipeline: Pipeline

    def __call__(self, doc: Doc) -> Doc:
        return next(self.pipe([doc]))

    def pipe(self, docs: Iterable[Doc], batch_size: int = MAX_BATCH_NOTES) -> Iterator[Doc]:
        for batch in batched(docs, batch_size, strict=False):
            results = self.pipeline(Note(id="", text=doc.text) for doc in batch)
            yield from map(_set_entities, batch, results, strict=True)


def _set_entities(doc: Doc, result: Result) -> Doc:
    # spaCy's tokens can be coarser than ours, so spans are widened to them and the overlaps are dropped.
    candidates = (
        (doc.char_span(each.start, each.end, each.label, alignment_mode="expand"), each)
        for each in result.entities
    )
    entities = {span: entity for span, entity in candidates if span is not None}
    spans = filter_spans(entities)
    for span in spans:
        span._.chartstream = entities[span]
    doc.set_ents(spans)
    return doc


@Language.factory("chartstream", default_config={"model": "en"}, assigns=["doc.ents"])
def create_component(nlp: Language, name: str, model: str) -> SpacyComponent:
    Span.set_extension("chartstream", default=None, force=True)
    return SpacyComponent(load(model))
