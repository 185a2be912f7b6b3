"""Trains the CRF with AdaGrad, on tokens whose tags may be only partly known."""

from typing import NamedTuple

import numpy as np

from chartstream.core.arrays import jit_compile_fast_math
from chartstream.deid.features import FEATURE_COUNT
from chartstream.deid.model import (
    TAG_COUNT,
    WEIGHT_SCALE,
    IdentifierModel,
    compute_potentials,
    run_forward_backward,
)

UNKNOWN_TAG = -1

_MIN_GRADIENT = 2e-3  # Tokens that are already right are skipped, which keeps the weights sparse.
_MIN_WEIGHT = 0.06
_FORBIDDEN_SCORE = -12.0
_OUTSIDE_BIAS = 3.0  # The initial score of staying outside an identifier.


class Example(NamedTuple):
    """One note's features and tags. A tag of `UNKNOWN_TAG` is marginalized out."""

    features: np.ndarray
    tags: np.ndarray


def train_model(
    examples: list[Example],
    epoch_count: int = 6,
    learning_rate: float = 0.2,
    dropout: float = 0.25,
    seed: int = 0,
) -> IdentifierModel:
    """Maximize the likelihood of the known tags. Dropout makes the model use all of its evidence."""
    rng = np.random.default_rng(seed)
    # Dropped features point at the extra row, which stays zero.
    weights = np.zeros((FEATURE_COUNT + 1, TAG_COUNT), np.float32)
    squared_gradients = np.full(FEATURE_COUNT + 1, 0.1, np.float32)
    previous, tag = np.indices((TAG_COUNT, TAG_COUNT))
    is_allowed = (tag == 0) | (tag % 2 == 1) | (previous == tag) | (previous == tag - 1)
    transition_scores = np.where(is_allowed, 0, _FORBIDDEN_SCORE).astype(np.float32)
    transition_scores[:, 0] = _OUTSIDE_BIAS
    squared_transition_gradients = np.ones_like(transition_scores)
    for _ in range(epoch_count):
        for index in rng.permutation(len(examples)):
            features, tags = examples[index]
            features = np.where(rng.random(features.shape, np.float32) < dropout, FEATURE_COUNT, features)
            gradient = _update_weights(
                features,
                tags,
                weights,
                squared_gradients,
                np.exp(transition_scores),
                learning_rate,
                1 / (1 - dropout),
            )
            squared_transition_gradients += gradient**2
            transition_scores += learning_rate * gradient / np.sqrt(squared_transition_gradients)
    weights[np.abs(weights) < _MIN_WEIGHT] = 0
    quantized = np.clip(np.rint(weights[:-1] / WEIGHT_SCALE), -127, 127).astype(np.int8)
    return IdentifierModel(quantized, np.exp(transition_scores))


@jit_compile_fast_math
def _update_weights(features, tags, weights, squared_gradients, transitions, learning_rate, scale):
    """Take one step on the feature weights, and return the gradient of the transition scores."""
    potentials = compute_potentials(features, weights, scale)
    forward, backward = run_forward_backward(potentials, transitions)
    for index in range(len(tags)):
        if tags[index] != UNKNOWN_TAG:
            potentials[index] = 0
            potentials[index, tags[index]] = 1
    known_forward, known_backward = run_forward_backward(potentials, transitions)
    predicted, target = forward * backward, known_forward * known_backward
    transition_gradient = np.zeros_like(transitions)
    for index in range(len(tags)):
        gradient = target[index] - predicted[index]
        if np.abs(gradient).max() < _MIN_GRADIENT:
            continue
        squared_norm = (gradient * gradient).sum()
        for feature in features[index]:
            if feature < FEATURE_COUNT:
                squared_gradients[feature] += squared_norm
                step = learning_rate / np.sqrt(squared_gradients[feature])
                for tag in range(TAG_COUNT):
                    weights[feature, tag] += step * gradient[tag]
    for index in range(1, len(tags)):
        if (
            min(predicted[index - 1, 0], predicted[index, 0], target[index - 1, 0], target[index, 0])
            < 1 - _MIN_GRADIENT
        ):
            _add_pair_marginals(
                transition_gradient, known_forward[index - 1], target[index], transitions, 1.0
            )
            _add_pair_marginals(transition_gradient, forward[index - 1], predicted[index], transitions, -1.0)
    return transition_gradient


@jit_compile_fast_math
def _add_pair_marginals(totals, previous_forward, marginals, transitions, sign):
    for tag in range(TAG_COUNT):
        if marginals[tag] > 1e-5:
            incoming = 0.0
            for previous in range(TAG_COUNT):
                incoming += previous_forward[previous] * transitions[previous, tag]
            for previous in range(TAG_COUNT):
                share = previous_forward[previous] * transitions[previous, tag] / incoming
                totals[previous, tag] += sign * marginals[tag] * share
