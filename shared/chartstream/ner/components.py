"""The pipeline components that supply a note's entity spans."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from chartstream.text.document import Document
from chartstream.text.layout.annotations import normalize_spans

if TYPE_CHECKING:  # Only the tagger service should import ONNX Runtime.
    from chartstream.ner.tagger import Tagger


@dataclass(frozen=True)
class EntityRecognizer:
    """Predicts spans with the bundle's BiLSTM-CRF."""

    requires: ClassVar = frozenset[str]()
    assigns: ClassVar = frozenset({"entities", "expected_f1", "expected_entity_count", "head_scores"})

    tagger: Tagger

    def process_batch(self, documents: Sequence[Document]) -> None:
        predictions = self.tagger.predict_batch([document.tokens for document in documents])
        for document, prediction in zip(documents, predictions, strict=True):
            document.entities, document.head_scores = prediction.entities, prediction.head_scores
            document.expected_f1 = prediction.expected_f1
            document.expected_entity_count = prediction.expected_entity_count


@dataclass(frozen=True)
class GivenEntities:
    """Takes the spans that came with the note, for `--given-entities`, and scores the auxiliary heads."""

    requires: ClassVar = frozenset[str]()
    assigns: ClassVar = frozenset({"entities", "head_scores"})

    tagger: Tagger

    def process_batch(self, documents: Sequence[Document]) -> None:
        head_scores = self.tagger.compute_head_scores([document.tokens for document in documents])
        for document, scores in zip(documents, head_scores, strict=True):
            document.entities = normalize_spans(document.layout, document.note.entities or ())
            document.head_scores = scores
