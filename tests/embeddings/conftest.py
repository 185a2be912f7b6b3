from random import Random

import pytest

from chartstream.embeddings.corpus import Corpus

DRUGS = ("aspirin", "warfarin", "insulin", "heparin")
SYMPTOMS = ("fever", "cough", "nausea", "rash")


@pytest.fixture(scope="session")
def word_classes():
    return DRUGS, SYMPTOMS


@pytest.fixture(scope="session")
def texts():
    """Notes in which drugs and symptoms occur in distinct contexts."""
    random = Random(0)
    return [
        f"Takes {random.choice(DRUGS)} daily. Denies {random.choice(SYMPTOMS)} today." for _ in range(1500)
    ]


@pytest.fixture(scope="session")
def corpus(texts):
    return Corpus.from_texts(texts, min_count=1)
