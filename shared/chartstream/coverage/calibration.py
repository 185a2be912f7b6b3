"""Map the tagger's own probabilities to calibrated estimates of its exact-span accuracy."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, Self

import msgspec

from chartstream.core.errors import ChartstreamError
from chartstream.records.base import FrozenStruct, VersionedRecord
from chartstream.records.results import Entity

CALIBRATION_FILE = "coverage/calibration.json"
TARGET_MARGIN = 0.05
"""The default target is this far under the bundle's held-out F1."""

_MIN_PROBABILITY = 0.0005  # Half the resolution of the decoder's confidences.
_MIN_SCORE, _TYPICAL_SCORE = 0.1, 0.6

type Probability = Annotated[float, msgspec.Meta(ge=0, le=1)]
Origin = Literal["default", "training", "reference", "site"]


class Interval(FrozenStruct, frozen=True):
    """A measured value and its 90% confidence interval."""

    value: Probability
    low: Probability
    high: Probability


class Measurement(FrozenStruct, frozen=True):
    """Exact-span accuracy on the calibration notes.

    Attributes:
        estimate_margin: Half the width of the 90% interval around the estimated F1 of a large group of notes
            from the same population.
    """

    note_count: int
    entity_count: int
    precision: Interval
    recall: Interval
    f1: Interval
    estimate_margin: float


class Estimate(NamedTuple):
    """The calibrated accuracy of one note, and the calibrated confidence of each of its entities."""

    f1: float
    precision: float
    recall: float
    confidences: list[float]


class Calibration(VersionedRecord, frozen=True, kw_only=True):
    """Two logistic regressions on the log-odds of the decoder's outputs, as in Platt scaling.

    Attributes:
        origin: What the coefficients were fitted to. `default`: nothing, as in a bundle of release 0.1.0.
            `training`: the development notes of `train`. `reference`: the publisher's notes. `site`: the
            notes given to `chartstream calibrate`.
        f1_coefficients: The intercept, and the weights of the two values of `compute_note_features`.
        confidence_coefficients: The intercept, and the weights of the entity's probability and of the note's
            expected F1.
        target_f1: The minimum estimated F1 of a covered note.
        measurement: None if `origin` is `default`.
    """

    origin: Origin
    f1_coefficients: tuple[float, float, float]
    confidence_coefficients: tuple[float, float, float]
    target_f1: Probability
    measurement: Measurement | None = None

    @property
    def is_from_site(self) -> bool:
        return self.origin == "site"

    def override_target(self, target_f1: float | None) -> Self:
        """Return this calibration with a site's target, or unchanged if `target_f1` is None.

        Raises:
            ChartstreamError: If `target_f1` is not from 0 to 1.
        """
        if target_f1 is None:
            return self
        if not 0 <= target_f1 <= 1:
            raise ChartstreamError(f"the target F1 is {target_f1}; it must be from 0 to 1")
        return msgspec.structs.replace(self, target_f1=target_f1)

    def estimate_accuracy(
        self, expected_f1: float, score: float, confidences: Sequence[float], language_score: float = 1
    ) -> Estimate:
        """Estimate the accuracy of one note.

        Args:
            expected_f1: The decoder's uncalibrated expectation for the note.
            score: The note's similarity to the annotated notes.
            confidences: The decoder's probability of each entity.
            language_score: Scales the estimates, since in a foreign language the tagger misses most entities
                with high confidence.
        """
        note_features = compute_note_features(expected_f1, score)
        f1 = _compute_sigmoid(math.sumprod(self.f1_coefficients, (1, *note_features)))
        intercept, entity_weight, note_weight = self.confidence_coefficients
        intercept += note_weight * note_features[0]
        calibrated = [
            _compute_sigmoid(intercept + entity_weight * compute_log_odds(each)) for each in confidences
        ]
        # F1 counts as one more entity, which defines precision for a note with none. The lower bound is the
        # precision at which recall is 1.
        precision = max((sum(calibrated) + f1) / (len(calibrated) + 1), f1 / (2 - f1))
        recall = f1 * precision / (2 * precision - f1)
        return Estimate(f1 * language_score, precision * language_score, recall * language_score, calibrated)

    def save(self, bundle_directory: Path) -> None:
        path = bundle_directory / CALIBRATION_FILE
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(msgspec.json.format(msgspec.json.encode(self)) + b"\n")

    @classmethod
    def load(cls, bundle_directory: Path) -> Self:
        return msgspec.json.decode((bundle_directory / CALIBRATION_FILE).read_bytes(), type=cls)


DEFAULT_CALIBRATION = Calibration(
    origin="default",
    f1_coefficients=(-0.9, 1.1, 0.2),
    confidence_coefficients=(-1.1, 0.7, 0.35),
    target_f1=0.75,
)
"""Rounded from fits of the `en` tagger of release 0.1.0, and of small taggers to held-out clusters."""


def build_default_calibration(dev_scores: dict[str, dict[str, float]]) -> Calibration:
    """Return the calibration of a bundle that has none, given its manifest's scores for each source.

    Development notes resemble the training notes, so their F1 can only lower the default target.
    """
    scores = [each for each in dev_scores.values() if each["matched"]]
    if not scores:
        return DEFAULT_CALIBRATION
    pooled_f1 = sum(each["matched"] for each in scores) / sum(each["matched"] / each["f1"] for each in scores)
    target_f1 = min(compute_target(pooled_f1), DEFAULT_CALIBRATION.target_f1)
    return msgspec.structs.replace(DEFAULT_CALIBRATION, target_f1=target_f1)


def list_confidences(entities: Iterable[Entity]) -> list[float]:
    """Return each entity's confidence, or 1 for an entity that did not come from the decoder."""
    return [1.0 if entity.confidence is None else entity.confidence for entity in entities]


def compute_target(held_out_f1: float) -> float:
    return round(max(held_out_f1 - TARGET_MARGIN, 0), 3)


def compute_note_features(expected_f1: float, score: float) -> tuple[float, float]:
    """Return the log-odds of `expected_f1`, and the log of `score` relative to a typical note's.

    A tagger is more overconfident on a cluster that it was not trained on, and similarity corrects for that.
    """
    return compute_log_odds(expected_f1), math.log(max(score, _MIN_SCORE) / _TYPICAL_SCORE)


def compute_log_odds(probability: float) -> float:
    probability = min(max(probability, _MIN_PROBABILITY), 1 - _MIN_PROBABILITY)
    return math.log(probability / (1 - probability))


def _compute_sigmoid(log_odds: float) -> float:
    return 1 / (1 + math.exp(-log_odds))
