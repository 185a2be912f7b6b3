"""The `TextExtractor` interface, with its input and output types."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

from chartstream.readers.base import ParseError, ParseWarning
from chartstream.records.notes import Section

RTF_START = re.compile(r"\s*\{\\rtf\d?[\\ {\r\n]")


class ExtractedText(NamedTuple):
    """A note's text, its sections if the format declares them, and warnings about omitted content."""

    text: str = ""
    sections: tuple[Section, ...] | None = None
    warnings: tuple[ParseWarning, ...] = ()


@dataclass(kw_only=True, repr=False)
class Content:
    """A file, HTTP body or attachment. It is read and decoded lazily, so binary formats are never decoded.

    Attributes:
        prefix: The leading bytes, for signature matching. Empty if the container supplied decoded text.
        media_type: The declared media type, which can select a binary format.
        markup_hint: A media type or file suffix, which identifies HTML or XML with no root element.
        read_bytes: Returns the complete bytes. An extractor may call it once.
        decode: Returns the complete decoded text. Extractors use `text`, which caches it.
    """

    prefix: bytes = b""
    media_type: str = ""
    markup_hint: str = ""
    read_bytes: Callable[[], bytes] = bytes
    decode: Callable[[], str] = str

    @cached_property
    def text(self) -> str:
        return self.decode()


class TextExtractor(Protocol):
    """Converts one document format to text. Register implementations in `chartstream.readers.extractors`."""

    def matches_content(self, content: Content) -> bool:
        """Return whether `content` is in this format."""

    def extract_text(self, content: Content) -> ExtractedText:
        """Return the visible text, or raise `ParseError`."""


@dataclass(frozen=True)
class BinaryFormat:
    """A `TextExtractor` that detects a binary format and rejects it. Override `extract_text` to support one.

    Attributes:
        description: The format's name in error messages, with its article.
        signatures: Magic numbers at the start of the content.
        media_type_keywords: Lowercase substrings of the format's media types.
    """

    description: str
    signatures: tuple[bytes, ...] = ()
    media_type_keywords: tuple[str, ...] = ()

    def matches_content(self, content: Content) -> bool:
        media_type = content.media_type.lower()
        return content.prefix.startswith(self.signatures) or any(
            keyword in media_type for keyword in self.media_type_keywords
        )

    def extract_text(self, content: Content) -> ExtractedText:
        raise self.build_unsupported_error()

    def build_unsupported_error(self) -> ParseError:
        return ParseError(
            "unsupported_format",
            f"cannot extract text from {self.description}. Convert it to plain text, PDF, .docx or .xlsx",
        )
