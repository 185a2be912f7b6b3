"""Dispatch to the trainer of each word vector method."""

import numpy as np

from chartstream.core.errors import ChartstreamError
from chartstream.embeddings.corpus import Corpus
from chartstream.embeddings.glove import train_glove
from chartstream.embeddings.settings import Settings
from chartstream.embeddings.skipng import train_skipng
from chartstream.embeddings.vectors import WordVectors
from chartstream.embeddings.word2vec import train_word2vec

_TRAINER_BY_METHOD = {
    "fasttext": train_word2vec,
    "skipgram": train_word2vec,
    "cbow": train_word2vec,
    "skipng": train_skipng,
    "glove": train_glove,
}


def train_vectors(corpus: Corpus, settings: Settings) -> WordVectors:
    """Train word vectors with `settings.method`. Raise `ChartstreamError` if training diverges."""
    vectors = _TRAINER_BY_METHOD[settings.method](corpus, settings)
    if not np.isfinite(vectors).all():
        raise ChartstreamError(
            f"training diverged at learning rate {settings.learning_rate}; lower --learning-rate"
        )
    return WordVectors(corpus.words, vectors)
