from random import Random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from chartstream.bundles.bundle import load_bundle
from chartstream.features.minhash import SketchSet
from chartstream.text.tokenizer import tokenize
from tests.coverage.factories import SUBJECTS


@pytest.fixture(scope="module")
def featurize():
    space = load_bundle("en").space
    return lambda text: space.extract_features(tokenize(text))


@given(st.text() | st.lists(st.sampled_from(SUBJECTS["gut"].split())).map(" ".join))
def test_vector_has_unit_or_zero_norm(featurize, text):
    assert round(float(np.linalg.norm(featurize(text).dense)), 4) in (0, 1)


def test_vector_is_invariant_to_case_and_numbers(featurize):
    assert featurize("Colitis, 3 ulcers.").vector == featurize("COLITIS 12.5 ULCER").vector


def test_same_subject_vectors_are_similar_without_shared_words(featurize):
    first, second, other = map(featurize, ("cataract and glaucoma", "retina, cornea", "femur fracture"))
    assert first.dense @ second.dense > first.dense @ other.dense + 0.3


@pytest.mark.parametrize("case", [str, str.upper], ids=["as written", "capitals"])
def test_names_are_never_terms(featurize, case):
    text = "Rose Hunter, Yasmin Parkinson and Mr. Wilson Brown, with Dr. Hodgkin Bell for pancreatitis."
    assert featurize(case(text)).terms == ("pancreatitis",)


def test_sketch_matches_near_duplicate_but_not_same_subject_note(featurize):
    words = " ".join(SUBJECTS.values()).split()
    for seed in range(20):
        random = Random(seed)
        original = random.choices(words, k=300)
        sketches = SketchSet()
        sketches.add(featurize(" ".join(original)).sketch)
        assert featurize(" ".join(original[:270] + random.choices(words, k=30))).sketch in sketches
        assert featurize(" ".join(random.choices(words, k=300))).sketch not in sketches
