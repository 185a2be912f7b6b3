"""The in-process representation of a note, and the interface of the components that annotate it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Protocol

from chartstream.core.arrays import Float32Array
from chartstream.records.features import Domain, NoteFeatures
from chartstream.records.notes import Note, PartitionOffset, Section
from chartstream.records.results import Cluster, Coverage, Entity
from chartstream.text.language import detect_language
from chartstream.text.layout.annotations import restore_sections
from chartstream.text.layout.layout import Layout, find_layout
from chartstream.text.tokenizer import Tokens, tokenize


@dataclass(eq=False, repr=False)
class Document:
    """A note and its annotations. A field is None until a component assigns it.

    Offsets in `tokens`, `sections` and `entities` refer to `layout.text`, which equals `tokens.text`. They
    are converted to `note.text` when a record is built from the document.

    Attributes:
        default_language: The bundle's language, which applies unless the text is in another shipped one.
        partition_offset: The note's partition and offset in the `notes` topic, if it came from Kafka.
        expected_f1: The F1 that the tagger's own probabilities predict for `entities`, uncalibrated.
        expected_entity_count: The number of true entities that those probabilities predict, uncalibrated.
        head_scores: For each head in `HEAD_CLASSES` that the bundle has, logits with one row per token.
    """

    note: Note
    default_language: str = "en"
    partition_offset: PartitionOffset | None = None
    sections: tuple[Section, ...] | None = None
    features: NoteFeatures | None = None
    cluster: Cluster | None = None
    coverage: Coverage | None = None
    domain: Domain | None = None
    entities: list[Entity] | None = None
    expected_f1: float | None = None
    expected_entity_count: float | None = None
    head_scores: dict[str, Float32Array] | None = None

    @cached_property
    def layout(self) -> Layout:
        return find_layout(self.note.text)

    @cached_property
    def tokens(self) -> Tokens:
        return tokenize(self.layout.text)

    @cached_property
    def language(self) -> str:
        return detect_language(self.tokens, self.default_language)

    def get_source_sections(self) -> tuple[Section, ...] | None:
        """Return `sections` with offsets into `note.text`."""
        return self.sections and restore_sections(self.layout, self.sections, self.note.sections or ())


class Component(Protocol):
    """One step of a pipeline.

    `requires` and `assigns` name `Document` fields, and are checked when the pipeline is built.
    """

    requires: ClassVar[frozenset[str]]
    assigns: ClassVar[frozenset[str]]

    def process_batch(self, documents: Sequence[Document]) -> None:
        """Annotate active documents in place.

        A document's annotations must not depend on the others in its batch. Threads may call this
        concurrently.
        """
