"""The annotation schema of a use case: its classes, attributes, note types, sections and terms."""

import re
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Literal, Self

import msgspec
import numpy as np

from chartstream.concepts.lexicon_files import read_terms
from chartstream.core.errors import ChartstreamError
from chartstream.records.notes import Note, Section
from chartstream.records.results import Entity
from chartstream.text.phrase_matcher import PhraseMatcher
from chartstream.text.tokenizer import Tokens

DEFAULT_SCHEMA = Path(__file__).with_name("default_schema.toml")

_Name = Annotated[str, msgspec.Meta(min_length=1)]
_Names = Annotated[tuple[_Name, ...], msgspec.Meta(min_length=1)]


class _SchemaFile(msgspec.Struct, forbid_unknown_fields=True):
    classes: _Names
    version: Literal[1] = 1
    attributes: dict[_Name, _Names] | None = None
    lexicon: _Name | None = None
    note_types: _Names | None = None
    sections: _Names | None = None
    modifiers: bool = True

    def __post_init__(self) -> None:
        for name in self.attributes or ():
            # In TOML, every key after a table header belongs to that table.
            if name in self.__struct_fields__:
                raise ValueError(f"`{name}` is a top-level key; move it above [attributes]")
            if name in ("start", "end", "label", "text"):
                raise ValueError(f"an attribute cannot be named `{name}`, which is a reserved span field")


@dataclass(frozen=True)
class Schema:
    """A loaded schema. `terms`, `note_types` and `sections` do not filter when they are None."""

    classes: tuple[str, ...]
    attributes: Mapping[str, tuple[str, ...]]
    lexicon: Path | None = None
    terms: PhraseMatcher | None = None
    note_types: tuple[str, ...] | None = None
    sections: frozenset[str] | None = None
    has_modifiers: bool = True

    @classmethod
    def load(cls, path: str | Path = DEFAULT_SCHEMA) -> Self:
        """Load a TOML schema. `attributes` defaults to the default schema's; `lexicon` is relative to
        `path`.

        Raises:
            ChartstreamError: If the file is not a valid schema.
        """
        path = Path(path)
        try:
            file = msgspec.convert(tomllib.loads(path.read_text(encoding="utf-8-sig")), _SchemaFile)
        except (ValueError, msgspec.ValidationError) as error:
            raise ChartstreamError(f"{path} is not a valid schema: {error}") from None
        lexicon = None if file.lexicon is None else path.parent / file.lexicon
        return cls(
            classes=tuple(dict.fromkeys(file.classes)),
            attributes=cls.load().attributes if file.attributes is None else file.attributes,
            lexicon=lexicon,
            terms=None if lexicon is None else _build_term_matcher(lexicon),
            note_types=tuple(map(_normalize_name, file.note_types or ())) or None,
            sections=frozenset(map(_normalize_name, file.sections or ())) or None,
            has_modifiers=file.modifiers,
        )

    def accepts_note(self, note: Note) -> bool:
        """Return whether the note's `doc_type` matches `note_types`, in which `*` is a wildcard."""
        if self.note_types is None:
            return True
        doc_type = _normalize_name(note.doc_type or "")
        return any(fnmatchcase(doc_type, pattern.replace("[", "[[]")) for pattern in self.note_types)

    def filter_entities(
        self, tokens: Tokens, sections: Sequence[Section], entities: Iterable[Entity]
    ) -> list[Entity]:
        """Return the entities that have a listed class and overlap a listed section and a lexicon term."""
        kept = [entity for entity in entities if entity.label in self.classes]
        if self.sections is not None:
            kept = _filter_overlapping(kept, _find_section_ranges(sections, self.sections), len(tokens.text))
        if self.terms is not None:
            matches = self.terms.find_matches(tokens)
            ranges = zip(tokens.starts[matches.starts], tokens.ends[matches.ends - 1], strict=True)
            kept = _filter_overlapping(kept, ranges, len(tokens.text))
        return kept


def _build_term_matcher(lexicon: Path) -> PhraseMatcher:
    return PhraseMatcher.from_phrases([term.text for term in read_terms(lexicon)], match="stem_hashes")


def _normalize_name(name: str) -> str:
    """Normalize case and separators, so that `Family History:` equals `family_history`."""
    return re.sub(r"[\s_:]+", " ", name).strip().casefold()


def _find_section_ranges(sections: Sequence[Section], names: frozenset[str]) -> list[tuple[int, int]]:
    listed: dict[int, Section] = {}
    for index, section in enumerate(sections):
        if section.parent in listed or names & {
            _normalize_name(section.category or ""),
            _normalize_name(section.heading),
        }:
            listed[index] = section
    return [(section.start, section.end) for section in listed.values()]


def _filter_overlapping(
    entities: list[Entity], ranges: Iterable[tuple[int, int]], text_length: int
) -> list[Entity]:
    mask = np.zeros(text_length, bool)
    for start, end in ranges:
        mask[start:end] = True
    return [entity for entity in entities if mask[entity.start : entity.end].any()]
