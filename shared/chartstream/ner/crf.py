"""Linear-chain CRF (Lafferty, McCallum and Pereira 2001), shared by inference and training.

Tags use the BIO scheme: 0 is O, and label `i` has the B tag `2i + 1` and the I tag `2i + 2`. Every window
starts from the O state.
"""

import numpy as np

from chartstream.core.arrays import Float32Array, Int32Array, jit_compile

OUTSIDE = 0
FORBIDDEN = -1e4

_MIN_SCORE = -30.0  # Relative to the maximum score. Prevents probability underflow.


def count_tags(label_count: int) -> int:
    return 1 + 2 * label_count


def constrain_transitions(transitions: Float32Array) -> Float32Array:
    """Return `transitions` with an I tag reachable only from the B or I tag of the same label."""
    previous, following = np.indices(transitions.shape)
    allowed = (
        (following == OUTSIDE) | (following % 2 == 1) | (previous == following) | (previous == following - 1)
    )
    return np.where(allowed, transitions, FORBIDDEN).astype(np.float32)


@jit_compile
def run_viterbi(scores: Float32Array, transitions: Float32Array, tags: Int32Array) -> None:
    """Write the highest-scoring tag sequence to `tags`."""
    length, tag_count = scores.shape
    best = np.empty((length, tag_count), np.float32)
    for tag in range(tag_count):
        best[0, tag] = transitions[OUTSIDE, tag] + scores[0, tag]
    for token in range(1, length):
        for tag in range(tag_count):
            max_score = best[token - 1, 0] + transitions[0, tag]
            for previous in range(1, tag_count):
                max_score = max(max_score, best[token - 1, previous] + transitions[previous, tag])
            best[token, tag] = max_score + scores[token, tag]
    for token in range(length - 1, -1, -1):
        max_score = -np.inf
        for tag in range(tag_count):
            next_transition = transitions[tag, tags[token + 1]] if token + 1 < length else 0.0
            if best[token, tag] + next_transition > max_score:
                max_score, tags[token] = best[token, tag] + next_transition, tag


@jit_compile
def run_forward_backward(
    scores: Float32Array, exp_transitions: Float32Array
) -> tuple[Float32Array, Float32Array, Float32Array]:
    """Run the forward-backward algorithm. `exp_transitions` is `exp(transitions)`.

    Given `scores`, tags form a Markov chain in which `tag` follows `previous` at `token` with probability
    `exp_transitions[previous, tag] * beta[token, tag] / normalizers[token, previous]`.

    Returns:
        `beta`, `normalizers` and the marginals, whose first row is the start state.
    """
    length, tag_count = scores.shape
    beta, normalizers = (
        np.empty((length, tag_count), np.float32),
        np.ones((length + 1, tag_count), np.float32),
    )
    for token in range(length - 1, -1, -1):
        max_score, scale = scores[token, 0], normalizers[token + 1, 0]
        for tag in range(1, tag_count):
            max_score = max(max_score, scores[token, tag])
        for tag in range(tag_count):
            weight = np.exp(max(scores[token, tag] - max_score, np.float32(_MIN_SCORE)))
            beta[token, tag] = weight * (normalizers[token + 1, tag] / scale)
        for previous in range(tag_count):
            total = np.float32(0)
            for tag in range(tag_count):
                total += exp_transitions[previous, tag] * beta[token, tag]
            normalizers[token, previous] = total
    marginals, scaled_marginals = (
        np.zeros((length + 1, tag_count), np.float32),
        np.empty(tag_count, np.float32),
    )
    marginals[0, OUTSIDE] = 1
    for token in range(length):
        for previous in range(tag_count):
            scaled_marginals[previous] = marginals[token, previous] / normalizers[token, previous]
        for tag in range(tag_count):
            incoming = np.float32(0)
            for previous in range(tag_count):
                incoming += scaled_marginals[previous] * exp_transitions[previous, tag]
            marginals[token + 1, tag] = incoming * beta[token, tag]
    return beta, normalizers, marginals


@jit_compile
def find_entity_end(tags: Int32Array, start: int) -> int:
    end = start + 1
    while end < len(tags) and tags[end] == tags[start] + 1:
        end += 1
    return end


@jit_compile
def decode_window(
    scores: Float32Array,
    transitions: Float32Array,
    exp_transitions: Float32Array,
    tags: Int32Array,
    confidences: Float32Array,
) -> float:
    """Write the Viterbi path to `tags`, and each entity's probability to `confidences` at its first token.

    Returns:
        The expected number of entities in the window under the CRF's distribution.
    """
    run_viterbi(scores, transitions, tags)
    beta, normalizers, marginals = run_forward_backward(scores, exp_transitions)
    for start, begin_tag in enumerate(tags):
        if begin_tag % 2 == 1:
            end, inside_tag = find_entity_end(tags, start), begin_tag + 1
            probability = float(marginals[start + 1, begin_tag])
            for token in range(start + 1, min(end + 1, len(tags))):
                previous = tags[token - 1]
                continuation = (
                    exp_transitions[previous, inside_tag]
                    * beta[token, inside_tag]
                    / normalizers[token, previous]
                )
                probability *= continuation if token < end else 1 - continuation
            confidences[start] = min(max(probability, 0.0), 1.0)
    return float(marginals[:, 1::2].sum())
