"""The NER model that every interface uses."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from chartstream.core.arrays import Float32Array
from chartstream.core.errors import ChartstreamError
from chartstream.ner.config import TaggerConfig
from chartstream.ner.decoder import Decoder, NerPrediction
from chartstream.ner.encoder import Encoder, load_encoder
from chartstream.ner.token_features import PartsOfSpeech, TokenFeaturizer
from chartstream.records.results import Entity
from chartstream.text.tokenizer import Tokens


@dataclass(frozen=True, eq=False)
class Tagger:
    """Predicts entities. Thread-safe; a note's entities do not depend on any other note."""

    config: TaggerConfig
    featurizer: TokenFeaturizer
    encoder: Encoder
    decoder: Decoder

    @classmethod
    def load(cls, directory: Path, parts_of_speech: PartsOfSpeech | None = None) -> Self:
        config = TaggerConfig.load(directory)
        if not config.shape.parts_of_speech:
            parts_of_speech = None
        elif parts_of_speech is None:
            raise ChartstreamError(
                f"the tagger in {directory} needs part-of-speech tags, which only `experiment embeddings` "
                "supplies. Train it with shape.parts_of_speech = false."
            )
        return cls(
            config,
            TokenFeaturizer.load(directory, parts_of_speech),
            load_encoder(directory, config),
            Decoder(config),
        )

    def tag_tokens(self, tokens: Tokens) -> list[Entity]:
        """Return non-overlapping entities in order. `confidence` is the probability of the labelled span."""
        return self.predict_entities(tokens).entities

    def predict_entities(self, tokens: Tokens) -> NerPrediction:
        return self.predict_batch([tokens])[0]

    def predict_batch(self, batch: Sequence[Tokens]) -> list[NerPrediction]:
        """Tag several notes in shared calls to ONNX Runtime, which is faster than one note at a time."""
        notes = [(tokens, self.featurizer.extract_features(tokens)) for tokens in batch]
        return [
            self.decoder.decode_entities(tokens, features.windows, scores)
            for (tokens, features), scores in zip(notes, self.encoder.compute_scores(notes), strict=True)
        ]

    def compute_head_scores(self, batch: Sequence[Tokens]) -> list[dict[str, Float32Array]]:
        """Return each note's `NerPrediction.head_scores`, without decoding entities."""
        if not self.config.heads:
            return [{} for _ in batch]
        notes = [(tokens, self.featurizer.extract_features(tokens)) for tokens in batch]
        return list(map(self.decoder.split_head_scores, self.encoder.compute_scores(notes)))
