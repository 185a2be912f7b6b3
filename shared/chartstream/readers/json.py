"""Streaming parser for JSON Lines, concatenated indented objects and top-level arrays."""

import json
import re
from collections.abc import Iterator
from typing import TextIO

from chartstream.readers.base import TOO_DEEP, TOO_LARGE
from chartstream.readers.decoding import BUFFER_BYTES
from chartstream.records.notes import MAX_MESSAGE_BYTES, ParseFailure

# A decoded value needs up to 120 bytes.
MAX_VALUES = 1_000_000

_TOO_MANY_VALUES = f"the JSON record exceeds the limit of {MAX_VALUES:,} values. Split it"
# Concatenated files can contain byte-order marks, and Windows `copy` appends Ctrl-Z.
_BETWEEN_VALUES = re.compile(r"[\s,\ufeff\x1a]*")
_ARRAY_OF_OBJECTS = re.compile(r"\[\s*(?:[{\]]|\Z)")
_ARRAY_END = re.compile(r"\]")
_OPENS_BLOCK = re.compile(r"\{[ \t]*\n")
_CLOSES_BLOCK = re.compile(r"[ \t]*\}")
_INDENTATION = re.compile(r"[ \t]*")
_DECODER = json.JSONDecoder()


def has_too_many_values(source: str | bytes) -> bool:
    """Return whether decoding `source` could create over `MAX_VALUES` values, without decoding it."""
    if len(source) <= MAX_VALUES:
        return False
    counts = map(source.count, ",[{") if isinstance(source, str) else map(source.count, b",[{")
    return sum(counts) > MAX_VALUES


def iter_json_values(text: TextIO) -> Iterator[tuple[int, object]]:
    """Yield each value with its first line number. Invalid JSON yields a `ParseFailure`; parsing resumes."""
    scanner = _JsonScanner(text)
    in_array = False
    while scanner.find_value():
        line = scanner.line
        if not in_array and scanner.match_pattern(_ARRAY_OF_OBJECTS):
            in_array = True
            scanner.advance_by(1)
        elif in_array and scanner.match_pattern(_ARRAY_END):
            in_array = False
            scanner.advance_by(1)
        else:
            yield line, scanner.decode_value()
    if in_array:
        yield scanner.line, ParseFailure("malformed", "the JSON array is truncated")


class _JsonScanner:
    """Buffers unconsumed input: about one line, or one value if that is longer."""

    def __init__(self, text: TextIO) -> None:
        self._text = text
        self._buffer = ""
        self._position = 0
        self.line = 1

    def match_pattern(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        return pattern.match(self._buffer, self._position)

    def advance_by(self, character_count: int) -> None:
        self.line += self._buffer.count("\n", self._position, self._position + character_count)
        self._position += character_count
        # JSONDecodeError counts lines from the buffer start, so discard consumed text to bound that cost.
        if self._position > BUFFER_BYTES:
            self._buffer, self._position = self._buffer[self._position :], 0

    def find_value(self) -> bool:
        while True:
            separator = self.match_pattern(_BETWEEN_VALUES)
            self.advance_by(len(separator[0]) if separator else 0)
            if self._position < len(self._buffer):
                return True
            if not self._read_more():
                return False

    def decode_value(self) -> object:
        while True:
            try:
                value, end = _DECODER.raw_decode(self._buffer, self._position)
            except json.JSONDecodeError as error:
                # JSON strings cannot span lines, so more input cannot fix an error in a complete line.
                if self._buffer.find("\n", error.pos) < 0:
                    if len(self._buffer) - self._position > MAX_MESSAGE_BYTES:
                        return self._skip_record(ParseFailure("too_large", TOO_LARGE))
                    if has_too_many_values(self._buffer[self._position :]):
                        return self._skip_record(ParseFailure("too_large", _TOO_MANY_VALUES))
                    if self._read_more():
                        continue
                return self._skip_record(ParseFailure("malformed", "the record is not valid JSON"))
            except ValueError:
                return self._skip_record(ParseFailure("malformed", "a JSON integer has too many digits"))
            except RecursionError:
                return self._skip_record(ParseFailure("too_deep", TOO_DEEP))
            size = end - self._position
            self.advance_by(size)
            return value if size <= MAX_MESSAGE_BYTES else ParseFailure("too_large", TOO_LARGE)

    def _skip_record(self, failure: ParseFailure) -> ParseFailure:
        """Skip the current line, or the whole indented object that it opens, and return `failure`."""
        opens_block = self.match_pattern(_OPENS_BLOCK)
        self._skip_line()
        if opens_block and (inner_indentation := self._measure_indentation()):
            while self._measure_indentation() >= inner_indentation:
                self._skip_line()
            if self.match_pattern(_CLOSES_BLOCK):
                self._skip_line()
        return failure

    def _skip_line(self) -> None:
        while (end := self._buffer.find("\n", self._position)) < 0:
            self._position = len(self._buffer)
            if not self._read_more():
                return
        self.advance_by(end + 1 - self._position)

    def _measure_indentation(self) -> int:
        if self._position == len(self._buffer):
            self._read_more()
        spaces = self.match_pattern(_INDENTATION)
        return len(spaces[0]) if spaces else 0

    def _read_more(self) -> bool:
        """Double the pending input, so that a long value needs few retries."""
        pending = self._buffer[self._position :]
        # The cap limits how far one read can overshoot MAX_VALUES.
        more = self._text.read(min(len(pending), 2 * MAX_VALUES, max(MAX_MESSAGE_BYTES - len(pending), 0)))
        more += self._text.readline(BUFFER_BYTES)
        self._buffer, self._position = pending + more, 0
        return bool(more)
