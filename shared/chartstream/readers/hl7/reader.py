"""Conversion of HL7 v2 to notes: one per MDM message, and one per order in an ORU message."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from itertools import chain
from typing import TextIO

from chartstream.readers.base import (
    IgnoredMessage,
    LocatedOutcome,
    Outcome,
    ParseError,
    ReadOptions,
    catch_parse_errors,
)
from chartstream.readers.decoding import iter_bounded_lines
from chartstream.readers.hl7.identifiers import (
    format_entity_id,
    format_order_id,
    format_source,
    iter_identifiers,
    parse_patient_id,
)
from chartstream.readers.hl7.observations import extract_observation_text, has_text, is_content
from chartstream.readers.hl7.parser import Message, Segment, split_messages
from chartstream.readers.hl7.statuses import CANCEL_EVENT, parse_document_status, parse_request_status
from chartstream.readers.identity import PatientIdentifier, collect_identifiers
from chartstream.readers.parsed_note import ParsedNote
from chartstream.readers.statuses import EDITED, RETRACTED, merge_statuses
from chartstream.records.notes import MAX_MESSAGE_BYTES
from chartstream.records.revisions import IngestMetadata

_ORIGINAL_EVENTS = ("T01", "T02")
_ADDENDUM_EVENTS = ("T05", "T06")
_REPLACEMENT_EVENTS = ("T09", "T10")
_CONTENT_EVENTS = ("T02", "T04", "T06", "T08", "T10")
_PERSON_SEGMENTS = ("PID", "NK1", "PV1")
# Senders that omit a separator put the acknowledgement type of MSH-15 in MSH-14.
_NOT_CONTINUATION_POINTERS = ("", "AL", "NE", "ER", "SU")
_MAX_EDIT_TIMES = 100
_ZONE_SIGN = re.compile(r"[+-](?=\d{4}$)")


@dataclass
class _Request:
    """An OBR segment with its ORC segment and its OBX and NTE segments."""

    segment: Segment
    control: Segment
    content: list[Segment] = field(default_factory=list)


@dataclass
class _PatientResults:
    """A patient's segments. The OBR segments of a panel share an order id, and form one report."""

    patient: PatientIdentifier
    people: list[Segment] = field(default_factory=list)
    orders: dict[str | int, list[_Request]] = field(default_factory=dict)


def read_hl7(
    text: TextIO, create_metadata: Callable[[], IngestMetadata], options: ReadOptions
) -> Iterator[LocatedOutcome]:
    for line, source in split_messages(iter_bounded_lines(text)):
        yield from (
            (line, outcome)
            for outcome in catch_parse_errors(_read_message(source, create_metadata(), options))
        )


def _read_message(source: str, metadata: IngestMetadata, options: ReadOptions) -> Iterator[Outcome]:
    message = Message(source, options)
    # Some senders put the message structure (MDM_T02) in MSH-9 instead of type^event.
    message_type, _, event = message.header.get_component(9).partition("_")
    if message_type not in ("MDM", "ORU"):
        yield IgnoredMessage("an HL7 message that is neither MDM nor ORU")
        return
    _reject_fragment(message)
    if message_type == "MDM":
        event = message.header.get_component(9, 2) or message.find_segment("EVN").get_component(1) or event
        yield from _read_document(message, event, metadata)
    elif reports := list(_iter_reports(message, metadata)):
        for report in reports:
            yield from catch_parse_errors(report.iter_notes(metadata))
    else:
        yield IgnoredMessage("an HL7 result with no note text")


def _reject_fragment(message: Message) -> None:
    is_continued = message.find_segment("DSC").get_component(1)
    if is_continued or message.header.get_component(14) not in _NOT_CONTINUATION_POINTERS:
        raise ParseError(
            "unsupported_format",
            "the HL7 message is one fragment of a continuation (DSC or MSH-14). Join the fragments in the "
            f"interface engine: one message may have up to {MAX_MESSAGE_BYTES >> 20} MB",
        )


def _read_document(message: Message, event: str, metadata: IngestMetadata) -> Iterator[Outcome]:
    document, patient = message.find_segment("TXA"), parse_patient_id(message.find_segment("PID"))
    for name in ("PID", "TXA"):
        if sum(segment.name == name for segment in message.segments) > 1:
            raise ParseError("malformed", f"the MDM message has more than one {name} segment")
    content = [segment for segment in message.segments if segment.name == "OBX" and is_content(segment)]
    status = parse_document_status(event, document, content)
    document_id = format_entity_id(document, 12) or document.get_component(12, 2)
    parent_ids = _get_parent_ids(document)
    edit_time = _get_edit_time(message, document, event)
    if event in _ADDENDUM_EVENTS and document_id in parent_ids:
        document_id = f"{document_id}/addendum/{edit_time:%Y%m%d%H%M%S}" if edit_time else ""
    parsed_note = ParsedNote(
        id=document_id or (parent_ids[0] if event == CANCEL_EVENT and parent_ids else None),
        extract_text=partial(extract_observation_text, content, message.encoding),
        source=format_source(message.header, metadata.source),
        doc_type=document.get_component(2, 2, 1) or None,
        patient_id=patient.value,
        patient_authority=patient.authority,
        time=message.parse_first_time(
            document.get_component(4), document.get_component(6), document.get_component(7)
        ),
        edit_time=_get_retraction_time(edit_time, message) if status is RETRACTED else edit_time,
        revision_type=status.revision_type,
        document_status=status.document_status,
        replaces=parent_ids if event in _REPLACEMENT_EVENTS else (),
        is_replacement_final=True,
        identifiers=iter_identifiers(message.segments),
        warnings=status.warnings,
    )
    if any(map(has_text, content)) or status is RETRACTED or event in _CONTENT_EVENTS:
        yield from parsed_note.iter_notes(metadata)
    else:
        yield from parsed_note.iter_retractions(metadata)
        yield IgnoredMessage("an HL7 notification with no note text")


def _get_parent_ids(document: Segment) -> tuple[str, ...]:
    """Return the id in TXA-13. If it has no namespace, also return it with the namespace of TXA-12."""
    parent_id = format_entity_id(document, 13) or document.get_component(13, 2)
    namespace = format_entity_id(document, 12).partition("^")[2]
    if parent_id and namespace and "^" not in parent_id:
        return f"{parent_id}^{namespace}", parent_id
    return (parent_id,) if parent_id else ()


def _iter_reports(message: Message, metadata: IngestMetadata) -> Iterator[ParsedNote]:
    source = format_source(message.header, metadata.source)
    for results in _group_results(message):
        identifiers = collect_identifiers(iter_identifiers(results.people))
        for order_id, requests in results.orders.items():
            statuses = [parse_request_status(item.segment, item.control, item.content) for item in requests]
            standing = [
                item for item, status in zip(requests, statuses, strict=True) if status is not RETRACTED
            ]
            content = [segment for request in standing for segment in request.content]
            if any(map(_has_value, content)):
                # Cancelling part of a panel edits its report.
                status = merge_statuses(*(EDITED if item is RETRACTED else item for item in statuses))
            elif RETRACTED in statuses and isinstance(order_id, str):
                status = RETRACTED
            else:
                continue
            request = (standing or requests)[0].segment
            report_times = (message.parse_first_time(item.segment.get_component(22)) for item in requests)
            edit_time = max(filter(None, report_times), default=None) or message.parse_first_time(
                message.header.get_component(7)
            )
            yield ParsedNote(
                id=order_id if isinstance(order_id, str) else None,
                extract_text=partial(extract_observation_text, content, message.encoding),
                source=source,
                doc_type=request.get_component(4, 2, 5, 1) or None,
                patient_id=results.patient.value,
                patient_authority=results.patient.authority,
                time=message.parse_first_time(request.get_component(7)),
                edit_time=_get_retraction_time(edit_time, message) if status is RETRACTED else edit_time,
                revision_type=status.revision_type,
                document_status=status.document_status,
                identifiers=chain(identifiers, iter_identifiers(item.segment for item in requests)),
                warnings=status.warnings,
            )


def _has_value(segment: Segment) -> bool:
    return has_text(segment) and bool(segment.get_raw_field(3 if segment.name == "NTE" else 5).strip())


def _group_results(message: Message) -> list[_PatientResults]:
    """Group the segments by patient and order id. An order with no id has its segment index as its key."""
    control = missing = Segment("", message.header.syntax)
    groups = [_PatientResults(PatientIdentifier())]
    request = None
    for index, segment in enumerate(message.segments):
        if segment.name == "PID":
            groups.append(_PatientResults(parse_patient_id(segment)))
            request, control = None, missing
        elif segment.name == "ORC":
            control = segment
        elif segment.name == "OBR" or (segment.name == "OBX" and request is None):
            request, control = _Request(segment if segment.name == "OBR" else missing, control), missing
            order_id = format_order_id(request.segment, request.control)
            groups[-1].orders.setdefault(order_id or index, []).append(request)
        if segment.name in _PERSON_SEGMENTS:
            groups[-1].people.append(segment)
        elif request and is_content(segment):
            request.content.append(segment)
    return groups


def _get_edit_time(message: Message, document: Segment, event: str) -> datetime | None:
    recorded, sent = message.find_segment("EVN").get_component(2), message.header.get_component(7)
    repeats = document.get_repeats(8)[-_MAX_EDIT_TIMES:]
    edits = [edit for repeat in repeats if (edit := repeat.partition(document.syntax.component)[0])]
    if event not in _ORIGINAL_EVENTS:
        # An edit time truncated to the day or minute would otherwise sort before the original.
        exact = recorded or sent
        edits = [exact if exact.startswith(_ZONE_SIGN.split(edit)[0] or edit) else edit for edit in edits]
    written = (document.get_component(7), document.get_component(6)) if event in _ORIGINAL_EVENTS else ()
    # Interface engines may update MSH-7 on resend, so it has the lowest priority.
    return max(filter(None, map(message.parse_first_time, edits)), default=None) or message.parse_first_time(
        recorded, *written, sent
    )


def _get_retraction_time(edit_time: datetime | None, message: Message) -> datetime | None:
    """Return the later of `edit_time` and MSH-7, because a retraction may repeat an old version's times."""
    return max(
        filter(None, (edit_time, message.parse_first_time(message.header.get_component(7)))), default=None
    )
