"""Brown clusters, and the `paths` file format of Liang's implementation."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from chartstream.core.errors import ChartstreamError
from chartstream.embeddings.files import read_rows, write_lines


@dataclass(frozen=True, eq=False, repr=False)
class BrownClusters:
    """Each word's cluster, as a bit path in the merge tree. Similar clusters share a prefix."""

    paths: dict[str, str]
    counts: dict[str, int]

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read a `paths` file. Raise `ChartstreamError` if it is empty or a line is malformed."""
        paths, counts = {}, {}
        for line_number, fields in read_rows(path):
            match fields:
                case [bits, word, count] if not bits.strip("01") and count.isdecimal():
                    paths[word], counts[word] = bits, int(count)
                case _:
                    raise ChartstreamError(
                        f"{path}:{line_number}: expected a path of 0s and 1s, a word and a count"
                    )
        if not paths:
            raise ChartstreamError(f"{path}: the file contains no clusters")
        return cls(paths, counts)

    def write(self, path: Path) -> None:
        write_lines(path, (f"{bits}\t{word}\t{self.counts[word]}" for word, bits in self.paths.items()))
