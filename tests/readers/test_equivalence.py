"""A note gives the same entities whichever format carries it."""

import random
from collections import Counter

import pytest

import chartstream
from tests.readers.binary_samples import build_docx, build_pdf, build_split_csv, build_xlsx
from tests.readers.samples import read_outcomes
from tests.support import read_jsonl, require_public_data

pytestmark = [pytest.mark.public_data, pytest.mark.slow]

CORPORA = ("mtsamples", "aci_bench", "primock57", "synthea", "tcga_pathology", "medec")
NOTES_PER_CORPUS = 5
MIN_AGREEMENT = 0.99

WRITERS = {
    "PDF": lambda texts: map(build_pdf, texts),
    "DOCX": lambda texts: map(build_docx, texts),
    "XLSX": lambda texts: [build_xlsx([("id", "text"), *enumerate(texts)])],
    "multi-row CSV": lambda texts: [build_split_csv(texts)],
}


def count_entities(pipeline, texts):
    return Counter(
        (index, "".join(entity.text.split()), entity.label, entity.affirmed)
        for index, result in enumerate(pipeline(texts))
        for entity in result.entities
    )


@pytest.fixture(scope="module")
def baseline():
    rng = random.Random(0)
    texts = [
        # The PDF writer's built-in fonts have only these characters.
        record["text"].encode("cp1252", "replace").decode("cp1252")
        for corpus in CORPORA
        for record in rng.sample(
            read_jsonl(require_public_data(f"data/notes/{corpus}.jsonl.gz")), NOTES_PER_CORPUS
        )
    ]
    pipeline = chartstream.load("en")
    return pipeline, texts, count_entities(pipeline, texts)


@pytest.mark.parametrize("name", WRITERS)
def test_rewritten_notes_give_same_entities(name, baseline):
    pipeline, texts, expected = baseline
    notes = [note for content in WRITERS[name](texts) for note in read_outcomes(content, "notes")]
    actual = count_entities(pipeline, [note.text for note in notes])
    agreement = (actual & expected).total() / max(actual.total(), expected.total())
    assert agreement >= MIN_AGREEMENT
