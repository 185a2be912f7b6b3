"""Size-limited decompression and decoding.

An undecodable byte becomes a lone surrogate, so only the note that contains it is rejected.
"""

import base64
import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, TextIO, override

from chartstream.readers.base import BAD_ENCODING, TOO_LARGE, ParseError
from chartstream.readers.budget import Resource, charge_budget
from chartstream.records.notes import MAX_MESSAGE_BYTES

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

GZIP_START = b"\x1f\x8b"
MAX_COMPRESSION_RATIO = 500
BUFFER_BYTES = 1 << 16

# The fourth zlib header, `x^`, is omitted because it is also text.
_ZLIB_STARTS = (b"x\x01", b"x\x9c", b"x\xda")
_INFLATE_STEP_BYTES = 1024
_UNDECODED = re.compile("[\udc80-\udcff]")
_MARKUP_CHARSET = re.compile(
    rb"""<(?:\?xml[^>]*encoding|meta[^>]*charset)\s*=\s*["']?([\w.:-]+)""", re.IGNORECASE
)
# The UTF-32 LE byte-order mark starts with the UTF-16 LE one, so it must be tested first.
_ENCODING_BY_BOM = {
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def detect_encoding(start: bytes, declared: str) -> str:
    """Return the encoding of the byte-order mark in `start`, or `declared` if there is none."""
    return next((name for bom, name in _ENCODING_BY_BOM.items() if start.startswith(bom)), declared)


def decode_bytes(content: bytes, declared: str) -> str:
    try:
        return content.decode(detect_encoding(content, declared), "surrogateescape")
    except LookupError, ValueError:
        raise ParseError("bad_encoding", BAD_ENCODING) from None


def decode_document(content: bytes, encoding: str) -> str:
    """Decode `content` with the charset in its XML declaration or HTML meta tag, or else with `encoding`."""
    declared = _MARKUP_CHARSET.search(content, 0, 1024) if content[:64].lstrip().startswith(b"<") else None
    # A declaration that matched as ASCII cannot be in UTF-16, even if it says so.
    if declared and not declared[1].lower().startswith(b"utf-16"):
        encoding = declared[1].decode()
    return decode_bytes(content, encoding)


def has_excess_nuls(text: str) -> bool:
    """Return whether over a quarter of `text` is NULs, as when UTF-16 without a BOM is decoded as UTF-8."""
    return text.rstrip("\0").count("\0") > len(text) // 4


def has_undecoded_bytes(text: str) -> bool:
    return not text.isascii() and _UNDECODED.search(text) is not None


def decode_base64(encoded: str) -> bytes:
    """Decode base64, accepting whitespace, the URL-safe alphabet and missing padding."""
    try:
        compact = encoded.encode("ascii").translate(None, b" \t\r\n\v\f")
        return base64.b64decode(compact + b"=" * (-len(compact) % 4), altchars=b"-_", validate=True)
    except ValueError:
        raise ParseError("malformed", "the attachment is not valid base64") from None


def open_decompressed(file: io.BufferedReader) -> io.BufferedReader:
    """Wrap `file` in a streaming decompressor if it is gzipped; otherwise return it unchanged."""
    return (
        io.BufferedReader(_BoundedGzipReader(file), BUFFER_BYTES)
        if file.peek(2).startswith(GZIP_START)
        else file
    )


def open_bytes(content: bytes) -> io.BufferedReader:
    return io.BufferedReader(io.BytesIO(content), BUFFER_BYTES)


def read_whole(file: io.BufferedReader) -> bytes:
    """Read `file` to the end, raising `ParseError` if it exceeds `MAX_MESSAGE_BYTES`."""
    content = bytearray()
    while chunk := file.read(BUFFER_BYTES):
        content += chunk
        if len(content) > MAX_MESSAGE_BYTES:
            raise ParseError("too_large", TOO_LARGE)
    return bytes(content)


def decompress_bytes(content: bytes) -> bytes:
    """Decompress `content` if it is gzip or zlib data; otherwise return it unchanged."""
    if content.startswith(_ZLIB_STARTS):
        return inflate_bytes(content)
    if not content.startswith(GZIP_START):
        return content
    file = open_decompressed(open_bytes(content))
    return _join_inflated(iter(partial(file.read, BUFFER_BYTES), b""))


def inflate_bytes(content: bytes) -> bytes:
    """Decompress raw deflate or zlib data. Senders label both as deflate, so the header decides."""
    has_header = content[:1] == b"x" and int.from_bytes(content[:2]) % 31 == 0
    inflater = zlib.decompressobj(zlib.MAX_WBITS if has_header else -zlib.MAX_WBITS)
    # Each step inflates to at most 1,032 times its size.
    steps = range(0, len(content), _INFLATE_STEP_BYTES)
    with suppress(zlib.error):
        inflated = _join_inflated(
            inflater.decompress(content[start : start + steps.step]) for start in steps if not inflater.eof
        )
        if inflater.eof:
            return inflated
    raise ParseError("malformed", "the deflate data is corrupt or truncated")


def _join_inflated(chunks: Iterable[bytes]) -> bytes:
    content = bytearray()
    for chunk in chunks:
        charge_budget(Resource.INFLATED_BYTES, len(chunk))
        content += chunk
        if len(content) > MAX_MESSAGE_BYTES:
            raise ParseError("too_large", f"after decompression, {TOO_LARGE}")
    return bytes(content)


def iter_bounded_lines(text: TextIO) -> Iterator[str]:
    """Yield lines, truncating any over `MAX_MESSAGE_BYTES` to a length that still fails the size check."""
    while line := text.readline(MAX_MESSAGE_BYTES + 2):
        rest = line
        while len(line) > MAX_MESSAGE_BYTES and rest and not rest.endswith(("\n", "\r")):
            rest = text.readline(BUFFER_BYTES)
        yield line


class _CountingReader(io.BufferedIOBase):
    """Counts the bytes read, because pipes do not support `tell()`."""

    def __init__(self, file: io.BufferedReader) -> None:
        self._file = file
        self.byte_count = 0

    @override
    def read(self, size: int | None = -1) -> bytes:
        chunk = self._file.read(size)
        self.byte_count += len(chunk)
        return chunk


class _BoundedGzipReader(io.RawIOBase):
    """Decompresses gzip, raising `ParseError` if the output exceeds `MAX_COMPRESSION_RATIO`."""

    def __init__(self, file: io.BufferedReader) -> None:
        self._compressed = _CountingReader(file)
        self._gzip = gzip.GzipFile(fileobj=self._compressed, mode="rb")

    @override
    def readable(self) -> bool:
        return True

    @override
    def readinto(self, buffer: WriteableBuffer) -> int:
        if self._gzip.tell() > max(
            MAX_MESSAGE_BYTES * 4, self._compressed.byte_count * MAX_COMPRESSION_RATIO
        ):
            raise ParseError(
                "too_large",
                f"the input decompresses to over {MAX_COMPRESSION_RATIO} times its size. Decompress it first",
            )
        try:
            return self._gzip.readinto1(buffer)
        except gzip.BadGzipFile, EOFError, zlib.error:
            raise ParseError("malformed", "the gzip data is corrupt or truncated") from None
