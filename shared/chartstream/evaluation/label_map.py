"""Map a corpus's labels to a bundle's."""

from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field

from msgspec.structs import replace

from chartstream.core.errors import ChartstreamError
from chartstream.records.notes import Note, Span

# Entity fields that are stored with the attributes but are not assigned by an annotator.
METADATA_FIELDS = frozenset({"id", "confidence", "cue", "affirmed"})


@dataclass(frozen=True)
class LabelMap:
    """Applies `renames`, in which `*` matches every unlisted label, then keeps the labels in `only`."""

    renames: Mapping[str, str] = field(default_factory=dict)
    only: frozenset[str] | None = None

    def includes_label(self, label: str) -> bool:
        return self.only is None or label in self.only

    def map_notes(self, notes: Iterable[Note]) -> list[Note]:
        return [replace(note, entities=tuple(self._map_spans(note))) for note in notes]

    def map_label(self, label: str) -> str:
        return self.renames.get(label, self.renames.get("*", label))

    def validate_labels(self, present: Set[str], also_known: Iterable[str] = ()) -> None:
        """Check that every label in `renames` and `only` exists, since a misspelling would drop a class.

        Args:
            present: The annotations' labels, before renaming.
            also_known: Other labels that `only` may contain, such as the model's.

        Raises:
            ChartstreamError: If a label is unknown.
        """
        renamed = {*map(self.map_label, present), *also_known}
        for requested, known in ((self.renames.keys() - {"*"}, present), (self.only or frozenset(), renamed)):
            if unknown := requested - known:
                raise ChartstreamError(
                    f"no annotation has the label {', '.join(sorted(unknown))}; "
                    f"the labels are: {', '.join(sorted(known))}"
                )

    def _map_spans(self, note: Note) -> Iterable[Span]:
        for span in note.entities or ():
            if self.includes_label(label := self.map_label(span.label)):
                yield span if label == span.label else replace(span, label=label)


def collect_labels(notes: Iterable[Note]) -> set[str]:
    return {span.label for note in notes for span in note.entities or ()}
