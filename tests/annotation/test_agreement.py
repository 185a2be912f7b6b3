import json
import math
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score

from chartstream.annotation.agreement import compute_agreement
from chartstream.annotation.alignment import align_notes
from chartstream.annotation.consensus import build_consensus
from chartstream.annotation.reading import read_annotated
from chartstream.core.errors import ChartstreamError
from tests.annotation.notes import get_span_tuples, parse_marked_note, save_notes
from tests.support import run_chartstream


def compute_markup_agreement(*pairs):
    first, second = (
        [parse_marked_note(pair[side], id=str(n)) for n, pair in enumerate(pairs)] for side in (0, 1)
    )
    return compute_agreement(align_notes(first, second))


def assert_equals_scikit_learn(actual, ratings):
    first, second = zip(*ratings, strict=True)
    expected = cohen_kappa_score(first, second)
    if len(set(first)) == 1 or len(set(second)) == 1:
        assert actual is None
        assert math.isnan(expected) or expected == pytest.approx(0)
    else:
        assert actual == pytest.approx(expected)


def generate_rating_pairs(*values):
    return st.lists(st.tuples(st.sampled_from(values), st.sampled_from(values)), min_size=1, max_size=20)


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=40)
@given(generate_rating_pairs("[fever]", "fever"))
@pytest.mark.slow
def test_document_kappa_equals_scikit_learn(pairs):
    assert_equals_scikit_learn(compute_markup_agreement(*pairs).document_kappa, pairs)


@pytest.mark.filterwarnings("ignore")
@given(generate_rating_pairs("found", "negated", "possible"))
def test_attribute_kappa_equals_scikit_learn(ratings):
    texts = ["".join(f"[fever|symptom negation={pair[side]}] " for pair in ratings) for side in (0, 1)]
    assert_equals_scikit_learn(compute_markup_agreement(texts).attributes["negation"].kappa, ratings)


@pytest.mark.slow
def test_kappa_interval_has_95_percent_coverage():
    rng, covered_count = random.Random(0), 0
    for _ in range(40):
        # With prevalence 0.5 and agreement probability 0.8, the true kappa is 0.6.
        ratings = [(rng.random() < 0.5, rng.random() < 0.8) for _ in range(80)]
        pairs = [["[a]" if found else "a" for found in (first, first == agrees)] for first, agrees in ratings]
        low, high = compute_markup_agreement(*pairs).document_kappa_interval
        assert high - low < 0.5
        covered_count += low <= 0.6 <= high
    assert covered_count >= 35


def test_each_disagreement_type_is_counted_and_listed():
    agreement = compute_markup_agreement(
        (
            "[fever|symptom negation=found], [chest pain], [rash], [gout|diagnosis], cough",
            "[fever|symptom negation=negated], chest [pain], rash, [gout], [cough]",
        )
    )
    assert [each.about for each in agreement.disagreements] == [
        ["negation"], ["span"], ["only_first"], ["class"], ["only_second"]
    ]  # fmt: skip
    assert (agreement.f_measure, agreement.overlap_f_measure) == (2 / 8, 4 / 8)
    assert agreement.classes["diagnosis"].f_measure == 0
    assert agreement.f_measure_interval is None


def test_measures_are_undefined_without_spans():
    agreement = compute_markup_agreement(("Well.", "Well."), ("Fine.", "Fine."))
    assert (agreement.f_measure, agreement.document_kappa) == (None, None)


def test_renumbered_notes_are_aligned_by_text():
    first = [
        parse_marked_note("[fever]", id="1"),
        parse_marked_note("[rash]", id="2"),
        parse_marked_note("Well.", id="3"),
    ]
    agreement = compute_agreement(
        align_notes(first, [parse_marked_note("[rash]", id="1"), parse_marked_note("[fever]", id="9")])
    )
    assert (agreement.f_measure, agreement.notes, agreement.notes_only_first) == (1, 2, 1)


def test_alignment_rejects_same_id_with_different_text():
    with pytest.raises(ChartstreamError, match="same id but different text"):
        align_notes([parse_marked_note("[fever]")], [parse_marked_note("No [fever]")])


@pytest.mark.parametrize(
    ("senior", "junior", "expected"),
    [
        pytest.param("[pain]", "[pain]", "[pain]", id="agreed"),
        pytest.param("[chest pain]", "chest [pain]", "chest [pain]", id="junior's is shorter"),
        pytest.param("chest [pain]", "[chest pain]", "chest [pain]", id="senior's is shorter"),
        pytest.param("[a b] c", "a [b c]", "[a b] c", id="equally long"),
        pytest.param("[a] b", "a [b]", "[a] [b]", id="found by one"),
        pytest.param("[a and b]", "[a] and [b]", "[a] and [b]", id="one against two"),
        pytest.param("[a b|x n=1]", "a [b|x n=2 t=3]", "a [b|x n=1 t=3]", id="attributes"),
        pytest.param("[gout|diagnosis]", "[gout|symptom]", "[gout|diagnosis]", id="class"),
    ],
)
def test_consensus_applies_merge_rules(senior, junior, expected):
    assert list(build_consensus(align_notes([parse_marked_note(senior)], [parse_marked_note(junior)]))) == [
        parse_marked_note(expected)
    ]


@pytest.mark.slow
def test_agree_and_consensus_commands_process_two_files(tmp_path):
    first = save_notes(tmp_path / "a.jsonl", [parse_marked_note("No [chest pain|symptom negation=negated]")])
    second = save_notes(
        tmp_path / "b.jsonl", [parse_marked_note("No chest [pain]"), parse_marked_note("[rash]", id="n2")]
    )
    agreement = json.loads(run_chartstream("agree", first, second, "--json").stdout)
    assert (agreement["document_kappa"], agreement["f_measure"], agreement["overlap_f_measure"]) == (
        None,
        0,
        1,
    )
    tables = run_chartstream("agree", first, second).stdout
    assert "Document kappa: undefined" in tables
    assert '3-13 symptom "chest pain" negation=negated' in tables
    (tmp_path / "merged.jsonl").write_text(run_chartstream("consensus", first, second).stdout)
    assert list(map(get_span_tuples, read_annotated([tmp_path / "merged.jsonl"]))) == [
        [("pain", "symptom", {"negation": "negated"})],
        [("rash", "symptom", {})],
    ]
