"""Text extraction from OBX and NTE segments."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

from chartstream.readers.attachments import (
    extract_attachment_text,
    merge_attachments,
    reject_empty_attachment,
    reject_url_attachment,
)
from chartstream.readers.base import ParseError
from chartstream.readers.content import ExtractedText
from chartstream.readers.decoding import decode_base64, decode_bytes, decompress_bytes, has_undecoded_bytes
from chartstream.readers.hl7.narrative import (
    CODED_TYPES,
    TEXT_TYPES,
    build_narrative,
    is_coded_conclusion,
)
from chartstream.readers.hl7.parser import Segment

_POINTER = "RP"
_ATTACHMENT_TYPES = ("ED", _POINTER)
_ENCODINGS = ("base64", "hex", "a")
_BASE64 = re.compile(r"[A-Za-z0-9+/\r\n]{8,}+={0,2}\s*+")


def is_content(segment: Segment) -> bool:
    """Return whether `segment` is part of a note's text, provided that the report has any."""
    return has_text(segment) or segment.value_type in CODED_TYPES


def has_text(segment: Segment) -> bool:
    """Return whether `segment` makes its report a note. A numeric or coded laboratory result does not."""
    if segment.name != "OBX":
        return segment.name == "NTE"
    return segment.value_type in (*TEXT_TYPES, *_ATTACHMENT_TYPES) or is_coded_conclusion(segment)


def is_withdrawn(segment: Segment) -> bool:
    """Return whether OBX-11 is D (deleted) or W (posted as wrong)."""
    return segment.name == "OBX" and segment.get_component(11) in ("D", "W")


def extract_observation_text(segments: Iterable[Segment], charset: str) -> ExtractedText:
    """Extract the text of `segments`. `charset` applies to non-UTF-8 attachments that declare none."""
    inline_segments: list[Segment] = []
    attachment_segments: list[Segment] = []
    for segment in segments:
        if not is_withdrawn(segment):
            is_attachment = segment.value_type in _ATTACHMENT_TYPES
            (attachment_segments if is_attachment else inline_segments).append(segment)
    narrative = build_narrative(inline_segments)
    if not attachment_segments:
        return narrative
    attachments = _iter_attachments(attachment_segments, charset)
    if any(item.name == "OBX" and has_text(item) for item in inline_segments):
        return merge_attachments([("", lambda: narrative), *attachments])
    # Comments must not substitute for an unreadable report.
    body = merge_attachments(attachments)
    return body._replace(text=f"{body.text}\n\n{narrative.text}") if narrative.text.strip() else body


def _iter_attachments(
    segments: Sequence[Segment], charset: str
) -> Iterator[tuple[str, Callable[[], ExtractedText]]]:
    """Reassemble attachments split across repeats or OBX segments. Continuations may omit the media type."""
    attachments: list[tuple[tuple[str, str, str], list[str]]] = []
    for segment in segments:
        if segment.value_type == _POINTER:
            yield _POINTER, reject_url_attachment
            continue
        for repeat in filter(None, segment.get_repeats(5)):
            media_type, encoding, data = _split_encapsulated_data(repeat, segment.syntax.component)
            label, data = (
                (segment.get_raw_field(3), media_type, encoding),
                segment.syntax.unescape_value(data),
            )
            is_continuation = (
                attachments
                and attachments[-1][0] == label
                and encoding != "a"
                and not attachments[-1][1][-1].endswith("=")
            )
            if is_continuation or (attachments and not media_type):
                attachments[-1][1].append(data)
            else:
                attachments.append((label, [data]))
    for (_, media_type, encoding), chunks in attachments:
        yield (
            media_type,
            partial(_extract_encapsulated_text, media_type, encoding, "".join(chunks), charset),
        )


def _split_encapsulated_data(value: str, separator: str) -> tuple[str, str, str]:
    """Return (media type, encoding, data) from `source^type^subtype^encoding^data` or from bare data."""
    if separator not in value:
        return "", "", value
    parts = value.rstrip(separator).split(separator, 4)
    if len(parts) == 4 and parts[2].lower() in _ENCODINGS:
        parts.insert(0, "")  # The sender omitted the source component.
    _, main_type, subtype, encoding, data = (*parts, "", "", "", "")[:5]
    return f"{main_type}/{subtype}", encoding.lower(), data


def _extract_encapsulated_text(media_type: str, encoding: str, data: str, charset: str) -> ExtractedText:
    if encoding in ("base64", "hex"):
        content = decompress_bytes(decode_base64(data) if encoding == "base64" else _decode_hex(data))
        is_utf8 = charset == "utf-8" or not has_undecoded_bytes(decode_bytes(content, "utf-8"))
        return extract_attachment_text(content, media_type, "utf-8" if is_utf8 else charset)
    if not data:
        reject_empty_attachment(media_type)
    if not encoding and _BASE64.fullmatch(data):
        # One word, such as "Negative", is also valid base64.
        try:
            return _extract_encapsulated_text(media_type, "base64", data, charset)
        except ParseError:
            if not data.isalpha():
                raise
    if encoding not in ("a", ""):
        raise ParseError("malformed", "the attachment's encoding (OBX-5.4) must be Base64, Hex or A")
    # The byte-order mark overrides a charset declared inside `data`, which is already decoded.
    is_markup = data.lstrip().startswith("<")
    content = data.encode("utf-8-sig" if is_markup else "utf-8", "surrogateescape")
    return extract_attachment_text(content, media_type.partition(";")[0])


def _decode_hex(data: str) -> bytes:
    try:
        return bytes.fromhex(data)
    except ValueError:
        raise ParseError("malformed", "the attachment is not valid hex") from None
