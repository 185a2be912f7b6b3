"""Text files with one word per line. Errors never quote a line, since a word may be a patient's name."""

import gzip
import zlib
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path

from chartstream.core.errors import ChartstreamError
from chartstream.core.files import open_atomic


def read_rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    """Yield the line number and fields of each non-blank line.

    Raises:
        ChartstreamError: If the file is not UTF-8, or its gzip data is corrupt.
    """
    try:
        with (gzip.open if _is_gzipped(path) else open)(path, "rt", encoding="utf-8-sig") as lines:
            for line_number, line in enumerate(lines, 1):
                # str.split() would also split on no-break spaces, which other tools allow in a word.
                if fields := list(filter(None, line.rstrip("\n").replace("\t", " ").split(" "))):
                    yield line_number, fields
    except UnicodeError:
        raise ChartstreamError(f"{path}: the file is not UTF-8 text; export a binary model as text") from None
    except gzip.BadGzipFile, EOFError, zlib.error:
        raise ChartstreamError(f"{path}: the gzip data is corrupt or truncated") from None


def write_lines(path: Path, lines: Iterable[str]) -> None:
    """Write `lines` atomically, with mode 0600. A `.gz` suffix enables compression."""
    with (
        open_atomic(path) as file,
        gzip.GzipFile("", "wb", 1, file) if _is_gzipped(path) else nullcontext(file) as stream,
    ):
        stream.writelines(f"{line}\n".encode() for line in lines)


def _is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"
