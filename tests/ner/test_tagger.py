from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from chartstream.bundles.bundle import load_bundle
from chartstream.ner.token_features import MAX_WINDOW_TOKENS
from chartstream.ner.word_encoder import WORD_CACHE_CAPACITY, CommonWords, WordCache
from chartstream.text.tokenizer import tokenize
from tests.support import ROOT, read_jsonl, require_public_data

NOTES = [note["text"] for note in read_jsonl(ROOT / "examples" / "notes.jsonl")]
FRAGMENTS = [
    "fever",
    "chest pain",
    "CHF",
    "(",
    ")",
    "(CP)",
    " ",
    " ",
    "\n",
    "\r\n\r\n",
    ". ",
    "😷",
    "é",
    "\ud800",
    "2.5",
]


@pytest.fixture(scope="module")
def tagger():
    return load_bundle("en").tagger


def predict_mentions(tagger, text):
    return [(entity.text, entity.label) for entity in tagger.tag_tokens(tokenize(text))]


def test_tagger_predicts_each_label(tagger):
    assert predict_mentions(
        tagger, "She has had nausea since starting lisinopril for hypertension, so we ordered an MRI."
    ) == [
        ("nausea", "symptom"),
        ("lisinopril", "medication"),
        ("hypertension", "diagnosis"),
        ("MRI", "procedure"),
    ]


@given(st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=5), max_size=150).map("".join))
def test_entities_are_ordered_slices_and_windows_cover_every_token(tagger, text):
    tokens = tokenize(text)
    entities = tagger.tag_tokens(tokens)
    assert all(text[each.start : each.end] == each.text and 0 <= each.confidence <= 1 for each in entities)
    assert all(first.end <= second.start for first, second in pairwise(entities))
    windows = tagger.featurizer.extract_features(tokens).windows
    assert (windows[0], windows[-1]) == (0, len(tokens))
    assert all(0 < length <= MAX_WINDOW_TOKENS for length in np.diff(windows))


def compute_score_bytes(tagger, texts):
    notes = [(tokens, tagger.featurizer.extract_features(tokens)) for tokens in map(tokenize, texts)]
    return [scores.tobytes() for scores in tagger.encoder.compute_scores(notes)]


@pytest.mark.parametrize("model", ["en", ROOT / "tests/golden/v1/bundle"], ids=["static", "dynamic"])
def test_scores_are_independent_of_batch_order_and_cache(model):
    texts = ["", "x", *NOTES, " ", "\n\n".join(NOTES * 4)]
    batched = compute_score_bytes(load_bundle(model).tagger, texts)
    fresh = load_bundle(model).tagger
    with ThreadPoolExecutor(3) as threads:
        alone = list(threads.map(lambda text: compute_score_bytes(fresh, [text])[0], texts[::-1]))
    assert alone[::-1] == batched
    assert compute_score_bytes(fresh, texts[1::3]) == batched[1::3]
    assert compute_score_bytes(fresh, []) == []


@pytest.mark.slow
def test_note_exceeding_cache_capacity_is_fully_tagged(tagger):
    filler = " ".join(map(str, range(WORD_CACHE_CAPACITY + 5000)))
    assert predict_mentions(tagger, f"{filler}.\n\nShe was given morphine.")[-1] == ("morphine", "medication")


def test_very_long_token_is_handled(tagger):
    assert predict_mentions(tagger, "x" * 999_000 + "\n\nShe was given morphine.")[-1] == (
        "morphine",
        "medication",
    )


def test_entities_do_not_cross_blank_lines(tagger):
    assert all("\n" not in text for text, _ in predict_mentions(tagger, "He has coronary artery\n\ndisease"))


def test_failed_encoding_leaves_no_stale_cache_entries():
    def raise_memory_error(_indexes):
        raise MemoryError

    cache, orth_hashes = WordCache(width=1, capacity=8), np.array([7, 9, 7])
    with pytest.raises(MemoryError):
        cache.lookup_rows(orth_hashes, raise_memory_error)
    rows = cache.lookup_rows(orth_hashes, lambda indexes: orth_hashes[indexes, None])
    assert cache.vectors[rows, 0].tolist() == [7, 9, 7]


def test_common_words_survive_cache_eviction():
    common_words = CommonWords.from_encodings(np.array([3, 19]), np.float32([[1], [-1]]))
    cache = WordCache(width=1, capacity=4, common_words=common_words)
    for first in range(35, 400, 32):  # These hashes collide with the common words' slot.
        orth_hashes = np.array([first, 19, first + 16, 3])
        rows = cache.lookup_rows(orth_hashes, lambda indexes, hashes=orth_hashes: hashes[indexes, None])
        assert cache.vectors[rows, 0].tolist() == [first, -1, first + 16, 1]


def test_english_bundle_has_one_span_convention(tagger):
    assert not len(tagger.featurizer.genre.keys)


@pytest.mark.parametrize("transform", [str, str.upper], ids=["original", "uppercase"])
@pytest.mark.public_data
def test_tagger_recalls_context_case_mentions(tagger, transform):
    outcomes = []
    for case in read_jsonl(require_public_data("cases/context.jsonl")):
        labels = dict(predict_mentions(tagger, transform(case["text"])))
        for mention in case["expect"]:
            label = labels.get(transform(mention["text"]))
            outcomes.append(label is not None and label == mention.get("label", label))
    assert np.mean(outcomes) >= 0.97


def test_spanish_bundle_tags_spanish():
    text = "Paciente con hipertensión arterial en tratamiento con enalapril, que acude por fiebre."
    expected = {("hipertensión arterial", "diagnosis"), ("enalapril", "medication"), ("fiebre", "symptom")}
    assert set(predict_mentions(load_bundle("es").tagger, text)) >= expected
