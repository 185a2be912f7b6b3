"""Arrays on disk. The bundle's manifest holds their format's version."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chartstream.core.arrays import Float32Array

type Arrays = dict[str, NDArray[Any]]


def save_arrays(path: Path, arrays: Arrays) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savez_compressed(path, allow_pickle=False, **arrays)


def load_arrays(path: Path) -> Arrays:
    with np.load(path, allow_pickle=False) as arrays:
        return dict(arrays)


def normalize_l2(vectors: Float32Array) -> Float32Array:
    """Scale a vector, or each row of a matrix, to unit length. A zero vector stays zero."""
    lengths = np.sqrt(np.vecdot(vectors, vectors))[..., None]
    scaled: Float32Array = vectors / np.maximum(lengths, 1e-12)
    return scaled


def quantize_unit_vectors(vectors: Float32Array) -> NDArray[np.int8]:
    """Quantize each row's direction to int8. `dequantize_unit_vectors` restores rows of unit length."""
    peaks = np.abs(vectors).max(axis=1, keepdims=True, initial=1e-12)
    packed: NDArray[np.int8] = np.rint(vectors / peaks * 63).astype(np.int8)
    return packed


def dequantize_unit_vectors(packed: NDArray[np.int8]) -> Float32Array:
    return normalize_l2(packed.astype(np.float32))
