"""Atomic, owner-only output files."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO


@dataclass
class PendingFile:
    """An open file that replaces `path` on `commit`. It stays writable afterwards."""

    file: BinaryIO
    path: Path
    temporary_path: Path | None

    def commit(self) -> None:
        self.file.flush()
        if self.temporary_path:
            os.fsync(self.file.fileno())
            self.temporary_path.replace(self.path)
            self.temporary_path = None


@contextmanager
def open_pending(path: Path) -> Iterator[PendingFile]:
    """Yield a temporary file beside `path`, with mode 0600, and delete it unless it was committed.

    A device or a pipe cannot be replaced, so it is written directly.
    """
    if path.exists() and not path.is_file():
        with path.open("wb") as file:
            yield PendingFile(file, path, None)
        return
    path = path.resolve()
    descriptor, name = tempfile.mkstemp(prefix=".partial-", dir=path.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield PendingFile(file, path, Path(name))
    finally:
        Path(name).unlink(missing_ok=True)


@contextmanager
def open_atomic(path: Path) -> Iterator[BinaryIO]:
    """Yield a file that replaces `path` only if the block succeeds."""
    with open_pending(path) as pending:
        yield pending.file
        pending.commit()
