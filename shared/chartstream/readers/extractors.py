"""The `TextExtractor` table, which converts files, HTTP bodies and attachments to text."""

import re
from typing import Literal

from chartstream.readers.base import ParseError
from chartstream.readers.content import RTF_START, BinaryFormat, Content, ExtractedText, TextExtractor
from chartstream.readers.documents import OFFICE, PDF
from chartstream.readers.rtf import extract_rtf_text

_MIME_START = re.compile(r"\s*+(?:MIME-Version:[ \t]*+1\.0|Content-Type:[ \t]*+multipart/)", re.IGNORECASE)
_ROOT_ELEMENT = re.compile(
    r"(?:\s|<\?.*?\?>|<!--.*?-->)*+<(?:!DOCTYPE\s+)?(?:\w+:)?(\w+)", re.IGNORECASE | re.DOTALL
)


class MimeExtractor:
    def matches_content(self, content: Content) -> bool:
        start = content.prefix[:100].decode("latin-1") or content.text
        return "multipart" in content.markup_hint.lower() or _MIME_START.match(start) is not None

    def extract_text(self, content: Content) -> ExtractedText:
        # Deferred: the parts of a package are themselves extracted through this module.
        from chartstream.readers.mime import extract_mime_text

        package = content.read_bytes() if content.prefix else content.text.encode("utf-8", "surrogateescape")
        return extract_mime_text(package)


class RtfExtractor:
    def matches_content(self, content: Content) -> bool:
        return RTF_START.match(content.text) is not None

    def extract_text(self, content: Content) -> ExtractedText:
        return ExtractedText(extract_rtf_text(content.text))


class CdaExtractor:
    def matches_content(self, content: Content) -> bool:
        return detect_markup(content.text) == "cda"

    def extract_text(self, content: Content) -> ExtractedText:
        # Deferred: lxml is slow to import, and a CDA body is itself extracted through this module.
        from chartstream.readers.cda import parse_cda

        return parse_cda(content.text).extract_text()


class HtmlExtractor:
    def matches_content(self, content: Content) -> bool:
        return "htm" in content.markup_hint.lower() or detect_markup(content.text) == "html"

    def extract_text(self, content: Content) -> ExtractedText:
        from chartstream.readers.html import extract_html_text

        return ExtractedText(extract_html_text(content.text))


class UnsupportedXmlExtractor:
    def matches_content(self, content: Content) -> bool:
        return "xml" in content.markup_hint.lower() or detect_markup(content.text) == "xml"

    def extract_text(self, content: Content) -> ExtractedText:
        raise ParseError("unsupported_format", "the XML root element must be ClinicalDocument (CDA) or html")


class PlainTextExtractor:
    def matches_content(self, content: Content) -> bool:
        return True

    def extract_text(self, content: Content) -> ExtractedText:
        return ExtractedText(content.text)


BINARY_FORMATS: tuple[BinaryFormat, ...] = (
    PDF,
    OFFICE,
    BinaryFormat("an image", (b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"II*\0", b"MM\0*"), ("image", "dicom")),
    BinaryFormat("an audio file", media_type_keywords=("audio",)),
    BinaryFormat("a video", media_type_keywords=("video",)),
)

# The first match is used. Binary formats come first, because the others decode the content to match it.
TEXT_EXTRACTORS: tuple[TextExtractor, ...] = (
    *BINARY_FORMATS,
    MimeExtractor(),
    RtfExtractor(),
    CdaExtractor(),
    HtmlExtractor(),
    UnsupportedXmlExtractor(),
    PlainTextExtractor(),
)


def extract_text(content: Content) -> ExtractedText:
    """Apply the first matching extractor. Raise `ParseError` if `content` is unsupported or invalid."""
    # A signature takes precedence over the media type, which senders often get wrong.
    extractor = find_binary_format(Content(prefix=content.prefix)) or next(
        extractor for extractor in TEXT_EXTRACTORS if extractor.matches_content(content)
    )
    return extractor.extract_text(content)


def extract_decoded_text(text: str, markup_hint: str = "") -> ExtractedText:
    """Extract from already decoded `text`. `markup_hint` is a media type or a file suffix."""
    return extract_text(Content(markup_hint=markup_hint, decode=lambda: text))


def find_binary_format(content: Content) -> BinaryFormat | None:
    """Match the signature and media type of `content` without reading it."""
    return next((candidate for candidate in BINARY_FORMATS if candidate.matches_content(content)), None)


def detect_markup(text: str) -> Literal["rtf", "cda", "html", "xml"] | None:
    """Identify the markup language from the start of `text`, or return None for plain text."""
    if RTF_START.match(text):
        return "rtf"
    root = _ROOT_ELEMENT.match(text)
    if root and root[1] == "ClinicalDocument":
        return "cda"
    if root and root[1].lower() in ("html", "head", "body"):
        return "html"
    return "xml" if text.startswith("<?xml") else None
