"""Fit the classifier that separates a recipe's `other_genre` corpora from its default genre."""

from collections.abc import Iterable, Sequence

import numpy as np

from chartstream.ner.genre import GenreClassifier
from chartstream.text.tokenizer import tokenize

_MIN_DOCUMENT_FREQUENCY = 5
_DEFAULT_GENRE_BIAS = 0.3  # A fraction of the SVM margin, in favor of the default genre.


def fit_genre_classifier(default_texts: Iterable[str], other_texts: Sequence[str]) -> GenreClassifier:
    if not other_texts:
        return GenreClassifier.create_default()
    # Deferred import: scikit-learn is slow to load, and most recipes have one genre.
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.svm import LinearSVC

    texts = [tokenize(text).norm_hashes.tolist() for text in (*other_texts, *default_texts)]
    vectorizer = TfidfVectorizer(analyzer=list, min_df=_MIN_DOCUMENT_FREQUENCY, norm=None)
    features = vectorizer.fit_transform(texts).multiply([[max(len(text), 1) ** -0.5] for text in texts])
    model = LinearSVC(C=0.01, class_weight="balanced", intercept_scaling=10, random_state=0)
    model.fit(features, np.arange(len(texts)) < len(other_texts))
    keys = vectorizer.get_feature_names_out().astype(np.int64)
    weights = (model.coef_[0] * vectorizer.idf_).astype(np.float32)
    return GenreClassifier(keys, weights, _DEFAULT_GENRE_BIAS - float(model.intercept_[0]))
