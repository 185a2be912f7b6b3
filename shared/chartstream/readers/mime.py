"""Text extraction from a MIME package, such as a CDA document in an HL7 attachment."""

import email
import re
from collections.abc import Iterator
from functools import partial

from chartstream.readers.attachments import extract_attachment_text, merge_attachments
from chartstream.readers.base import ParseError
from chartstream.readers.budget import Resource, charge_budget
from chartstream.readers.content import ExtractedText

MAX_LINES = 250_000
MAX_PARTS = 200

# The email package takes quadratic time in a header's parameters.
_LONG_HEADER = re.compile(rb"^content-[\w-]{1,40}:(?:[^\r\n]|[\r\n]{1,2}[ \t]){2000}", re.I | re.M)
_HEADER = re.compile(rb"\w[\w-]*+:")
_DELIMITER = re.compile(rb"^--([!#-~]{1,70})", re.MULTILINE)
_RESOURCE_TYPES = ("css", "xsl", "javascript", "font/", "signature")


def extract_mime_text(package: bytes) -> ExtractedText:
    """Merge the text of the parts of `package`, whose own headers are optional."""
    return merge_attachments(
        (media_type, partial(extract_attachment_text, content, media_type))
        for media_type, content in _iter_parts(package.lstrip())
    )


def _iter_parts(package: bytes) -> Iterator[tuple[str, bytes]]:
    """Yield the media type and decoded content of each part, except style sheets and signatures."""
    # Without headers, the package starts with its boundary, or with a preamble and then its boundary.
    if not _HEADER.match(package) and (delimiter := _DELIMITER.search(package, 0, 1000)):
        package = b'Content-Type: multipart/mixed; boundary="%s"\n\n%s' % (delimiter[1], package)
    package = package if b"\n" in package else package.replace(b"\r", b"\n")
    _check_limits(package)
    for part in email.message_from_bytes(package).walk():
        part_type = part.get_content_type()
        if part.is_multipart() or any(keyword in part_type for keyword in _RESOURCE_TYPES):
            continue
        content = part.get_payload(decode=True)
        if part.get_content_maintype() == "multipart" or not isinstance(content, bytes):
            raise ParseError("malformed", "the MIME package does not contain its `boundary`")
        charset = part.get_content_charset()
        # Senders label UTF-8 as US-ASCII, the default of MIME.
        yield (part_type if charset in (None, "us-ascii") else f"{part_type}; charset={charset}"), content


def _check_limits(package: bytes) -> None:
    line_count = package.count(b"\n") + package.count(b"\r") - package.count(b"\r\n")
    # Each line is compared with the boundary of every enclosing part.
    charge_budget(Resource.MARKUP_TOKENS, line_count * (1 + package.lower().count(b"multipart/")))
    charge_budget(Resource.INFLATED_BYTES, len(package))
    if (
        line_count > MAX_LINES
        or package.lower().count(b"content-type:") > MAX_PARTS
        or _LONG_HEADER.search(package)
    ):
        raise ParseError(
            "too_large",
            f"the MIME package exceeds {MAX_LINES:,} lines, {MAX_PARTS} parts or 2,000 bytes in a header",
        )
