"""Out-of-core clustering: bags are spooled to a file, so input is read once and memory is bounded."""

from collections.abc import Container, Iterator
from itertools import batched
from random import Random
from typing import BinaryIO, NamedTuple

import msgspec
import numpy as np

from chartstream.clustering.centroids import Centroids
from chartstream.clustering.online_kmeans import OnlineKMeans
from chartstream.core.arrays import Float32Array
from chartstream.features.bags import Bag
from chartstream.features.extractor import Bags, Block
from chartstream.features.space import FeatureSpace

MAX_FIT_NOTES = 20_000

_BATCH_SIZE = 1_024
_LENGTH_PREFIX_BYTES = 4


class BaggedNote(NamedTuple):
    id: str
    source: str
    doc_type: str | None
    terms: tuple[str, ...]
    bags: Bags


_DECODER = msgspec.msgpack.Decoder(
    tuple[str, str, str | None, tuple[str, ...], dict[Block, tuple[bytearray, bytearray]]]
)


class Spool:
    """A file of length-prefixed notes. Add every note before the first read; reads may be repeated."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._count = 0

    def __len__(self) -> int:
        return self._count

    def add(self, note: BaggedNote) -> None:
        bags = {block: (bag.keys.tobytes(), bag.counts.tobytes()) for block, bag in note.bags.items()}
        payload = msgspec.msgpack.encode((*note[:-1], bags))
        self._file.write(len(payload).to_bytes(_LENGTH_PREFIX_BYTES) + payload)
        self._count += 1

    def read(self, indexes: Container[int]) -> Iterator[BaggedNote]:
        self._file.seek(0)
        for index in range(self._count):
            payload = self._file.read(int.from_bytes(self._file.read(_LENGTH_PREFIX_BYTES)))
            if index in indexes:
                note_id, source, doc_type, terms, encoded_bags = _DECODER.decode(payload)
                bags = {
                    block: Bag(np.frombuffer(keys, np.int64), np.frombuffer(counts, np.uint8))
                    for block, (keys, counts) in encoded_bags.items()
                }
                yield BaggedNote(note_id, source, doc_type, terms, bags)


def compute_fit_size(note_count: int, cluster_count: int) -> int:
    """Return the size of an online run's initial fit: a quarter of the notes, at least one per cluster."""
    return min(note_count, max(note_count // 4, cluster_count))


def sample_spool(spool: Spool, fit_size: int, seed: int) -> list[BaggedNote]:
    """Sample up to `MAX_FIT_NOTES` uniformly from the first `fit_size` notes."""
    return list(spool.read(set(Random(seed).sample(range(fit_size), min(fit_size, MAX_FIT_NOTES)))))


class SpoolAssigner:
    """Assigns the first `fit_size` notes to the fitted centroids, and the rest by online k-means."""

    def __init__(self, space: FeatureSpace, centroids: Centroids) -> None:
        self._space = space
        self.kmeans = OnlineKMeans(centroids)

    def assign_clusters(self, spool: Spool, fit_size: int) -> Iterator[tuple[BaggedNote, Float32Array, int]]:
        """Yield each note with its vector and cluster id, in input order."""
        initial = self.kmeans.centroids
        for notes, vectors in self._iter_batches(spool, range(fit_size)):
            yield from zip(
                notes, vectors, initial.ids[initial.find_nearest_rows(vectors)].tolist(), strict=True
            )
        for notes, vectors in self._iter_batches(spool, range(fit_size, len(spool))):
            yield from zip(notes, vectors, self.kmeans.fit_batch(vectors).tolist(), strict=True)

    def _iter_batches(
        self, spool: Spool, indexes: range
    ) -> Iterator[tuple[tuple[BaggedNote, ...], Float32Array]]:
        for batch in batched(spool.read(indexes), _BATCH_SIZE, strict=False):
            yield batch, self._space.project_all(note.bags for note in batch)
