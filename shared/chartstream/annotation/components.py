"""The pipeline components that limit notes and entities to a schema's use case."""

from collections.abc import Sequence
from copy import replace
from dataclasses import dataclass
from typing import ClassVar

from chartstream.annotation.schema import Schema
from chartstream.text.document import Document


@dataclass(frozen=True)
class NoteFilter:
    """Marks a note of an unlisted type as skipped, so that no later component processes it."""

    requires: ClassVar = frozenset[str]()
    assigns: ClassVar = frozenset({"note"})

    schema: Schema

    def process_batch(self, documents: Sequence[Document]) -> None:
        for document in documents:
            if not self.schema.accepts_note(document.note):
                document.note = replace(document.note, status="skipped", text="", sections=None)


@dataclass(frozen=True)
class EntityFilter:
    requires: ClassVar = frozenset({"entities"})
    assigns: ClassVar = frozenset({"entities"})

    schema: Schema

    def process_batch(self, documents: Sequence[Document]) -> None:
        for document in documents:
            document.entities = self.schema.filter_entities(
                document.tokens, document.sections or (), document.entities or ()
            )
