"""Decode emission scores into entities."""

from typing import NamedTuple

import numpy as np

from chartstream.core.arrays import Float32Array, Int32Array, UInt8Array, jit_compile
from chartstream.ner.config import TaggerConfig
from chartstream.ner.crf import FORBIDDEN, OUTSIDE, constrain_transitions, decode_window, find_entity_end
from chartstream.ner.document_pass import apply_consistency_biases
from chartstream.records.results import Entity
from chartstream.text.abbreviations import TokenArrays
from chartstream.text.heads import compute_head_columns
from chartstream.text.tokenizer import Tokens

_BLANK_LINE = 2
# Weighted as half an entity, to smooth the estimate for notes with few entities. At this value the calibrated
# estimate of single sentences matches their F1; at 0.7 it is 0.11 too low.
_PRIOR_F1 = 0.95


class NerPrediction(NamedTuple):
    """A note's entities in text order, and the model's other outputs.

    Attributes:
        expected_f1: The F1 of `entities` under the model's own probabilities, smoothed for short notes.
        expected_entity_count: The expected number of true entities. The sum of the entities' confidences,
            which is the expected number of correct ones, divided by this is the expected recall.
        head_scores: Each auxiliary head's logits, with one row per token.
    """

    entities: list[Entity]
    expected_f1: float
    expected_entity_count: float
    head_scores: dict[str, Float32Array]


class Decoder:
    def __init__(self, config: TaggerConfig) -> None:
        self._labels = config.labels
        self._transitions = constrain_transitions(np.array(config.transitions, np.float32))
        self._head_columns = compute_head_columns(config.heads, len(config.transitions))
        self._biases = (config.biases.entity, config.biases.repeat, config.biases.abbreviation)

    def decode_entities(self, tokens: Tokens, windows: Int32Array, scores: Float32Array) -> NerPrediction:
        """Decode each window, apply the document pass, and decode changed windows."""
        text = TokenArrays(
            tokens.characters, tokens.starts, tokens.ends, tokens.orth_hashes, tokens.norm_hashes
        )
        spans, expected_f1, expected_entity_count = _decode_spans(
            text, tokens.newline_counts, windows, scores, self._transitions, self._biases
        )
        entities = [
            Entity(start, end, tokens.text[start:end], self._labels[label], thousandths / 1000)
            for start, end, label, thousandths in spans.tolist()
        ]
        return NerPrediction(entities, expected_f1, expected_entity_count, self.split_head_scores(scores))

    def split_head_scores(self, scores: Float32Array) -> dict[str, Float32Array]:
        return {name: scores[:, columns] for name, columns in self._head_columns.items()}


@jit_compile
def _decode_spans(
    text: TokenArrays,
    newline_counts: UInt8Array,
    windows: Int32Array,
    all_scores: Float32Array,
    transitions: Float32Array,
    biases: tuple[float, float, float],
) -> tuple[Int32Array, float, float]:
    scores = all_scores[:, : len(transitions)].copy()
    entity_bias, repeat_bias, abbreviation_bias = biases
    for token in range(len(scores)):
        scores[token, OUTSIDE] -= entity_bias
        if newline_counts[token] == _BLANK_LINE:
            scores[token, 2::2] = FORBIDDEN
    exp_transitions = np.exp(transitions)
    tags, confidences = np.zeros(len(scores), np.int32), np.zeros(len(scores), np.float32)
    stale = np.ones(len(scores), np.bool_)
    expected_entity_counts = np.zeros(len(windows) - 1)
    for second_pass in (False, True):
        if second_pass:
            stale = apply_consistency_biases(text, tags, confidences, scores, repeat_bias, abbreviation_bias)
        for window in range(len(windows) - 1):
            start, end = windows[window], windows[window + 1]
            if stale[start:end].any():
                expected_entity_counts[window] = decode_window(
                    scores[start:end], transitions, exp_transitions, tags[start:end], confidences[start:end]
                )
    spans = _collect_spans(text, tags, confidences)
    expected_entity_count = expected_entity_counts.sum()
    expected_f1 = (2 * spans[:, 3].sum() / 1000 + _PRIOR_F1) / (len(spans) + expected_entity_count + 1)
    return spans, expected_f1, expected_entity_count


@jit_compile
def _collect_spans(text: TokenArrays, tags: Int32Array, confidences: Float32Array) -> Int32Array:
    """Return one row per entity: start offset, end offset, label index, confidence in thousandths."""
    spans = np.empty((len(tags), 4), np.int32)
    count = 0
    for token, tag in enumerate(tags):
        if tag % 2 == 1:
            spans[count, 0], spans[count, 1] = text.starts[token], text.ends[find_entity_end(tags, token) - 1]
            spans[count, 2], spans[count, 3] = tag // 2, round(1000 * confidences[token])
            count += 1
    return spans[:count]
