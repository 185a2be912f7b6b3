"""An open annotation file whose start can be inspected for format detection."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import chain, islice
from pathlib import Path

import msgspec

from chartstream.core.errors import ChartstreamError
from chartstream.readers.base import ParseError
from chartstream.readers.decoding import detect_encoding, open_decompressed
from chartstream.readers.json import iter_json_values
from chartstream.records.notes import ParseFailure

STANDARD_INPUT = Path("-")

Fields = dict[str, object]


class AnnotationError(ChartstreamError):
    """An invalid annotation file. The message starts with the location and contains no note text."""

    def __init__(self, location: Path | str, message: str) -> None:
        super().__init__(f"{location}: {message}")


class AnnotationFile:
    """A single-pass stream, read with either `iter_lines` or `iter_records`.

    Attributes:
        annotator: Selects one annotator in a file that contains several.
        head: The non-blank lines in the stream's first buffer.
    """

    def __init__(self, path: Path, stream: io.BufferedReader, annotator: str | None = None) -> None:
        self.path = path
        self.annotator = annotator
        start = stream.peek()
        encoding = detect_encoding(start, "utf-8")
        self.head = [line.strip() for line in start.decode(encoding, "ignore").splitlines() if line.strip()]
        self._text = io.TextIOWrapper(stream, encoding)

    def iter_lines(self) -> Iterator[tuple[str, str]]:
        """Yield (location, line) pairs, without line terminators."""
        return ((f"{self.path}:{number}", line.rstrip("\n")) for number, line in enumerate(self._text, 1))

    def iter_records(self) -> Iterator[tuple[str, Fields]]:
        """Yield (location, object) pairs from JSON Lines, a JSON array or a single JSON object."""
        return chain(*self._records)

    @property
    def first_record(self) -> Fields | None:
        """The first JSON object, or None if the file is not JSON."""
        if not (self.head and self.head[0].startswith(("{", "["))):
            return None
        return next((fields for _, fields in self._records[0]), {})

    @cached_property
    def _records(self) -> tuple[list[tuple[str, Fields]], Iterator[tuple[str, Fields]]]:
        records = self._decode_records()
        return list(islice(records, 1)), records

    def _decode_records(self) -> Iterator[tuple[str, Fields]]:
        for number, (line, value) in enumerate(iter_json_values(self._text), 1):
            # An array is often a single line, so the location includes the item number.
            location = f"{self.path}:{line}" + (f", item {number}" if self.head[0].startswith("[") else "")
            if isinstance(value, ParseFailure):
                raise AnnotationError(location, value.detail)
            if value != []:
                yield location, convert_value(location, value, Fields)


@contextmanager
def open_annotation_stream(path: Path) -> Iterator[io.BufferedReader]:
    """Open `path`, decompressing gzip. `-` is standard input.

    Raises:
        AnnotationError: If decoding or parsing fails inside the context.
    """
    with open(0 if path == STANDARD_INPUT else path, "rb", closefd=path != STANDARD_INPUT) as file:
        try:
            yield open_decompressed(file)
        except UnicodeError:
            raise AnnotationError(path, "the file is not valid UTF-8; save it as UTF-8") from None
        except ParseError as error:
            raise AnnotationError(path, str(error)) from None


def convert_value[Value](location: Path | str, value: object, target_type: type[Value]) -> Value:
    """Convert `value` to `target_type`, or raise `AnnotationError` at `location`."""
    try:
        return msgspec.convert(value, target_type, strict=False)
    except msgspec.ValidationError as error:
        raise AnnotationError(location, str(error)) from None
