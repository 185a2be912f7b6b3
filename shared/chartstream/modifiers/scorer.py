"""The link scorer: summed feature embeddings, a ReLU, and one logit per modifier type."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from chartstream.core.arrays import (
    BoolArray,
    Float32Array,
    Int32Array,
    Int64Array,
    jit_compile,
    jit_compile_fast_math,
)
from chartstream.core.storage import load_arrays
from chartstream.modifiers.columns import END, FIRST, HEAD, ORIGIN
from chartstream.modifiers.features import (
    ALLOWED_TYPES,
    CANDIDATE,
    ITEM_FEATURE_COUNT,
    PAIR_FEATURE_COUNT,
    TARGET,
    PairFeatures,
)
from chartstream.modifiers.types import SPAN_TYPE_COUNT, TYPE_COUNT
from chartstream.modifiers.units import DATA_DIRECTORY

SCORER_PATH = DATA_DIRECTORY / "scorer.npz"
HIDDEN_SIZE = 32
SLOT_COUNT = 1 << 17  # Training keeps at most one feature per slot.
LINK_CANDIDATE, LINK_TARGET, LINK_TYPE = range(3)  # The columns of a link.

_CHECK_MASK = 0x7FFF
_BYTE_OFFSET = 128
_TOTAL_OFFSET = _BYTE_OFFSET * (PAIR_FEATURE_COUNT + 2 * ITEM_FEATURE_COUNT)
_EVEN_BYTES = 0x00FF00FF00FF00FF
_FORBIDDEN = -1e9
_MAX_HEAD_MARGIN = 5.0


class Scorer(NamedTuple):
    """The scorer's weights, laid out for few cache misses and no branches.

    Attributes:
        slots: Indexed by a feature's low bits. An entry holds 15 more bits of the feature, and its row.
        embeddings: One row per feature, of `HIDDEN_SIZE` bytes packed in four words. Each byte is a quantized
            weight plus `_BYTE_OFFSET`. Row 0 is zero, for the features that training did not keep.
        output: One row per type. It includes the scale of `embeddings`.
    """

    slots: Int32Array
    embeddings: Int64Array
    output: Float32Array
    biases: Float32Array


class Weighting(NamedTuple):
    """How the head's evidence adds to the scorer's logit. The defaults were chosen on held-out notes.

    Attributes:
        head_weight: Multiplies the head's margin, which is its logit for the type minus that for O.
        head_bias: Added to a span's logit if the bundle has the head.
        head_only_bias: Also added if no pattern found the span.
        threshold: The minimum logit of a link.
    """

    head_weight: float = 0.2
    head_bias: float = -0.2
    head_only_bias: float = -1.5
    threshold: float = -0.4


@cache
def load_scorer() -> Scorer:
    arrays = load_arrays(SCORER_PATH)
    keys = arrays["keys"]
    slots = np.zeros(SLOT_COUNT, np.int32)
    slots[keys & (SLOT_COUNT - 1)] = (keys >> 32 & _CHECK_MASK) << 16 | np.arange(1, len(keys) + 1)
    embeddings = np.pad(arrays["embeddings"].astype(np.int16), [(1, 0), (0, 0)]) + _BYTE_OFFSET
    # `_sum_embeddings` returns each word's even bytes, then its odd bytes.
    output = arrays["output"].reshape(TYPE_COUNT, 4, 4, 2).swapaxes(2, 3).reshape(TYPE_COUNT, HIDDEN_SIZE)
    return Scorer(slots, embeddings.astype(np.uint8).view(np.int64), output, arrays["biases"])


@jit_compile
def _sum_embeddings(scorer: Scorer, features: Int64Array, is_used: BoolArray) -> NDArray[np.int16]:
    """Sum the embeddings of each used row of `features`, four 16-bit lanes to a word."""
    slots, embeddings = scorer.slots, scorer.embeddings
    sums = np.empty((len(features), 8), np.int64)
    rows = np.empty(features.shape[1], np.uint16)
    for index in range(len(features)):
        if not is_used[index]:
            continue
        for column in range(len(rows)):
            key = features[index, column]
            entry = slots[key & (SLOT_COUNT - 1)]
            rows[column] = (entry & 0xFFFF) * (entry >> 16 == key >> 32 & _CHECK_MASK)
        for word in range(4):
            even = odd = 0
            for row in rows:
                even += embeddings[row, word] & _EVEN_BYTES
                odd += embeddings[row, word] >> 8 & _EVEN_BYTES
            sums[index, 2 * word], sums[index, 2 * word + 1] = even, odd
    return sums.view(np.int16)


@jit_compile_fast_math
def compute_logits(scorer: Scorer, features: PairFeatures) -> Float32Array:
    """Return one logit per pair and type. A type that the pair does not allow gets a very low one."""
    pairs, output = features.pairs, scorer.output
    is_used = np.zeros((2, features.of_items.shape[1]), np.bool_)
    for pair in range(len(pairs)):
        is_used[CANDIDATE, pairs[pair, CANDIDATE]] = is_used[TARGET, pairs[pair, TARGET]] = True
    candidates = _sum_embeddings(scorer, features.of_items[CANDIDATE], is_used[CANDIDATE])
    targets = _sum_embeddings(scorer, features.of_items[TARGET], is_used[TARGET])
    hidden = _sum_embeddings(scorer, features.of_pairs, np.ones(len(pairs), np.bool_))
    logits = np.empty((len(pairs), TYPE_COUNT), np.float32)
    for pair in range(len(pairs)):
        candidate, target = pairs[pair, CANDIDATE], pairs[pair, TARGET]
        for unit in range(hidden.shape[1]):
            total = hidden[pair, unit] + candidates[candidate, unit] + targets[target, unit]
            hidden[pair, unit] = max(total - _TOTAL_OFFSET, 0)
        for type_index in range(TYPE_COUNT):
            logit = np.float32(_FORBIDDEN)
            if pairs[pair, ALLOWED_TYPES] >> type_index & 1:
                logit = scorer.biases[type_index]
                for unit in range(hidden.shape[1]):
                    logit += np.float32(hidden[pair, unit]) * output[type_index, unit]
            logits[pair, type_index] = logit
    return logits


@jit_compile
def add_head_evidence(
    logits: Float32Array, pairs: Int32Array, items: Int64Array, scores: Float32Array, weighting: Weighting
) -> None:
    """Add the head's mean margin over the candidate's tokens to `logits`, in place.

    The scorer is trained without the head, so it suits every bundle, and the head's fit to the training
    notes cannot mislead it.
    """
    for pair in range(len(pairs)):
        candidate = pairs[pair, CANDIDATE]
        first, end = items[candidate, FIRST], items[candidate, END]
        bias = weighting.head_bias + weighting.head_only_bias * (items[candidate, ORIGIN] == HEAD)
        for type_index in range(SPAN_TYPE_COUNT):
            if pairs[pair, ALLOWED_TYPES] >> type_index & 1:
                column, total = 1 + 2 * type_index, 0.0
                for token in range(first, end):
                    total += max(scores[token, column], scores[token, column + 1]) - scores[token, 0]
                margin = min(max(total / (end - first), -_MAX_HEAD_MARGIN), _MAX_HEAD_MARGIN)
                logits[pair, type_index] += weighting.head_weight * margin + bias


@jit_compile
def select_links(logits: Float32Array, pairs: Int32Array, threshold: float) -> Int32Array:
    """Return the pairs whose best type reaches `threshold`, with that type, in candidate order."""
    links = np.empty((len(pairs), 3), np.int32)
    count = 0
    for pair in range(len(pairs)):
        best_type = 0
        for type_index in range(1, TYPE_COUNT):
            if logits[pair, type_index] > logits[pair, best_type]:
                best_type = type_index
        if logits[pair, best_type] >= threshold:
            links[count, LINK_CANDIDATE], links[count, LINK_TARGET] = (
                pairs[pair, CANDIDATE],
                pairs[pair, TARGET],
            )
            links[count, LINK_TYPE] = best_type
            count += 1
    return links[:count]
