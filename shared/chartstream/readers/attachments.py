"""Text extraction from attachments and HTTP bodies, and merging of a document's attachments."""

import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import Never

from chartstream.readers.base import BAD_ENCODING, ParseError, ParseWarning, UnreadableDocumentError
from chartstream.readers.content import RTF_START, Content, ExtractedText
from chartstream.readers.decoding import (
    decode_bytes,
    decode_document,
    decompress_bytes,
    has_excess_nuls,
    has_undecoded_bytes,
)
from chartstream.readers.extractors import extract_text, find_binary_format
from chartstream.readers.parsed_note import check_text_length

_CHARSET_PARAMETER = re.compile(r"""charset\s*=\s*["']?([\w.:-]+)""", re.IGNORECASE)
_PLACEHOLDER_TEXT = re.compile(
    r"\b(attach|pdf\b|scanned|signed\b|see (the )?(report|document|link|image))"
    r"|^(\w+ ){0,3}(report|summary|letter)\W*$",
    re.IGNORECASE,
)
_MAX_PLACEHOLDER_CHARACTERS = 120
_MIN_RENDITION_OVERLAP = 0.9
_SKIPPABLE_REASONS = ("unsupported_format", "url_only", "no_text")


def extract_attachment_text(data: bytes, media_type: str, encoding: str = "utf-8") -> ExtractedText:
    """Extract the text of an attachment or HTTP body.

    Args:
        data: The content, optionally compressed with gzip or zlib.
        media_type: The declared media type, with an optional `charset` parameter.
        encoding: Applies if neither `media_type` nor `data` declares a charset.

    Raises:
        ParseError: If `data` is empty, undecodable, invalid or in an unsupported format.
    """
    data = decompress_bytes(data)
    if not data:
        reject_empty_attachment(media_type)
    # RTF is often labelled application/msword.
    is_rtf = RTF_START.match(data[:64].decode("latin-1"))
    content = Content(
        prefix=data,
        media_type="" if is_rtf else media_type,
        markup_hint=media_type,
        read_bytes=lambda: data,
        decode=partial(_decode_attachment, data, media_type, encoding),
    )
    return extract_text(content)


def _decode_attachment(data: bytes, media_type: str, encoding: str) -> str:
    declared = _CHARSET_PARAMETER.search(media_type)
    text = decode_bytes(data, declared[1]) if declared else decode_document(data, encoding)
    if has_excess_nuls(text[:1000]):
        raise ParseError("bad_encoding", BAD_ENCODING)
    if has_undecoded_bytes(text) and not RTF_START.match(text):
        raise ParseError("bad_encoding", "the attachment is not UTF-8. Set `charset` in its media type")
    return text


def reject_empty_attachment(media_type: str) -> Never:
    binary_format = find_binary_format(Content(media_type=media_type))
    description = f", {binary_format.description}," if binary_format else ""
    raise ParseError("no_text", f"the note has no text: its attachment{description} is empty")


def reject_url_attachment() -> Never:
    raise ParseError(
        "url_only", "the attachment is only a URL or a reference, which is never fetched. Send it inline"
    )


def merge_attachments(attachments: Iterable[tuple[str, Callable[[], ExtractedText]]]) -> ExtractedText:
    """Concatenate a document's attachments, omitting renditions (the same text in another media type).

    Args:
        attachments: Pairs of a media type and a function that extracts the attachment's text.

    Raises:
        ParseError: If an attachment is invalid. An unreadable, empty or URL-only one may be a
            rendition, and raises only if the remaining text is empty or a placeholder like "see attached".
            Otherwise an unreadable one gives a warning.
    """
    parts: dict[str, ExtractedText] = {}
    media_types: set[str] = set()
    seen_words: set[str] = set()
    character_count = 0
    first_error = None
    warnings: dict[ParseWarning, None] = {}
    for media_type, extract in attachments:
        try:
            part = extract()
        except ParseError as error:
            if error.failure.reason not in _SKIPPABLE_REASONS and not isinstance(
                error, UnreadableDocumentError
            ):
                raise
            first_error = first_error or error
            if error.reason != "no_text":
                warnings[ParseWarning("skipped_attachment", f"an attachment was omitted: {error}")] = None
            continue
        check_text_length(character_count := character_count + len(part.text))
        warnings |= dict.fromkeys(part.warnings)
        words = set(part.text.lower().split())
        is_rendition = len(words & seen_words) >= _MIN_RENDITION_OVERLAP * len(words)
        if words and (media_type in media_types or not is_rendition):
            parts[part.text] = part
            media_types.add(media_type)
            seen_words |= words
    text = "\n\n".join(parts)
    if first_error and (
        not text or (len(text) < _MAX_PLACEHOLDER_CHARACTERS and _PLACEHOLDER_TEXT.search(text))
    ):
        raise first_error
    return parts.get(text, ExtractedText(text))._replace(warnings=tuple(warnings))
