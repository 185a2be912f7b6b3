"""HL7 v2 acknowledgement (ACK) messages."""

import secrets
from datetime import UTC, datetime
from enum import Enum

from chartstream.readers.base import ParseError
from chartstream.readers.hl7.parser import Segment, read_header, split_messages

FALLBACK_HEADER = read_header("MSH|^~\\&|||||||||P|2.5.1")


class AckStatus(Enum):
    """Values are (MSA-1 in original mode, MSA-1 in enhanced mode, error code from table 0357)."""

    STORED = ("AA", "CA", "")
    NOT_STORED = ("AR", "CE", "207")
    REJECTED = ("AR", "CR", "100")
    UNSTORABLE = ("AE", "CR", "207")


def parse_headers(frame: bytes) -> list[Segment]:
    """Parse each MSH segment in `frame`, as Latin-1 so that an ACK can echo the sender's bytes exactly."""
    lines = (line.decode("latin-1") for line in frame.removeprefix(b"\xef\xbb\xbf").splitlines(keepends=True))
    try:
        return [read_header(source) for _, source in split_messages(lines)]
    except ParseError:
        return []


def build_ack(header: Segment, status: AckStatus, detail: str) -> bytes:
    """Build the ACK for `header`, or return empty bytes if MSH-15 and MSH-16 request none."""
    code = _select_ack_code(header, status)
    if code is None:
        return b""
    component = header.syntax.component
    sender, receiver = (
        (header.get_raw_field(3), header.get_raw_field(4)),
        (header.get_raw_field(5), header.get_raw_field(6)),
    )
    message_type = component.join(("ACK", header.get_component(9, 2), "ACK"))
    now = f"{datetime.now(UTC):%Y%m%d%H%M%S%z}"
    control_id = secrets.token_hex(10)
    segments = [
        (
            "MSH",
            header.get_raw_field(2),
            *receiver,
            *sender,
            now,
            "",
            message_type,
            control_id,
            header.get_raw_field(11),
            header.get_raw_field(12),
        ),
        ("MSA", code, header.get_raw_field(10), *([detail] if detail else [])),
    ]
    if status is not AckStatus.STORED:
        segments.append(("ERR", "", "", component.join((status.value[2], detail, "HL70357")), "E"))
    return "".join(header.syntax.field.join(fields) + "\r" for fields in segments).encode(
        "latin-1", "replace"
    )


def _select_ack_code(header: Segment, status: AckStatus) -> str | None:
    """Select MSA-1, or None for no ACK. MSH-15 controls the accept ACK, and MSH-16 the application ACK."""
    original, enhanced, _ = status.value
    accept, application = header.get_component(15), header.get_component(16)
    if not (accept or application):
        return original
    matching_conditions = ("AL", "SU") if status is AckStatus.STORED else ("AL", "ER")
    if accept in matching_conditions:
        return enhanced
    return original if application in matching_conditions else None
