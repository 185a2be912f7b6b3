"""Synthetic observations with known labels. Each note kind is Gaussian noise around its own axis."""

from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import msgspec
import numpy as np

from chartstream.clustering.centroids import Centroids
from chartstream.coverage.annotated import AnnotatedNotes
from chartstream.coverage.calibration import DEFAULT_CALIBRATION
from chartstream.monitoring.monitor import Monitor
from chartstream.records.concept_counts import ConceptCount
from chartstream.records.monitoring import Observation, Snapshot
from chartstream.records.notes import PartitionOffset, RawRecordPosition
from chartstream.records.results import Coverage

START = datetime(2026, 3, 2, 8, tzinfo=UTC)
KNOWN_KIND_COUNT = 6
NEW_KIND = 6
ANNOTATED_PER_KIND = 10


def get_terms(kind):
    return tuple(f"{word}{kind}" for word in ("organ", "drug", "sign", "test"))


def make_vector(kind, rng, dimensions):
    vector = rng.normal(0, 0.8 / dimensions**0.5, dimensions)
    vector[kind] += 1
    return (vector / np.linalg.norm(vector)).astype(np.float32)


def make_annotated_notes(dimensions, kinds):
    """Give notes of kind 0 one entity each, and all others 50."""
    rng = np.random.default_rng(0)
    kinds = np.repeat(kinds, ANNOTATED_PER_KIND)
    vectors = np.stack([make_vector(kind, rng, dimensions) for kind in kinds])
    return AnnotatedNotes(
        vectors, np.where(kinds == 0, 1, 50), np.full(len(kinds), "epic"), np.full(len(kinds), "")
    )


def make_bundle(model="en-1", dimensions=32, kinds=tuple(range(KNOWN_KIND_COUNT))):
    """Make a stub bundle. Bundles with the same centroids share a feature space."""
    centroid_vectors = 0.78 * np.eye(dimensions)[list(kinds)]
    return SimpleNamespace(
        manifest=SimpleNamespace(model=model),
        centroids=Centroids.from_vectors(
            centroid_vectors, [100] * len(kinds), [get_terms(kind) for kind in kinds]
        ),
        calibration=DEFAULT_CALIBRATION,
        coverage=SimpleNamespace(annotated=make_annotated_notes(dimensions, kinds)),
    )


def make_monitor(bundle=None, snapshot=None, now=START + timedelta(hours=3), **options):
    return Monitor(bundle or make_bundle(), snapshot, clock=lambda: now, **options)


def round_trip_snapshot(snapshot):
    return msgspec.json.decode(msgspec.json.encode(snapshot), type=Snapshot)


class ObservationFactory:
    """Generate distinct observations, one second apart, in Kafka delivery order."""

    def __init__(self, seed=0, model="en-1", dimensions=32):
        self.rng, self.model, self.dimensions = np.random.default_rng(seed), model, dimensions
        self.offset, self.time = 0, START

    def make_note(self, kind=None, score=0.8, entities=10, **fields):
        kind = self.rng.integers(KNOWN_KIND_COUNT) if kind is None else kind
        score = float(np.clip(self.rng.normal(score, 0.15), 0, 1))
        note = Observation(
            key=int(self.rng.integers(2**48)),
            revision=1000 + self.offset,
            status="active",
            source="epic",
            doc_type="Progress note",
            model=self.model,
            time=self.time,
            coverage=Coverage(score, score >= 0.55, score, score, score),
            vector=make_vector(kind, self.rng, self.dimensions).tobytes(),
            sketch=self.rng.bytes(64),
            terms=get_terms(kind),
            words=300,
            concepts=(ConceptCount("symptom", {"negation": "found"}, entities),) if entities else (),
        )
        return self.resend_note(note, **fields)

    def make_notes(self, count, **fields):
        return [self.make_note(**fields) for _ in range(count)]

    def make_mixed_notes(self, count, minority_fraction, **minority_fields):
        return [
            self.make_note(**minority_fields) if self.rng.random() < minority_fraction else self.make_note()
            for _ in range(count)
        ]

    def resend_note(self, note, **fields):
        """Return `note` as a new record of `notes.raw`, with `fields` replaced."""
        self.offset += 1
        self.time += timedelta(seconds=1)
        delivery_fields = {
            "origin": RawRecordPosition(0, self.offset, 0),
            "partition_offset": PartitionOffset(0, self.offset),
            "time": self.time,
        }
        return msgspec.structs.replace(note, **delivery_fields | fields)

    def make_retraction(self, note, revision_delta=1):
        return self.resend_note(
            note, status="retracted", revision=note.revision + revision_delta, coverage=None, vector=b""
        )
