from collections import Counter
from itertools import combinations, pairwise
from math import log
from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chartstream.core.errors import ChartstreamError
from chartstream.embeddings.brown_training import train_brown_clusters
from chartstream.embeddings.corpus import BREAK, RARE, Corpus
from chartstream.embeddings.glove import count_cooccurrences
from chartstream.embeddings.settings import METHODS, Settings
from chartstream.embeddings.skipng import fit_skipng
from chartstream.embeddings.train import train_vectors
from chartstream.text.tokenizer import tokenize
from chartstream.text.word_keys import compute_word_keys, hash_words


def test_corpus_normalizes_case_accents_and_numbers():
    corpus = Corpus.from_texts(["Vómito 2.5 once", "VOMITO vo\u0301mito 10"], min_count=2)
    assert (corpus.words, corpus.counts.tolist()) == (["vomito", "0"], [3, 2])
    assert corpus.tokens.tolist() == [BREAK, 0, 1, RARE, BREAK, 0, 0, 1, BREAK]


@settings(derandomize=True, deadline=None)
@given(st.text())
@pytest.mark.slow
def test_corpus_words_hash_to_tagger_word_keys(text):
    text = f"a b {text}"
    corpus = Corpus.from_texts([text], min_count=1)
    keys, _ = hash_words(corpus.words)
    assert keys[corpus.tokens[1:-1]].tolist() == compute_word_keys(tokenize(text)).tolist()


@pytest.mark.parametrize("texts", [[], [""], ["each word once"]], ids=["none", "empty", "all rare"])
def test_corpus_rejects_too_little_text(texts):
    with pytest.raises(ChartstreamError, match="too little text"):
        Corpus.from_texts(texts, min_count=2)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.slow
def test_vectors_separate_word_classes_deterministically(corpus, word_classes, method):
    config = Settings(method, size=12, window=1, sample=0.01)
    vectors = train_vectors(corpus, config).vectors
    assert np.array_equal(vectors, train_vectors(corpus, config).vectors)
    unit_vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    drugs, symptoms = (
        unit_vectors[[corpus.words.index(word) for word in word_class]] for word_class in word_classes
    )
    assert min((drugs @ drugs.T).min(), (symptoms @ symptoms.T).min()) > (drugs @ symptoms.T).max()


@pytest.mark.slow
def test_skipng_attends_to_predictive_slot():
    random = Random(0)
    # The first word determines the middle word; the last is random.
    texts = [f"a{(n := random.randrange(8))} b{n} c{random.randrange(8)}" for _ in range(3000)]
    corpus = Corpus.from_texts(texts, min_count=1)
    weights = fit_skipng(corpus, Settings(size=12, window=1, sample=0.5))
    scores = weights.attention + weights.slot_bias
    assert scores[corpus.words.index("a0"), 0] > scores[corpus.words.index("c0"), 2] + 1


def test_fasttext_embeds_misspelling_near_correct_spelling():
    drugs = ["metformin", "warfarin", "lisinopril", "amoxicillin", "prednisone", "gabapentin"]
    misspellings = {"metforminn": "metformin", "lisinoprill": "lisinopril", "amoxicilin": "amoxicillin"}
    texts = [f"before{index} {drug} after{index}" for index, drug in enumerate(drugs)] * 200
    # Each misspelling is a one-word text with no context, so only its character n-grams can locate it.
    corpus = Corpus.from_texts([*texts, *misspellings], min_count=1)

    def compute_similarities(method):
        vectors = train_vectors(corpus, Settings(method, size=32, window=1, sample=0.5)).vectors
        unit_vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        return unit_vectors @ unit_vectors.T - np.eye(len(vectors))

    fasttext, skipgram = compute_similarities("fasttext"), compute_similarities("skipgram")
    for misspelling, correct in misspellings.items():
        row, expected = corpus.words.index(misspelling), corpus.words.index(correct)
        assert fasttext[row].argmax() == expected
        assert fasttext[row, expected] > 0.9
        assert skipgram[row, expected] < 0.6


def test_glove_weights_pairs_by_distance_within_text():
    corpus = Corpus.from_texts(["a b c", "a b"], min_count=1)
    assert count_cooccurrences(corpus, window=2).toarray().tolist() == [[0, 2, 0.5], [2, 0, 1], [0.5, 1, 0]]


def test_brown_clusters_match_word_classes(corpus, word_classes):
    paths = train_brown_clusters(corpus, 7).paths
    for word_class in word_classes:
        assert {word for word in paths if paths[word] == paths[word_class[0]]} == set(word_class)


@pytest.mark.parametrize("cluster_count", [2, 4, 50])
def test_brown_paths_are_prefix_free(corpus, cluster_count):
    paths = sorted(set(train_brown_clusters(corpus, cluster_count).paths.values()))
    assert len(paths) == min(cluster_count, len(corpus.words))
    assert not any(second.startswith(first) for first, second in pairwise(paths))


@pytest.mark.parametrize("seed", range(4))
def test_brown_merges_match_brute_force(seed):
    random = Random(seed)
    texts = [" ".join(random.choices("abcdefghijkl", range(1, 13), k=150)) for _ in range(3)]
    corpus = Corpus.from_texts(texts, min_count=10)

    def compute_likelihood(clusters):
        cluster_by_word = {word: index for index, cluster in enumerate(clusters) for word in cluster}
        stream = [cluster_by_word.get(token) for token in corpus.tokens.tolist()]
        bigrams, sizes = Counter(pairwise(stream)), Counter(stream)
        return sum(n * log(n) for n in bigrams.values()) - 2 * sum(n * log(n) for n in sizes.values())

    clusters = set()
    for word in range(len(corpus.words)):
        clusters.add(frozenset([word]))
        if len(clusters) > 4:
            clusters = max(
                (clusters - {a, b} | {a | b} for a, b in combinations(clusters, 2)), key=compute_likelihood
            )

    paths = list(train_brown_clusters(corpus, 4).paths.values())
    assert {frozenset(np.flatnonzero(np.array(paths) == path).tolist()) for path in paths} == clusters
