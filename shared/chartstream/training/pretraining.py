"""Bidirectional language model pretraining of the encoder (Peters et al. 2017).

The forward LSTM predicts the next word of unlabelled text, and the backward LSTM the previous word.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from chartstream.core.arrays import Int32Array, Int64Array
from chartstream.core.errors import ChartstreamError
from chartstream.core.progress import track_progress
from chartstream.ner.token_features import GAP_TYPE_COUNT
from chartstream.ner.word_features import WordInputs
from chartstream.text.tokenizer import tokenize
from chartstream.training.config import PretrainingCorpus, Schedule
from chartstream.training.datasets import read_notes
from chartstream.training.devices import use_mixed_precision
from chartstream.training.model import Model
from chartstream.training.network import BatchInputs, Network
from chartstream.training.optimizer import open_optimizer

_PASSAGE_TOKENS, _PASSAGES_PER_BATCH = 48, 48
_SCHEDULE = Schedule(learning_rate=0.005, vector_learning_rate=0, dropout=0)
_OUTPUT_WIDTH = 96
_FREQUENT_WORD_COUNT = (
    2_000  # These get their own output embeddings, since word vectors encode little syntax.
)
_VECTOR_SCALE = 0.3


def pretrain_encoder(model: Model, corpora: Sequence[PretrainingCorpus], seed: int) -> None:
    """Pretrain the encoder in place. `model` must have the default genre classifier.

    Raises:
        ChartstreamError: If the model has no word vectors, or the corpora are too short.
    """
    if not model.words.quantized_vectors.any():
        raise ChartstreamError("pretraining needs word vectors as targets. Set tables.vectors in the recipe.")
    random = np.random.default_rng(seed)
    text = _EncodedText.from_corpora(model, corpora, random)
    batches = np.array_split(random.permutation(text.passages), -(-len(text.passages) // _PASSAGES_PER_BATCH))
    language_model_head = _LanguageModelHead(
        model.network,
        np.bincount(text.words.rows[text.word_ids], minlength=len(model.words.quantized_vectors)),
    )
    with open_optimizer(model.network, _SCHEDULE, language_model_head) as optimizer:
        for step, starts in enumerate(track_progress(batches, "Pretraining"), 1):
            inputs = text.build_inputs(starts)
            rows = inputs.rows[inputs.words].view(len(starts), -1).to(optimizer.device)
            with use_mixed_precision(optimizer.device):
                loss = language_model_head(optimizer.compute_states(inputs), rows, model.network.vectors)
            optimizer.apply_gradients(loss, step / len(batches))
    gaps = model.network.encoder.feature_embeddings.weight.data
    gaps[GAP_TYPE_COUNT : 2 * GAP_TYPE_COUNT] = gaps[
        :GAP_TYPE_COUNT
    ]  # Copy the pretrained gap embeddings to the other genre.


@dataclass(frozen=True)
class _EncodedText:
    """`word_ids` has each token's row in `words`, and `passages` each passage's first token index."""

    word_ids: Int32Array
    feature_ids: Int32Array
    words: WordInputs
    passages: Int64Array

    @classmethod
    def from_corpora(
        cls, model: Model, corpora: Sequence[PretrainingCorpus], random: np.random.Generator
    ) -> Self:
        ids_by_hash: dict[int, int] = {}
        word_ids, feature_ids, words, passages = [], [], [], []
        length = 0
        for corpus in corpora:
            first = length
            for tokens in (tokenize(note.text) for note in read_notes(corpus.files)):
                known_count = len(ids_by_hash)
                word_ids.append(_assign_word_ids(tokens.orth_hashes.tolist(), ids_by_hash))
                distinct, token_indexes = np.unique(word_ids[-1], return_index=True)
                words.append(
                    model.words.build_inputs(tokens, token_indexes[distinct >= known_count].astype(np.int32))
                )
                feature_ids.append(model.featurizer.extract_features(tokens).feature_ids)
                length += len(tokens)
            passages.append(_sample_passages(first, length, corpus.repeat, random))
        if not sum(map(len, passages)):
            raise ChartstreamError(
                f"pretraining needs pretrain.files with at least {2 * _PASSAGE_TOKENS} tokens"
            )
        table = WordInputs(*map(np.concatenate, zip(*words, strict=True)))
        return cls(np.concatenate(word_ids), np.concatenate(feature_ids), table, np.concatenate(passages))

    def build_inputs(self, starts: Int64Array) -> BatchInputs:
        token_indexes = (starts[:, None] + np.arange(_PASSAGE_TOKENS)).ravel()
        distinct, words = np.unique(self.word_ids[token_indexes], return_inverse=True)
        lengths = np.full(len(starts), _PASSAGE_TOKENS)
        arrays = (
            *(column[distinct] for column in self.words),
            words,
            self.feature_ids[token_indexes],
            lengths,
        )
        return BatchInputs(*(torch.from_numpy(array).long() for array in arrays))


def _assign_word_ids(orth_hashes: Iterable[int], ids_by_hash: dict[int, int]) -> Int32Array:
    return np.array(
        [ids_by_hash.setdefault(orth_hash, len(ids_by_hash)) for orth_hash in orth_hashes], np.int32
    )


def _sample_passages(first: int, end: int, repeat: float, random: np.random.Generator) -> Int64Array:
    """Sample passage starts with random offsets, so that repeated passes split the text differently."""
    starts = random.permutation(np.arange(first, end - 2 * _PASSAGE_TOKENS + 1, _PASSAGE_TOKENS))
    count = round(repeat * len(starts))
    shifted: Int64Array = np.resize(starts, count) + random.integers(_PASSAGE_TOKENS, size=count)
    return shifted


class _LanguageModelHead(nn.Module):
    """Predicts each token's two neighbors among the batch's words. Discarded after pretraining."""

    log_sampling_probabilities: Tensor

    def __init__(self, network: Network, counts: Int64Array) -> None:
        super().__init__()
        hidden = network.encoder.lstm.forward_lstm.hidden_size
        self.next, self.previous = nn.Linear(hidden, _OUTPUT_WIDTH), nn.Linear(hidden, _OUTPUT_WIDTH)
        self.vector_projection = nn.Linear(network.vectors.embedding_dim, _OUTPUT_WIDTH)
        self.frequent_word_embeddings = nn.Parameter(torch.zeros(_FREQUENT_WORD_COUNT + 1, _OUTPUT_WIDTH))
        expected = (counts + 1) / counts.sum() * _PASSAGE_TOKENS * _PASSAGES_PER_BATCH
        self.register_buffer(
            "log_sampling_probabilities", torch.from_numpy(np.log(-np.expm1(-expected))).float()
        )

    def forward(self, states: Tensor, rows: Tensor, vectors: nn.Embedding) -> Tensor:
        """Return the sampled softmax loss (Jean et al. 2015). `rows` has one row per passage."""
        candidates, targets = torch.unique(rows, return_inverse=True)
        words = (
            self.vector_projection(vectors(candidates)) * _VECTOR_SCALE
            + self.frequent_word_embeddings[candidates.clamp(max=_FREQUENT_WORD_COUNT)]
        )
        forward_states, backward_states = states.view(*rows.shape, -1).chunk(2, dim=2)
        predictions = torch.cat(
            [self.next(forward_states[:, :-1]), self.previous(backward_states[:, 1:])]
        ).flatten(0, 1)
        scores = nn.functional.linear(predictions, words, -self.log_sampling_probabilities[candidates])
        return nn.functional.cross_entropy(scores, torch.cat([targets[:, 1:], targets[:, :-1]]).flatten())
