"""Hold the shipped taggers' accuracy. Each threshold is a little under the measured score."""

import pytest

from benchmarks.tagger_checks import compute_f1, compute_f1_by_kind, compute_head_recalls, read_split
from chartstream.annotation.reading import read_annotated
from chartstream.bundles.bundle import load_bundle
from chartstream.evaluation.label_map import LabelMap
from tests.support import require_public_data

pytestmark = pytest.mark.public_data

MAX_BUNDLE_BYTES = 20_000_000
MIN_HEAD_RECALLS = {"negated": 0.93, "hypothetical": 0.86, "relative": 0.85, "stopped": 0.7, "planned": 0.68}


@pytest.fixture(scope="module")
def tagger():
    return load_bundle("en").tagger


@pytest.fixture(scope="module")
def notes():
    require_public_data("data/notes/mtsamples.jsonl.gz")
    return read_split("blind-calibration")


def test_english_f1_on_blind_notes(tagger, notes):
    assert compute_f1(tagger, notes) >= 0.885
    assert min(compute_f1_by_kind(tagger, notes).values()) >= 0.73


def test_english_heads_on_blind_notes(tagger, notes):
    recalls = compute_head_recalls(tagger, notes)
    assert {value for value, minimum in MIN_HEAD_RECALLS.items() if recalls[value] < minimum} == set()


def test_spanish_f1_on_development_notes():
    names = {
        "ENFERMEDAD": "diagnosis",
        "SINTOMA": "symptom",
        "PROCEDIMIENTO": "procedure",
        "FARMACO": "medication",
    }
    notes = LabelMap(names).map_notes(read_annotated([require_public_data("data/ner/spaccc/dev.jsonl.gz")]))
    assert compute_f1(load_bundle("es").tagger, notes) >= 0.7


@pytest.mark.parametrize("name", ["en", "es"])
def test_bundle_size(name):
    bundle = load_bundle(name)
    assert sum((bundle.directory / file).stat().st_size for file in bundle.manifest.files) <= MAX_BUNDLE_BYTES
