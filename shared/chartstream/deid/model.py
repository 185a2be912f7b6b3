"""A linear-chain CRF over hashed features (Lafferty, McCallum and Pereira 2001).

It returns marginal probabilities rather than the best sequence, so that the detector can favour recall.
Tag 0 is "outside"; tag `2 * type - 1` begins an identifier of that type, and tag `2 * type` continues it.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chartstream.core.arrays import Float32Array, Int32Array, jit_compile_fast_math
from chartstream.core.storage import load_arrays, save_arrays
from chartstream.deid.identifiers import IdentifierType

TAG_COUNT = 1 + 2 * len(IdentifierType)
WEIGHT_SCALE = 1 / 32

_MIN_RELATIVE_SCORE = -25.0  # Keeps products of probabilities above float32's slow subnormal range.


@dataclass(frozen=True, eq=False, repr=False)
class IdentifierModel:
    """One language's CRF.

    Attributes:
        weights: One row per hashed feature and one column per tag, in units of `WEIGHT_SCALE`.
        transitions: The exponential of the score of each tag (column) after each tag (row).
    """

    weights: NDArray[np.int8]
    transitions: Float32Array

    @classmethod
    def load(cls, path: Path) -> IdentifierModel:
        arrays = load_arrays(path)
        return cls(arrays["weights"], arrays["transitions"])

    def save(self, path: Path) -> None:
        save_arrays(path, {"weights": self.weights, "transitions": self.transitions})

    def predict_probabilities(self, features: Int32Array) -> Float32Array:
        """Return each tag's marginal probability, one row per token."""
        potentials = compute_potentials(features, self.weights, WEIGHT_SCALE)
        forward, backward = run_forward_backward(potentials, self.transitions)
        return forward * backward


@jit_compile_fast_math
def compute_potentials(features: Int32Array, weights: NDArray[Any], scale: float) -> Float32Array:
    """Return the exponential of each tag's score, relative to the token's best tag."""
    potentials = np.zeros((len(features), TAG_COUNT), np.float32)
    for index in range(len(features)):
        scores = potentials[index]
        for feature in features[index]:
            for tag in range(TAG_COUNT):
                scores[tag] += weights[feature, tag]
        best_score = scores.max()
        for tag in range(TAG_COUNT):
            scores[tag] = np.exp(np.float32(max((scores[tag] - best_score) * scale, _MIN_RELATIVE_SCORE)))
    return potentials


@jit_compile_fast_math
def run_forward_backward(
    potentials: Float32Array, transitions: Float32Array
) -> tuple[Float32Array, Float32Array]:
    """Return forward and backward messages, scaled so that their product is the marginal probability."""
    token_count = len(potentials)
    forward, backward = np.zeros_like(potentials), np.ones_like(potentials)
    totals, weighted = np.empty(token_count, np.float32), np.empty(TAG_COUNT, np.float32)
    for index in range(token_count):
        for previous in range(TAG_COUNT):
            mass = forward[index - 1, previous] if index else np.float32(previous == 0)
            for tag in range(TAG_COUNT):
                forward[index, tag] += mass * transitions[previous, tag]
        total = np.float32(0)
        for tag in range(TAG_COUNT):
            forward[index, tag] *= potentials[index, tag]
            total += forward[index, tag]
        totals[index] = total
        for tag in range(TAG_COUNT):
            forward[index, tag] /= total
    for index in range(token_count - 1, 0, -1):
        for tag in range(TAG_COUNT):
            weighted[tag] = potentials[index, tag] * backward[index, tag] / totals[index]
        for previous in range(TAG_COUNT):
            total = np.float32(0)
            for tag in range(TAG_COUNT):
                total += transitions[previous, tag] * weighted[tag]
            backward[index - 1, previous] = total
    return forward, backward
