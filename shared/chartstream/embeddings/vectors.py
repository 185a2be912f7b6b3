"""Word vectors, and the word2vec text format."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from chartstream.core.arrays import Float32Array
from chartstream.core.errors import ChartstreamError
from chartstream.embeddings.files import read_rows, write_lines


@dataclass(frozen=True, eq=False, repr=False)
class WordVectors:
    """One row of `vectors` per word. Files list words in descending frequency."""

    words: list[str]
    vectors: Float32Array

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read word2vec text format. The header (word count, vector size) is optional, as in GloVe files.

        Raises:
            ChartstreamError: If the file is empty, a line is malformed, or the header's count is wrong.
        """
        declared_count = size = None
        words, rows = [], []
        for line_number, (word, *numbers) in read_rows(path):
            if size is None and len(numbers) == 1 and word.isdecimal() and numbers[0].isdecimal():
                declared_count, size = int(word), int(numbers[0])
                continue
            size = size or len(numbers) or 1
            row = _parse_finite_numbers(numbers)
            if row is None or len(row) != size:
                raise ChartstreamError(
                    f"{path}:{line_number}: expected a word and {size} space-separated finite numbers"
                )
            words.append(word)
            rows.append(row)
        if not words:
            raise ChartstreamError(f"{path}: the file contains no vectors")
        if declared_count not in (None, len(words)):
            raise ChartstreamError(
                f"{path}: the header declares {declared_count} words, but the file contains {len(words)}"
            )
        return cls(words, np.stack(rows))

    def write(self, path: Path) -> None:
        write_lines(path, self._iter_lines())

    def _iter_lines(self) -> Iterator[str]:
        count, size = self.vectors.shape
        yield f"{count} {size}"
        template = "%s" + " %.5g" * size
        for word, vector in zip(self.words, self.vectors, strict=True):
            yield template % (word, *vector.tolist())


def _parse_finite_numbers(fields: list[str]) -> Float32Array | None:
    try:
        with np.errstate(over="ignore"):
            numbers = np.array(fields, np.float32)
    except ValueError:
        return None
    return numbers if np.isfinite(numbers).all() else None
