"""CRF losses. The gradient of a CRF loss is the model's expected tag counts minus the target counts."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from chartstream.core.arrays import Float32Array, Int32Array, jit_compile
from chartstream.ner.crf import OUTSIDE, constrain_transitions, run_forward_backward

_TEMPERATURE = 2.0
_DISTILLATION_WEIGHT = 5.0


class Counts(NamedTuple):
    """Sufficient statistics: `tags` is indexed by [token, tag] and `transitions` by [previous, tag]."""

    tags: Float32Array
    transitions: Float32Array


def compute_crf_loss(scores: Tensor, transitions: Tensor, target: Counts, lengths: Int32Array) -> Tensor:
    """Return a surrogate that has the gradient, but not the value, of the CRF loss.

    With gold counts the loss is the negative log likelihood. With a teacher's expected counts it is the
    sequence-level cross entropy (Wang et al. 2021). One compiled forward-backward pass is many times faster
    than autograd through a loop over tokens.
    """
    expected = compute_expected_counts(
        scores.contiguous().numpy(force=True), transitions.numpy(force=True), lengths
    )
    score_gradient = torch.from_numpy(expected.tags - target.tags).to(scores)
    transition_gradient = torch.from_numpy(expected.transitions - target.transitions).to(scores)
    return (scores * score_gradient).sum() + (transitions * transition_gradient).sum()


def compute_expected_counts(scores: Float32Array, transitions: Float32Array, lengths: Int32Array) -> Counts:
    return Counts(*_accumulate_expected_counts(scores, np.exp(constrain_transitions(transitions)), lengths))


def compute_gold_counts(tags: Int32Array, lengths: Int32Array, tag_count: int) -> Counts:
    return Counts(*_accumulate_gold_counts(tags, lengths, tag_count))


def compute_distillation_loss(scores: Tensor, base_scores: Float32Array, known_tags: list[int]) -> Tensor:
    """Return the distillation loss (Hinton et al. 2015) of `scores` against `base_scores`.

    `known_tags` are the base model's entity tags. All other tags are merged into one class, so a new label is
    not penalized on tokens that the base model tagged O. A token whose `base_scores` are NaN is skipped.
    """
    other_tags = [tag for tag in range(scores.shape[1]) if tag not in known_tags]

    def compute_log_probabilities(values: Tensor) -> Tensor:
        each = torch.log_softmax(values / _TEMPERATURE, dim=1)
        return torch.column_stack([each[:, known_tags], each[:, other_tags].logsumexp(dim=1)])

    target = compute_log_probabilities(torch.from_numpy(base_scores).to(scores)).exp().nan_to_num()
    return -_DISTILLATION_WEIGHT * (target * compute_log_probabilities(scores)).sum()


@jit_compile
def _accumulate_expected_counts(
    scores: Float32Array, exp_transitions: Float32Array, lengths: Int32Array
) -> tuple[Float32Array, Float32Array]:
    tags, transitions = np.empty_like(scores), np.zeros_like(exp_transitions)
    start = 0
    for length in lengths:
        beta, normalizers, marginals = run_forward_backward(scores[start : start + length], exp_transitions)
        tags[start : start + length] = marginals[1:]
        for token in range(length):
            for previous in range(len(exp_transitions)):
                scaled_marginal = marginals[token, previous] / normalizers[token, previous]
                for tag in range(len(exp_transitions)):
                    transitions[previous, tag] += (
                        scaled_marginal * exp_transitions[previous, tag] * beta[token, tag]
                    )
        start += length
    return tags, transitions


@jit_compile
def _accumulate_gold_counts(
    gold: Int32Array, lengths: Int32Array, tag_count: int
) -> tuple[Float32Array, Float32Array]:
    tags = np.zeros((len(gold), tag_count), np.float32)
    transitions = np.zeros((tag_count, tag_count), np.float32)
    start = 0
    for length in lengths:
        previous = OUTSIDE
        for token in range(start, start + length):
            tag = gold[token]
            if token == start and tag != OUTSIDE and tag % 2 == 0:
                tag -= 1  # The window boundary split an entity, and a window cannot start with an I tag.
            tags[token, tag] = 1
            transitions[previous, tag] += 1
            previous = tag
        start += length
    return tags, transitions
