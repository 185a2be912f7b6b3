"""MinHash sketches of word bigrams, for near-duplicate detection.

Numbers are excluded, so a note copied forward with new dates and measurements has the same sketch.
"""

from collections import defaultdict

import numpy as np

from chartstream.core.arrays import Int64Array
from chartstream.features.bags import hash_pairs

_HASH_COUNT = 32
_MIN_DUPLICATE_MATCHES = 18  # A note with 15% rewritten keeps 75% of its bigrams, or 24 hashes.
_BAND_BYTES = 6
_MULTIPLIERS = (np.arange(1, _HASH_COUNT + 1, dtype=np.uint32) * 0x9E3779B1 | 1)[:, None]


def compute_sketch(stem_hashes: Int64Array) -> bytes:
    pairs = hash_pairs(stem_hashes[:-1], stem_hashes[1:]) if len(stem_hashes) > 1 else stem_hashes
    minima = (_MULTIPLIERS * pairs.astype(np.uint32)).min(axis=1, initial=0xFFFFFFFF)
    return bytes(minima.astype(np.uint16))


def are_near_duplicates(first: bytes, second: bytes) -> bool:
    match_count = np.count_nonzero(np.frombuffer(first, np.uint16) == np.frombuffer(second, np.uint16))
    return bool(match_count >= _MIN_DUPLICATE_MATCHES)


def compute_bands(sketch: bytes) -> list[int]:
    """Compute the LSH keys of `sketch`. Confirm a shared key with `are_near_duplicates`."""
    starts = range(0, len(sketch) - _BAND_BYTES + 1, _BAND_BYTES)
    return [int.from_bytes(sketch[start : start + _BAND_BYTES]) << 8 | start for start in starts]


class SketchSet:
    """A set of sketches whose membership test matches near-duplicates."""

    def __init__(self) -> None:
        self._sketches_by_band: defaultdict[int, list[bytes]] = defaultdict(list)

    def add(self, sketch: bytes) -> None:
        for band in compute_bands(sketch):
            self._sketches_by_band[band].append(sketch)

    def __contains__(self, sketch: bytes) -> bool:
        candidates = (
            other for band in compute_bands(sketch) for other in self._sketches_by_band.get(band, ())
        )
        return any(are_near_duplicates(sketch, other) for other in candidates)
