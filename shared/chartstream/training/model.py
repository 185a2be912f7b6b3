"""The trainable form of a tagger, created from a recipe or loaded from a bundle."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import batched
from pathlib import Path
from typing import Self

import numpy as np
import torch

from chartstream.core.arrays import Float32Array
from chartstream.ner.config import DecodingBiases, NetworkConfig, TaggerConfig
from chartstream.ner.genre import GenreClassifier
from chartstream.ner.token_features import FeaturizedNote, PartsOfSpeech, TokenFeaturizer
from chartstream.ner.word_features import WordTable
from chartstream.text.tokenizer import tokenize
from chartstream.training.batches import Targets, collate_windows, split_windows
from chartstream.training.config import SERVED_HEAD, Recipe
from chartstream.training.network import Encoder, Head, Network
from chartstream.training.onnx_export import write_graphs
from chartstream.training.tables import (
    build_gazetteer,
    build_heading_keywords,
    build_word_table,
    extend_word_table,
    quantize_embeddings,
)

WEIGHTS_FILE = "weights.npz"

_WINDOWS_PER_CALL = 128

# Torch attribute name -> its spelling in the dotted keys of WEIGHTS_FILE, which released bundles fix.
_STORED_NAMES = {
    "character_encoder": "spelling",
    "character_embeddings": "letters",
    "projection": "mix",
    "feature_embeddings": "hints",
    "forward_lstm": "onward",
    "backward_lstm": "backward",
}
_ATTRIBUTE_NAMES = {stored: attribute for attribute, stored in _STORED_NAMES.items()}


def _translate_key(key: str, names: dict[str, str]) -> str:
    return ".".join(names.get(part, part) for part in key.split("."))


@dataclass(frozen=True, eq=False)
class Model:
    shape: NetworkConfig
    words: WordTable
    featurizer: TokenFeaturizer
    network: Network

    @classmethod
    def from_recipe(cls, recipe: Recipe, parts_of_speech: PartsOfSpeech | None = None) -> Self:
        words = build_word_table(recipe.tables)
        headings = build_heading_keywords(recipe.tables.headings) if recipe.tables.headings else None
        featurizer = TokenFeaturizer(
            build_gazetteer(recipe.tables.lexicons),
            GenreClassifier.create_default(),
            headings,
            parts_of_speech,
        )
        heads = {SERVED_HEAD: Head((), recipe.shape)}
        network = Network(words, Encoder(recipe.shape, words, featurizer.feature_count), heads)
        return cls(recipe.shape, words, featurizer, network)

    @classmethod
    def load(cls, directory: Path) -> Self:
        config, words, featurizer = (
            TaggerConfig.load(directory),
            WordTable.load(directory),
            TokenFeaturizer.load(directory),
        )
        heads = {SERVED_HEAD: Head(config.labels, config.shape, config.heads)}
        network = Network(words, Encoder(config.shape, words, featurizer.feature_count), heads)
        model = cls(config.shape, words, featurizer, network)
        with np.load(directory / WEIGHTS_FILE) as weights:
            model._get_stored_layers().load_state_dict(
                {_translate_key(name, _ATTRIBUTE_NAMES): torch.tensor(weights[name]) for name in weights}
            )
        return model

    @property
    def head(self) -> Head:
        return self.network.heads[SERVED_HEAD]

    def attach_heads(
        self,
        labels_by_head: dict[str, tuple[str, ...]],
        texts: list[str],
        auxiliary_names: tuple[str, ...] = (),
    ) -> Self:
        """Return a model with new heads and the vocabulary of `texts` added. The encoder is shared."""
        words = extend_word_table(self.words, texts)
        heads = {
            name: Head(labels, self.shape, auxiliary_names if name == SERVED_HEAD else ())
            for name, labels in labels_by_head.items()
        }
        heads[SERVED_HEAD].copy_shared_weights(self.head)
        return replace(self, words=words, network=Network(words, self.network.encoder, heads))

    def replace_genre_classifier(self, genre: GenreClassifier) -> Self:
        return replace(self, featurizer=replace(self.featurizer, genre=genre))

    def build_config(self, biases: DecodingBiases) -> TaggerConfig:
        transitions = self.head.transitions.tolist()
        return TaggerConfig(
            labels=self.head.labels,
            shape=self.shape,
            biases=biases,
            transitions=transitions,
            heads=self.head.auxiliary_names,
            static_scales=True,
        )

    def featurize_text(self, text: str) -> FeaturizedNote:
        tokens = tokenize(text)
        return tokens, self.featurizer.extract_features(tokens)

    @torch.no_grad()
    def compute_scores(self, notes: Sequence[FeaturizedNote]) -> list[Float32Array]:
        """Compute the scores of `ner.encoder.Encoder.compute_scores` in float32."""
        windows = [
            window
            for tokens, features in notes
            for window in split_windows(
                tokens, features, Targets.create_empty(len(tokens)), objective_index=0
            )
        ]
        scores = [np.zeros((0, len(self.head.stack_layers()[1])), np.float32)]
        for batch in batched(windows, _WINDOWS_PER_CALL, strict=False):
            scores.append(self.head(self.network(collate_windows(batch, self.words))).numpy())
        return np.split(np.concatenate(scores), np.cumsum([len(tokens) for tokens, _ in notes]))[:-1]

    def save(self, directory: Path, biases: DecodingBiases) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        self.build_config(biases).save(directory)
        replace(
            self.words, quantized_vectors=quantize_embeddings(self.network.vectors.weight.numpy(force=True))
        ).save(directory)
        self.featurizer.save(directory)
        write_graphs(self.network.encoder, self.head, directory)
        weights = {
            _translate_key(name, _STORED_NAMES): value.half().numpy()
            for name, value in self._get_stored_layers().state_dict().items()
        }
        np.savez_compressed(directory / WEIGHTS_FILE, allow_pickle=False, **weights)

    def _get_stored_layers(self) -> torch.nn.Module:
        return torch.nn.ModuleDict({"encoder": self.network.encoder, "head": self.head})
