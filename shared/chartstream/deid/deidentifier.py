"""De-identifies whole notes and results."""

import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Any

from chartstream.deid.date_shift import DateShifter, has_day_first_date
from chartstream.deid.detector import THRESHOLDS, choose_language, find_identifiers, mask_fragments
from chartstream.deid.fields import rebuild_record
from chartstream.deid.identifiers import Identifier, IdentifierType, Style
from chartstream.deid.keys import Key
from chartstream.deid.redaction import RedactedSpan, Redaction
from chartstream.deid.surrogates import SurrogateGenerator
from chartstream.records.notes import UNKNOWN_SOURCE, Note, Section, Span
from chartstream.records.results import Entity, Modifier, Result

_LOINC_CODE = re.compile(r"\d{3,6}-\d")
_MIN_SHIFTED_YEAR = 1900


class Deidentifier:
    """Removes identifiers from every field. The output depends only on the record, `key` and `style`.

    Args:
        key: Derives pseudonyms, date shifts and surrogates. The default is a random key.
        style: "mask" writes `*` for each letter and digit, "tag" the identifier's type, and "surrogate" an
            invented value.
    """

    def __init__(self, key: Key | None = None, style: Style = "mask") -> None:
        self._key = key or Key()
        self._style = style

    def deidentify_note(self, note: Note) -> Note:
        """Return the note without identifiers. Its annotations and sections keep pointing at their text."""
        redactor = self._create_redactor(note, note.text, note.identifiers, _iter_note_strings(note))
        return rebuild_record(
            note,
            **self._deidentify_header(note, redactor),
            text=redactor.get_text(),
            replaces=note.replaces and self._key.derive_pseudonym("note", note.source, note.replaces),
            entities=note.entities and tuple(filter(None, map(redactor.redact_annotation, note.entities))),
            sections=note.sections and tuple(map(redactor.redact_section, note.sections)),
        )

    def deidentify_result(self, result: Result, note: Note | None = None) -> Result:
        """Return the result without identifiers, and without the entities that are identifiers.

        Args:
            result: A result of `note`.
            note: Supplies the context. If there is neither a note nor `result.text`, each string is judged
                alone, which masks more: "Graves disease" survives, but "Graves" and "Foley" do not.
        """
        text = note.text if note else result.text
        strings = list(_iter_result_strings(result, has_text=text is not None))
        if note and note.entities:
            # The labels may be the input's own.
            strings += {span.label for span in note.entities}
        redactor = self._create_redactor(result, text, note.identifiers if note else (), strings)
        return rebuild_record(
            result,
            **self._deidentify_header(result, redactor),
            text=result.text and redactor.get_text(),
            entities=tuple(filter(None, map(redactor.redact_entity, result.entities))),
            sections=result.sections and tuple(map(redactor.redact_section, result.sections)),
        )

    def warm_up(self) -> None:
        """Load the models and compile the detector, before the first real note."""
        for language in THRESHOLDS:
            find_identifiers("Seen by Dr. Smith on 3/14/2024.", language=language)

    def mask_string(self, text: str) -> str:
        """Mask a few words that have no context."""
        return mask_fragments([text], (), choose_language(text))[text]

    def _deidentify_header(self, record: Note | Result, redactor: _Redactor) -> dict[str, Any]:
        pseudonymize, source, time = self._key.derive_pseudonym, record.source, record.time
        if time and time.year >= _MIN_SHIFTED_YEAR:
            # A UTC offset would reveal the region and the season.
            time += self._key.derive_date_shift(self._get_subject(record))
            time = time.astimezone(UTC) if time.tzinfo else time
        else:
            time = None
        version_set = record.version_set
        return {
            "id": pseudonymize("note", source, record.id),
            "source": source if source == UNKNOWN_SOURCE else pseudonymize("source", source),
            "doc_type": record.doc_type and redactor.strings[record.doc_type],
            "patient_id": record.patient_id and pseudonymize("patient", record.patient_id),
            "patient_authority": record.patient_authority
            and pseudonymize("authority", record.patient_authority),
            "time": time,
            "revision": self._key.shift_revision(record.revision, source, record.id),
            "version_set": version_set
            and rebuild_record(version_set, id=pseudonymize("set", version_set.id)),
        }

    def _get_subject(self, record: Note | Result) -> str:
        """Return what dates and surrogates are consistent for: the patient, or else the note."""
        if record.patient_id:
            return self._key.derive_pseudonym("patient", record.patient_id)
        return self._key.derive_pseudonym("note", record.source, record.id)

    def _create_redactor(
        self, record: Note | Result, text: str | None, header_values: Iterable[str], strings: Iterable[str]
    ) -> _Redactor:
        known_values = [*header_values, *_iter_header_numbers(record)]
        fragments = {*strings, record.doc_type or ""}
        language = choose_language("\n".join(fragments) if text is None else text)
        redaction, safe_strings = None, set()
        if text is not None:
            identifiers = find_identifiers(text, known_values, language)
            redaction = self._redact_text(record, text, identifiers, language)
            known_values += {
                text[start:end] for start, end, kind in identifiers if kind == IdentifierType.NAME
            }
            # A cue or heading that survives in the text has already been judged in its context.
            safe_strings = {each for each in fragments if each in redaction.text}
        masked = mask_fragments(sorted(fragments - safe_strings), known_values, language)
        return _Redactor(redaction, masked | {each: each for each in safe_strings})

    def _redact_text(
        self, record: Note | Result, text: str, identifiers: list[Identifier], language: str
    ) -> Redaction:
        if self._style == "mask":
            return Redaction(text, identifiers)
        if self._style == "tag":
            return Redaction(text, identifiers, _format_tag)
        subject = self._get_subject(record)
        is_day_first = language == "es" or has_day_first_date(
            text[start:end] for start, end, kind in identifiers if kind == IdentifierType.DATE
        )
        reference_year = (record.time or datetime.now(UTC)).year
        shifter = DateShifter(self._key.derive_date_shift(subject), reference_year, is_day_first)
        generate = SurrogateGenerator(self._key, subject, language, shifter).generate_surrogate
        return Redaction(
            text,
            identifiers,
            lambda each: generate(text[each.start : each.end], each.type) or _format_tag(each),
        )


class _Redactor:
    """Rebuilds the parts of one record.

    Args:
        redaction: Of the note's text, or None if that is not available.
        strings: The masked form of each string that has no position in the text.
    """

    def __init__(self, redaction: Redaction | None, strings: dict[str, str]) -> None:
        self._redaction = redaction
        self.strings = strings

    def get_text(self) -> str:
        return self._redaction.text if self._redaction else ""

    def redact_entity(self, entity: Entity) -> Entity | None:
        span = self._map_span(entity.start, entity.end, entity.text)
        if span.is_identifier:
            return None
        return rebuild_record(
            entity,
            start=span.start,
            end=span.end,
            text=span.text,
            label=self.strings.get(entity.label, entity.label),
            cue=self.strings[entity.cue] if isinstance(entity.cue, str) else entity.cue,
            # The code for Graves disease would reveal the masked surname.
            concepts=None if span.is_changed else entity.concepts,
            drug_classes=None if span.is_changed else entity.drug_classes,
            modifiers=entity.modifiers and tuple(map(self._redact_modifier, entity.modifiers)),
        )

    def redact_section(self, section: Section) -> Section:
        span = self._map_span(section.start, section.end, "")
        loinc = section.loinc if _LOINC_CODE.fullmatch(section.loinc or "") else None
        return rebuild_record(
            section, start=span.start, end=span.end, heading=self.strings[section.heading], loinc=loinc
        )

    def redact_annotation(self, annotation: Span) -> Span | None:
        span = self._map_span(annotation.start, annotation.end, "")
        if span.is_identifier:
            return None
        modifiers = annotation.modifiers and tuple(
            rebuild_record(each, type=self.strings[each.type], start=mapped.start, end=mapped.end)
            for each in annotation.modifiers
            for mapped in [self._map_span(each.start, each.end, "")]
        )
        return rebuild_record(
            annotation,
            start=span.start,
            end=span.end,
            label=self.strings[annotation.label],
            attributes={
                self.strings[name]: self.strings[value] for name, value in annotation.attributes.items()
            },
            modifiers=modifiers,
        )

    def _redact_modifier(self, modifier: Modifier) -> Modifier:
        span = self._map_span(modifier.start, modifier.end, modifier.text)
        number, unit = (None, None) if span.is_changed else (modifier.number, modifier.unit)
        return rebuild_record(
            modifier, start=span.start, end=span.end, text=span.text, number=number, unit=unit
        )

    def _map_span(self, start: int, end: int, text: str) -> RedactedSpan:
        if self._redaction:
            return self._redaction.map_span(start, end)
        return RedactedSpan(start, end, self.strings[text], self.strings[text] != text)


def _format_tag(identifier: Identifier) -> str:
    return f"[{identifier.type.name}]"


def _iter_header_numbers(record: Note | Result) -> Iterator[str]:
    """Yield the record's own ids as single tokens, so that the words in "chest-pain-12" are not names."""
    for value in (record.id, record.patient_id):
        if value:
            yield "".join(filter(str.isalnum, value))


def _iter_note_strings(note: Note) -> Iterator[str]:
    yield from (section.heading for section in note.sections or ())
    for span in note.entities or ():
        yield from (span.label, *span.attributes, *span.attributes.values())
        yield from (modifier.type for modifier in span.modifiers or ())


def _iter_result_strings(result: Result, *, has_text: bool) -> Iterator[str]:
    yield from (section.heading for section in result.sections or ())
    for entity in result.entities:
        if isinstance(entity.cue, str):
            yield entity.cue
        if not has_text:
            yield entity.text
            yield from (modifier.text for modifier in entity.modifiers or ())
