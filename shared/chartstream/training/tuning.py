"""Evaluate a trained model on development notes, and tune its decoding biases."""

from collections.abc import Sequence

from msgspec.structs import replace

from chartstream.evaluation.label_map import collect_labels
from chartstream.evaluation.metrics import Scores, score_entities
from chartstream.ner.config import DecodingBiases
from chartstream.ner.decoder import Decoder, NerPrediction
from chartstream.records.notes import Note
from chartstream.training.model import Model

DEFAULT_BIASES = DecodingBiases(entity=0.0, repeat=1.0, abbreviation=8.0)

_SEARCH_GRID = {"abbreviation": (0.0, 4.0, 16.0), "repeat": (0.0, 2.0, 4.0), "entity": (-0.4, 0.4, 0.8)}
_MIN_GAIN = 2.0  # F1 gain times the gold entity count. A smaller gain is probably noise.


class DevSetEvaluator:
    """Caches the float32 model's emission scores for `notes`, to decode them with different biases."""

    def __init__(self, model: Model, notes: Sequence[Note]) -> None:
        self._model = model
        self._gold = [note.entities or () for note in notes]
        self._labels = collect_labels(notes)
        self._inputs = [model.featurize_text(note.text) for note in notes]
        self._scores = model.compute_scores(self._inputs)

    def decode_entities(self, biases: DecodingBiases) -> list[NerPrediction]:
        decoder = Decoder(self._model.build_config(biases))
        return [
            decoder.decode_entities(tokens, features.windows, scores)
            for (tokens, features), scores in zip(self._inputs, self._scores, strict=True)
        ]

    def compute_scores(self, biases: DecodingBiases) -> Scores:
        """Score the predictions, restricted to the labels that occur in the notes."""
        predicted = (
            [each for each in prediction.entities if each.label in self._labels]
            for prediction in self.decode_entities(biases)
        )
        return score_entities(self._gold, predicted)

    def tune_biases(self) -> DecodingBiases:
        """Tune the biases by one pass of coordinate search from `DEFAULT_BIASES`."""
        best, scores = DEFAULT_BIASES, self.compute_scores(DEFAULT_BIASES)
        for name, values in _SEARCH_GRID.items():
            for value in values:
                candidate = replace(best, **{name: value})
                candidate_scores = self.compute_scores(candidate)
                if (candidate_scores.exact.f1 - scores.exact.f1) * scores.gold > _MIN_GAIN:
                    best, scores = candidate, candidate_scores
        return best
