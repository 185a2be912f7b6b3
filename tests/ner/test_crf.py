"""Compare the compiled CRF with brute-force enumeration of tag sequences."""

from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from chartstream.ner.crf import constrain_transitions, decode_window, run_forward_backward

TAG_COUNT = 5


def generate_scores(seed, length, scale=2.0):
    random = np.random.default_rng(seed)
    scores = random.normal(0, scale, (length, TAG_COUNT)).astype(np.float32)
    return scores, constrain_transitions(random.normal(0, 1, (TAG_COUNT, TAG_COUNT)))


def enumerate_path_probabilities(scores, transitions):
    paths = list(product(range(TAG_COUNT), repeat=len(scores)))
    totals = np.array(
        [
            sum(transitions[transition] for transition in pairwise((0, *path)))
            + scores[range(len(path)), path].sum()
            for path in paths
        ]
    )
    weights = np.exp(totals - totals.max())
    return dict(zip(paths, weights / weights.sum(), strict=True))


def iter_spans(path):
    for start, tag in enumerate(path):
        if tag % 2:
            end = next(index for index, each in enumerate((*path, 0)) if index > start and each != tag + 1)
            yield start, end, tag


def decode_scores(scores, transitions):
    tags, confidences = np.zeros(len(scores), np.int32), np.zeros(len(scores), np.float32)
    entities = decode_window(scores, transitions, np.exp(transitions), tags, confidences)
    return tuple(tags.tolist()), confidences, entities


@given(st.integers(0, 10**6), st.integers(1, 3))
def test_viterbi_path_and_span_confidence_match_enumeration(seed, length):
    scores, transitions = generate_scores(seed, length)
    expected = enumerate_path_probabilities(scores, transitions)
    path, confidences, entities = decode_scores(scores, transitions)
    assert path == max(expected, key=expected.get)
    assert entities == pytest.approx(
        sum(probability * len([*iter_spans(each)]) for each, probability in expected.items()), abs=1e-4
    )
    for span in iter_spans(path):
        span_probability = sum(
            probability for other, probability in expected.items() if span in iter_spans(other)
        )
        assert confidences[span[0]] == pytest.approx(span_probability, abs=1e-4)


@given(st.integers(0, 10**6), st.sampled_from([1.0, 30.0, 1000.0]))
def test_extreme_scores_give_valid_paths_and_probabilities(seed, scale):
    scores, transitions = generate_scores(seed, 72, scale)
    path, confidences, _ = decode_scores(scores, transitions)
    assert all(tag % 2 or tag == 0 or previous in (tag - 1, tag) for previous, tag in pairwise((0, *path)))
    assert ((confidences >= 0) & (confidences <= 1)).all()
    assert run_forward_backward(scores, np.exp(transitions))[2].sum(axis=1) == pytest.approx(1, abs=1e-3)
