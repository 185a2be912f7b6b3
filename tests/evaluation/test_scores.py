import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from seqeval.metrics import classification_report
from seqeval.metrics.sequence_labeling import get_entities

from chartstream.evaluation.metrics import Mention, pair_spans, score_entities

TAGS = st.sampled_from(["O", "B-drug", "I-drug", "B-sign", "I-sign"])
TAG_PAIRS = st.lists(st.lists(st.tuples(TAGS, TAGS), min_size=1, max_size=10), min_size=1, max_size=4)
MENTIONS = st.sets(
    st.builds(
        lambda start, length, label: Mention(start, start + length, label),
        st.integers(0, 20),
        st.integers(1, 8),
        st.sampled_from("ab"),
    ),
    max_size=8,
)


def decode_mentions(tags):
    return [Mention(first, last + 1, label) for label, first, last in get_entities(tags)]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@given(TAG_PAIRS)
@pytest.mark.slow
def test_exact_scores_equal_seqeval(notes):
    gold, predicted = ([["B-drug"], *([tags[side] for tags in note] for note in notes)] for side in (0, 1))
    actual = score_entities(map(decode_mentions, gold), map(decode_mentions, predicted))
    report = classification_report(gold, predicted, output_dict=True, zero_division=0)
    for name, row in {**actual.by_label, "micro avg": actual}.items():
        expected = [report[name][measure] for measure in ("precision", "recall", "f1-score", "support")]
        assert [row.exact.precision, row.exact.recall, row.exact.f1, row.gold] == pytest.approx(expected)


@given(MENTIONS, MENTIONS)
def test_overlap_pairing_is_maximum_matching(first, second):
    def is_overlapping(one, other):
        return one.label == other.label and one.start < other.end and other.start < one.end

    pairing = pair_spans(first, second)
    possible = np.array([is_overlapping(one, other) for one in first - second for other in second - first])
    possible = possible.reshape(len(first - second), len(second - first))
    assert all(is_overlapping(*each) for each in pairing.overlapping)
    assert len(pairing.overlapping) == possible[linear_sum_assignment(possible, maximize=True)].sum()


def test_long_span_is_credited_once():
    scores = score_entities([[Mention(0, 3, "a"), Mention(4, 7, "a")]], [[Mention(0, 7, "a")]])
    assert (scores.exact.f1, scores.overlap.precision, scores.overlap.recall) == (0, 1, 0.5)
