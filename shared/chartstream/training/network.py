"""The BiLSTM-CRF in torch (Lample et al. 2016). `onnx_export` writes the equivalent ONNX graphs.

Attribute paths are the keys of `weights.npz`: add a renamed attribute to `model._STORED_NAMES`.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from chartstream.ner.config import NetworkConfig
from chartstream.ner.crf import OUTSIDE, count_tags
from chartstream.ner.word_features import ALPHABET_SIZE, CASE_COUNT, WordTable
from chartstream.text.heads import HEAD_CLASSES

CNN_KERNEL_SIZE = 4

_CHARACTER_WIDTH, _CHARACTER_ENCODING_WIDTH, _CASE_WIDTH, _CLUSTER_WIDTH = 16, 64, 8, 24
_INITIAL_OUTSIDE_BIAS = 3.0


class BatchInputs(NamedTuple):
    """The first three fields have a row per distinct word; `words` and `feature_ids` a row per token."""

    rows: Tensor
    character_ids: Tensor
    cases: Tensor
    words: Tensor
    feature_ids: Tensor
    lengths: Tensor


class BiLSTM(nn.Module):
    """Takes concatenated sequences. Two padded LSTMs are several times faster than one on packed input."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.forward_lstm, self.backward_lstm = nn.LSTM(width, hidden), nn.LSTM(width, hidden)

    def forward(self, items: Tensor, lengths: Tensor) -> Tensor:
        sequence = torch.repeat_interleave(lengths)
        step = torch.arange(len(items), device=items.device) - (lengths.cumsum(0) - lengths)[sequence]
        states = []
        for lstm, steps in ((self.forward_lstm, step), (self.backward_lstm, lengths[sequence] - 1 - step)):
            cells = steps * len(lengths) + sequence
            grid = items.new_zeros(int(lengths.max()) * len(lengths), items.shape[1]).index_copy(
                0, cells, items
            )
            output, _ = lstm(grid.view(-1, len(lengths), items.shape[1]))
            states.append(output.flatten(0, 1).index_select(0, cells))
        return torch.cat(states, dim=1)


class CharacterCNN(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.character_embeddings = nn.Embedding(ALPHABET_SIZE, _CHARACTER_WIDTH)
        self.filters = nn.Linear(CNN_KERNEL_SIZE * _CHARACTER_WIDTH, _CHARACTER_ENCODING_WIDTH)

    def forward(self, character_ids: Tensor) -> Tensor:
        ngrams = (
            self.character_embeddings(character_ids)
            .flatten(1)
            .unfold(1, self.filters.in_features, _CHARACTER_WIDTH)
        )
        activations: Tensor = self.filters(ngrams)
        return activations.max(dim=1).values


class CharacterLSTM(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.character_embeddings = nn.Embedding(ALPHABET_SIZE, _CHARACTER_WIDTH)
        self.lstm = BiLSTM(_CHARACTER_WIDTH, _CHARACTER_ENCODING_WIDTH // 2)

    def forward(self, character_ids: Tensor) -> Tensor:
        lengths = (character_ids > 0).sum(dim=1)
        forward_states, backward_states = self.lstm(
            self.character_embeddings(character_ids[character_ids > 0]), lengths
        ).chunk(2, dim=1)
        ends = lengths.cumsum(0)
        return torch.cat([forward_states[ends - 1], backward_states[ends - lengths]], dim=1)


class Head(nn.Module):
    """The emission layer and CRF transitions of one label set, and any auxiliary heads."""

    def __init__(
        self, labels: tuple[str, ...], shape: NetworkConfig, auxiliary_names: tuple[str, ...] = ()
    ) -> None:
        super().__init__()
        self.labels = labels
        self.inherited_tags: list[int] = []
        tags = count_tags(len(labels))
        self.output = nn.Linear(2 * shape.hidden, tags)
        self.transitions = nn.Parameter(torch.zeros(tags, tags))
        self.output.bias.data[OUTSIDE] = _INITIAL_OUTSIDE_BIAS
        self.auxiliary_names = auxiliary_names
        self.auxiliary = nn.ModuleDict(
            {name: nn.Linear(2 * shape.hidden, len(HEAD_CLASSES[name])) for name in auxiliary_names}
        )

    @property
    def tag_count(self) -> int:
        return len(self.transitions)

    def stack_layers(self) -> tuple[Tensor, Tensor]:
        """Return the weights and biases of the emission layer, followed by those of each auxiliary head."""
        weights, biases = zip(
            *(layer.parameters() for layer in (self.output, *self.auxiliary.values())), strict=True
        )
        return torch.cat(weights), torch.cat(biases)

    def forward(self, states: Tensor) -> Tensor:
        """Return per token the emission scores, followed by the auxiliary logits."""
        return nn.functional.linear(states, *self.stack_layers())

    def copy_shared_weights(self, base_head: Head) -> None:
        """Copy the weights of the labels and auxiliary heads that this head shares with `base_head`."""
        for name in self.auxiliary.keys() & base_head.auxiliary.keys():
            self.auxiliary[name].load_state_dict(base_head.auxiliary[name].state_dict())
        if shared := [label for label in self.labels if label in base_head.labels]:
            tags, base_tags = self._get_tag_indexes(shared), base_head._get_tag_indexes(shared)
            self.inherited_tags = tags[1:].tolist()
            self.output.weight.data.zero_()[tags] = base_head.output.weight.data[base_tags]
            self.output.bias.data.fill_(-_INITIAL_OUTSIDE_BIAS)[tags] = base_head.output.bias.data[base_tags]
            self.transitions.data[tags[:, None], tags] = base_head.transitions.data[
                base_tags[:, None], base_tags
            ]

    def _get_tag_indexes(self, labels: list[str]) -> Tensor:
        begin_tags = [count_tags(self.labels.index(label)) for label in labels]
        return torch.tensor([OUTSIDE, *begin_tags, *(tag + 1 for tag in begin_tags)])


class Encoder(nn.Module):
    """The layers that all heads share, except the word embeddings."""

    def __init__(self, shape: NetworkConfig, words: WordTable, feature_count: int) -> None:
        super().__init__()
        character_encoders = {"cnn": CharacterCNN, "lstm": CharacterLSTM}
        self.character_encoder = (
            character_encoders[shape.characters]() if shape.characters in character_encoders else None
        )
        self.cases = nn.Embedding(CASE_COUNT, _CASE_WIDTH)
        self.clusters = nn.Embedding(
            int(words.clusters.max()) + 1, _CLUSTER_WIDTH if words.clusters.any() else 1
        )
        input_width = words.quantized_vectors.shape[1] + _CASE_WIDTH + self.clusters.embedding_dim
        self.projection = nn.Linear(
            input_width + (_CHARACTER_ENCODING_WIDTH if self.character_encoder else 0), shape.width
        )
        self.feature_embeddings = nn.Embedding(feature_count, shape.width)
        nn.init.normal_(self.feature_embeddings.weight, std=0.1)
        self.lstm = BiLSTM(shape.width, shape.hidden)

    def forward(
        self,
        inputs: BatchInputs,
        vectors: Tensor,
        clusters: Tensor,
        dropout: float,
        extra_features: Tensor | int,
    ) -> Tensor:
        parts = [vectors, self.cases(inputs.cases), self.clusters(clusters)]
        if self.character_encoder is not None:
            parts.append(self.character_encoder(inputs.character_ids))
        words = torch.tanh(self.projection(_apply_dropout(torch.cat(parts, dim=1), dropout / 2)))
        tokens = (
            words.index_select(0, inputs.words)
            + self.feature_embeddings(inputs.feature_ids).sum(dim=1)
            + extra_features
        )
        return _apply_dropout(self.lstm(_apply_dropout(tokens, dropout / 2), inputs.lengths), dropout)


class Network(nn.Module):
    clusters: Tensor

    def __init__(self, words: WordTable, encoder: Encoder, heads: dict[str, Head]) -> None:
        super().__init__()
        vectors = torch.from_numpy(words.get_vectors(slice(None)))
        self.vectors = nn.Embedding(len(vectors), vectors.shape[1], sparse=True, _weight=vectors)
        self.register_buffer("clusters", torch.from_numpy(words.clusters))
        self.encoder = encoder
        self.heads = heads
        self._registered_heads = nn.ModuleList(heads.values())

    def forward(self, inputs: BatchInputs, dropout: float = 0.0, extra_features: Tensor | int = 0) -> Tensor:
        """Return each token's hidden state. A teacher passes `extra_features` to add to the LSTM input."""
        states: Tensor = self.encoder(
            inputs, self.vectors(inputs.rows), self.clusters[inputs.rows], dropout, extra_features
        )
        return states


def _apply_dropout(values: Tensor, probability: float) -> Tensor:
    """Apply dropout. On a CPU this is several times faster than torch's implementation."""
    return (
        values * (torch.rand_like(values).ge_(probability).div_(1 - probability)) if probability else values
    )
