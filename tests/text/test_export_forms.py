from random import Random

import pytest

from benchmarks.layout import measure_agreement, sample_notes
from chartstream import load
from tests.support import require_public_data
from tests.text.export_forms import EXPORT_FORMS

pytestmark = pytest.mark.public_data

NOTES_PER_CORPUS = 8


@pytest.fixture(scope="module")
def pipeline():
    return load()


@pytest.fixture(scope="module")
def texts():
    return sample_notes(require_public_data("data/notes"), NOTES_PER_CORPUS)


@pytest.fixture(scope="module")
def clean_results(pipeline, texts):
    return pipeline(texts)


@pytest.mark.parametrize("form", EXPORT_FORMS)
def test_rewritten_notes_keep_entities_and_affirmed(pipeline, texts, clean_results, form):
    random = Random(0)
    rewritten = [EXPORT_FORMS[form](text, random) for text in texts]
    results = pipeline(rewritten)
    assert measure_agreement(clean_results, results) >= 0.99
    for text, result in zip(rewritten, results, strict=True):
        assert all(text[entity.start : entity.end] == entity.text for entity in result.entities)
        assert all(text.startswith(section.heading, section.start) for section in result.sections)
