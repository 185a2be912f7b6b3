"""HL7 v2 parser for batches, segments, fields and escape sequences.

python-hl7 is not used: it allocates an object per component and unescapes per character. It also drops the
text after an unclosed escape and logs the unparsed field, which may be note text.
"""

import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from chartstream.readers.base import TOO_LARGE, ParseError, ReadOptions
from chartstream.readers.dates import parse_time
from chartstream.readers.decoding import decode_bytes, has_undecoded_bytes
from chartstream.records.notes import MAX_MESSAGE_BYTES

HL7_START = re.compile(r"[\s\ufeff]*(?:MSH|FHS|BHS)([^\w\s])[^\w\s]{2,5}(?:\1|\s)")
MAX_SEGMENTS = 100_000

_FRAMING = "\x0b\x1c\ufeff"
_FRAME_START, _FRAME_END = "\x0b", "\x1c"
# Text cannot contain the unescaped encoding characters, so they mark a header wherever they occur.
_EMBEDDED_HEADER = re.compile(r"\x0b?(?:MSH|FHS|BHS)(?P<delimiters>([^\w\s])[^\w\s]{4,5}?)\2")
_BATCH_SEGMENT = re.compile(r"(?:FHS|BHS|BTS|FTS)(?:\||\s*$)")
_SEGMENT_NAME = re.compile(r"[A-Z][A-Z0-9]{2}")
_ZONE = re.compile(r"(?:\d[+-]\d\d:?\d\d|Z)$")
_NULL = '""'
_MAX_ESCAPE_REPEAT = 9
_MAX_REPEATS = 50
_MAX_COMPONENTS = 25
# Table 0211. 8859/1 is decoded as Windows-1252, which senders usually mean and which is compatible.
_CHARSETS = {"8859/1": "cp1252", "UNICODE UTF-8": "utf-8", "GB 18030-2000": "gb18030", "BIG-5": "big5"}
_CHARSETS |= {f"8859/{part}": f"iso8859-{part}" for part in (*range(2, 10), 15)}
_CHARSETS |= {"KS X 1001": "euc-kr", "UTF-8": "utf-8", "ISO-8859-1": "cp1252", "WINDOWS-1252": "cp1252"}


class EncodingCharacters(NamedTuple):
    field: str = "|"
    component: str = "^"
    repeat: str = "~"
    escape: str = "\\"
    subcomponent: str = "&"
    truncation: str = "#"
    charset: str | None = None

    def unescape_value(self, value: str) -> str:
        """Replace escape sequences in `value`, leaving unknown or unclosed ones unchanged."""
        return (
            _compile_escape_pattern(self.escape).sub(self._decode_escape, value)
            if self.escape in value
            else value
        )

    def _decode_escape(self, escape: re.Match[str]) -> str:
        if escape["delimiter"]:
            return self["FSRETP".index(escape["delimiter"])] or ""
        if escape["hex"]:
            content = bytes.fromhex(escape["hex"].replace(self.escape, "").replace("X", ""))
            text = content.decode(self.charset or "utf-8", "surrogateescape")
            return content.decode("latin-1") if self.charset is None and has_undecoded_bytes(text) else text
        count = min(max(int(escape["count"] or 1), 1), _MAX_ESCAPE_REPEAT)
        return {"br": "\n", "ce": "\n", "sp": "\n" * count, "sk": " " * count}.get(escape["command"], "")


class Segment:
    """One segment. Field numbers follow the standard; a missing or null field is an empty string."""

    def __init__(self, line: str, syntax: EncodingCharacters) -> None:
        self._fields = line.split(syntax.field)
        self.name = self._fields[0]
        self.syntax = syntax
        if self.name == "MSH":
            self._fields.insert(1, syntax.field)
        self.value_type = self.get_component(2) if self.name == "OBX" else None

    def get_raw_field(self, field: int) -> str:
        value = self._fields[field] if field < len(self._fields) else ""
        return "" if value == _NULL else value

    def get_repeats(self, field: int) -> list[str]:
        return self.get_raw_field(field).split(self.syntax.repeat)

    def get_component(self, field: int, *components: int) -> str:
        """Return the first non-empty of `components` (default: 1) in the first repeat, unescaped."""
        if (raw := self.get_raw_field(field)).isalnum() and not components:
            return raw
        parts = raw.partition(self.syntax.repeat)[0].split(self.syntax.component)
        values = (parts[number - 1].strip() for number in components or (1,) if number <= len(parts))
        return self.syntax.unescape_value(next(filter(None, values), ""))

    def iter_components(self, field: int) -> Iterator[list[str]]:
        """Yield the components of each of the first repeats, unescaped and padded with empty strings."""
        for repeat in self.get_raw_field(field).split(self.syntax.repeat, _MAX_REPEATS)[:_MAX_REPEATS]:
            parts = repeat.split(self.syntax.component, _MAX_COMPONENTS)
            values = ["" if part == _NULL else self.syntax.unescape_value(part.strip()) for part in parts]
            yield values + [""] * (_MAX_COMPONENTS - len(values))

    def get_text(self, field: int) -> str:
        """Return the field with one line per repeat. Other delimiters are treated as literal text."""
        return "\n".join(map(self.syntax.unescape_value, self.get_repeats(field)))


class Message:
    """A parsed message. Invalid UTF-8 is decoded with the MSH-18 charset, or else `options.encoding`."""

    def __init__(self, source: str, options: ReadOptions) -> None:
        if len(source) > MAX_MESSAGE_BYTES:
            raise ParseError("too_large", TOO_LARGE)
        if source.endswith(f"\r{_FRAME_START}"):
            raise ParseError("malformed", "the HL7 message is truncated: a new MLLP frame starts inside it")
        syntax = read_header(source).syntax
        self.encoding = syntax.charset or options.encoding
        if has_undecoded_bytes(source):
            source = decode_bytes(source.encode("utf-8", "surrogateescape"), self.encoding)
        lines = list(islice(_iter_segment_lines(source, syntax.field), MAX_SEGMENTS + 1))
        if len(lines) > MAX_SEGMENTS:
            raise ParseError("too_large", f"the message exceeds the limit of {MAX_SEGMENTS:,} segments")
        self.segments = [Segment(line, syntax) for line in lines]
        self.header = self.segments[0]
        # Per the standard, the zone of MSH-7 is the default for every time in the message.
        message_time = (
            parse_time(self.header.get_component(7)) if _ZONE.search(self.header.get_component(7)) else None
        )
        self._zone = (message_time.tzinfo or UTC) if message_time else options.zone

    def parse_first_time(self, *time_strings: str) -> datetime | None:
        """Return the first of `time_strings` that parses as a time, or None."""
        return next(filter(None, (parse_time(item, zone=self._zone) for item in time_strings)), None)

    def find_segment(self, name: str) -> Segment:
        return next((item for item in self.segments if item.name == name), Segment("", self.header.syntax))


def read_header(source: str) -> Segment:
    if not (HL7_START.match(source) and source.startswith("MSH")):
        raise ParseError("malformed", "an HL7 v2 message must start with an MSH segment")
    line = source.partition("\r")[0].partition("\n")[0]
    delimiters = line[3] + line[4:].partition(line[3])[0]
    syntax = EncodingCharacters._make((*delimiters[:6], *EncodingCharacters()[min(len(delimiters), 6) :]))
    return Segment(
        line, syntax._replace(charset=_CHARSETS.get(Segment(line, syntax).get_component(18).upper()))
    )


def split_messages(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Yield (first line number, message).

    An oversized message is truncated to just over the size limit. A message whose MLLP frame is interrupted
    by the next one ends with that start byte. `Message` rejects both.
    """
    first_line, size = 0, 0
    message: list[str] = []
    is_in_frame = False
    for number, framed_line in _split_at_headers(lines):
        line = framed_line.lstrip(_FRAMING)
        is_header = line.startswith(("MSH", "FHS", "BHS")) and HL7_START.match(line) is not None
        framing = framed_line[: len(framed_line) - len(line)]
        is_in_frame = is_in_frame and _FRAME_END not in framing
        starts_frame = _FRAME_START in framing and (is_header or not line.strip())
        if message and starts_frame and (is_in_frame or not message[-1].endswith(("\r", "\n", _FRAME_END))):
            yield first_line, "".join((*message, "\r", _FRAME_START))
            message, size = [], 0
        elif message and is_header:
            yield first_line, "".join(message)
            message, size = [], 0
        is_in_frame = (is_in_frame or starts_frame) and _FRAME_END not in line
        if size <= MAX_MESSAGE_BYTES and not _BATCH_SEGMENT.match(line) and (message or line.strip()):
            first_line = first_line if message else number
            message.append(line or "\r")
            size += len(message[-1])
    if message:
        yield first_line, "".join(message)


def _split_at_headers(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Yield (line number, text), splitting a line where a message was appended with no segment terminator."""
    for number, line in enumerate(lines, 1):
        start = 0
        if "MSH" in line or "HS|" in line:
            for header in _EMBEDDED_HEADER.finditer(line):
                is_valid = len(set(header["delimiters"])) == len(header["delimiters"])
                if is_valid and line[start : header.start()].lstrip(_FRAMING):
                    yield number, line[start : header.start()]
                    start = header.start()
        yield number, line[start:]


def _iter_segment_lines(source: str, separator: str) -> Iterator[str]:
    """Yield segments, joining continuation lines (wrapped base64, line breaks in text) and ADD segments."""
    parts: list[str] = []
    for line in source.replace("\r\n", "\n").replace("\r", "\n").split("\n"):
        if line.startswith(f"ADD{separator}"):
            parts.append(line[4:])
        elif line[3:4] == separator and _SEGMENT_NAME.match(line):
            if parts:
                yield "".join(parts).rstrip("\n\x1c")
            parts = [line]
        else:
            parts.append(f"\n{line}" if line.strip() else "\n")
    yield "".join(parts).rstrip("\n\x1c")


@lru_cache(maxsize=8)
def _compile_escape_pattern(character: str) -> re.Pattern[str]:
    escape = re.escape(character)
    hex_run = "X(?:[0-9A-Fa-f]{2})++"
    return re.compile(
        # Match adjacent hex escapes together: a multibyte character may span them.
        rf"{escape}(?:(?P<delimiter>[FSRETP])|[HN]|(?P<hex>{hex_run}(?:{escape}{escape}{hex_run}){{,255}})"
        rf"|\.(?P<command>br|ce|sp|sk|in|ti|fi|nf) ?(?P<count>[+-]?\d{{1,4}})?){escape}"
    )
