"""Interpretation of the status fields of HL7 v2 documents and results."""

from collections.abc import Mapping, Sequence

from chartstream.readers.hl7.observations import has_text, is_withdrawn
from chartstream.readers.hl7.parser import Segment
from chartstream.readers.statuses import (
    DRAFT,
    EDITED,
    ORIGINAL,
    RETRACTED,
    ParsedStatus,
    merge_statuses,
    parse_status,
)

CANCEL_EVENT = "T11"

_EDIT_EVENTS = ("T03", "T04", "T07", "T08")
_CANCELLED_ORDER_CONTROLS = ("CA", "CR", "OC")
# Tables 0271, 0273, 0123 and 0085.
_COMPLETION = dict.fromkeys(("DI", "DO", "IP", "IN", "PA"), DRAFT) | dict.fromkeys(("AU", "LA"), ORIGINAL)
_AVAILABILITY = dict.fromkeys(("CA", "OB", "DE"), RETRACTED) | dict.fromkeys(("AV", "UN"), ORIGINAL)
_RESULT = dict.fromkeys("OISAPRNM", DRAFT) | dict.fromkeys("FYZ", ORIGINAL) | {"C": EDITED, "X": RETRACTED}
_RESULT |= dict.fromkeys("DW", RETRACTED)
_OBSERVATION = dict.fromkeys("IPRS", DRAFT) | dict.fromkeys("ABCDW", EDITED)
_OBSERVATION |= dict.fromkeys("FNOUVX", ORIGINAL)


def parse_document_status(event: str, document: Segment, content: Sequence[Segment]) -> ParsedStatus:
    """Return the status of an MDM message, whose TXA segment is `document`."""
    return _merge_with_observations(
        content,
        _look_up_status(document.get_component(17), _COMPLETION),
        _look_up_status(document.get_component(19), _AVAILABILITY),
        RETRACTED if event == CANCEL_EVENT else EDITED if event in _EDIT_EVENTS else ORIGINAL,
    )


def parse_request_status(request: Segment, control: Segment, content: Sequence[Segment]) -> ParsedStatus:
    """Return the status of one OBR segment, whose ORC segment is `control`."""
    is_cancelled = control.get_component(1) in _CANCELLED_ORDER_CONTROLS or control.get_component(5) == "CA"
    status = RETRACTED if is_cancelled else _look_up_status(request.get_component(25), _RESULT)
    return _merge_with_observations(content, status)


def _merge_with_observations(content: Sequence[Segment], *statuses: ParsedStatus) -> ParsedStatus:
    observations = [item for item in content if item.name == "OBX" and has_text(item)]
    if observations and all(map(is_withdrawn, observations)):
        return RETRACTED
    codes = {item.get_component(11) for item in observations}
    return merge_statuses(*statuses, *(_look_up_status(code, _OBSERVATION) for code in codes))


def _look_up_status(code: str, table: Mapping[str, ParsedStatus]) -> ParsedStatus:
    """Interpret a table's code, or a word such as "Final", which some senders use instead."""
    return table.get(code.upper()) or parse_status(code)
