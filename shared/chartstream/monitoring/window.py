"""A sliding window of live notes, used to update and name clusters and to describe drift events."""

from collections import Counter
from collections.abc import Sequence
from copy import replace
from datetime import datetime
from typing import Protocol

import numpy as np
from msgspec import Struct, field

from chartstream.clustering.centroids import Centroids
from chartstream.core.arrays import Float32Array
from chartstream.features.minhash import are_near_duplicates, compute_bands
from chartstream.features.top_terms import MIN_NOTES, TermCounter

WINDOW_SIZE = 2048
_MAX_SKETCHES = 512
_MIN_DUPLICATE_DISTANCE = 32
# Vectors are stored as int8. This scale adds about 3% of quantization noise to a unit vector.
_QUANTIZATION_SCALE = 64

type _BandKey = tuple[str, int | None, int]


class WindowEntry(Struct, frozen=True, array_like=True, kw_only=True, gc=False):
    """A note in the window. Snapshots store the fields by position.

    Attributes:
        number: The note count since the monitor's start.
        score_percent: The estimated F1 if `is_estimate`, otherwise the coverage score, from 0 to 100.
        region: The row index of the nearest of the bundle's centroids.
        duplicate_of: The `number` of the original, if this is a near-duplicate with no patient id.
        cluster: The cluster under which the note was counted.
    """

    number: int
    time: datetime
    source: str
    patient_group: int | None
    score_percent: int
    covered: bool
    region: int
    vector: bytes
    terms: tuple[str, ...]
    duplicate_of: int | None = None
    is_estimate: bool = False
    cluster: int | None = None


class _HasQuantizedVector(Protocol):
    @property
    def vector(self) -> bytes: ...

    @property
    def cluster(self) -> int | None: ...


class Window(Struct, dict=True, rename={"added_count": "added"}):
    """The last `WINDOW_SIZE` notes, and the last `_MAX_SKETCHES` MinHash sketches.

    Near-duplicates further apart than that are too infrequent to bias the statistics.
    """

    notes: list[WindowEntry] = field(default_factory=list)
    sketches: list[bytes] = field(default_factory=list)
    added_count: int = 0

    def __post_init__(self) -> None:
        # A serial number is a note's 0-based index among all notes ever added.
        serials = range(self.added_count - len(self.sketches), self.added_count)
        self._latest_serial_by_key = {
            key: serial for serial in serials for key in self._get_band_keys(serial)
        }

    def add_note(self, note: WindowEntry, sketch: bytes) -> bool:
        """Add `note`, or return False if it nearly duplicates a recent note of the same source and patient.

        Without a patient id, a near-duplicate may be the same template for another patient. It is then
        rejected only within `_MIN_DUPLICATE_DISTANCE` notes of its match.
        """
        keys = _build_band_keys(note, sketch)
        candidate_indexes = {
            self._latest_serial_by_key[key] - self.added_count
            for key in keys
            if key in self._latest_serial_by_key
        }
        if duplicate_indexes := [
            index for index in candidate_indexes if are_near_duplicates(sketch, self.sketches[index])
        ]:
            if note.patient_group is not None or max(duplicate_indexes) >= -_MIN_DUPLICATE_DISTANCE:
                return False
            original = self.notes[max(duplicate_indexes)]
            note = replace(note, duplicate_of=original.duplicate_of or original.number)
        self._latest_serial_by_key.update(dict.fromkeys(keys, self.added_count))
        self.notes.append(note)
        self.sketches.append(sketch)
        self.added_count += 1
        self._evict_oldest()
        return True

    def _evict_oldest(self) -> None:
        if len(self.sketches) > _MAX_SKETCHES:
            oldest = self.added_count - len(self.sketches)
            for key in self._get_band_keys(oldest):
                if self._latest_serial_by_key[key] == oldest:
                    del self._latest_serial_by_key[key]
        del self.sketches[:-_MAX_SKETCHES], self.notes[:-WINDOW_SIZE]

    def _get_band_keys(self, serial: int) -> list[_BandKey]:
        return _build_band_keys(
            self.notes[serial - self.added_count], self.sketches[serial - self.added_count]
        )

    def get_top_terms(self, group: Sequence[WindowEntry]) -> tuple[str, ...]:
        """Return the terms that distinguish `group` from the rest of the window."""
        members = set(map(id, group))
        return self.get_top_terms_by_group([id(note) in members for note in self.notes]).get(True, ())

    def get_top_terms_by_group(self, groups: Sequence[int]) -> dict[int, tuple[str, ...]]:
        """Return each group's distinctive terms that occur for at least `MIN_NOTES` patients.

        Args:
            groups: The group id of each note in the window.
        """
        term_counter: TermCounter[int] = TermCounter()
        members: dict[int, list[WindowEntry]] = {}
        for group, note in zip(groups, self.notes, strict=True):
            term_counter.add(group, note.terms)
            members.setdefault(group, []).append(note)
        return {
            group: _filter_rare_terms(term_counter.get_top_terms(group), notes)
            for group, notes in members.items()
        }


def _filter_rare_terms(terms: Sequence[str], notes: Sequence[WindowEntry]) -> tuple[str, ...]:
    def count_patients(term: str) -> int:
        return len(count_notes_by_patient([note for note in notes if term in note.terms]))

    return tuple(term for term in terms if count_patients(term) >= MIN_NOTES)


def _build_band_keys(note: WindowEntry, sketch: bytes) -> list[_BandKey]:
    return [(note.source, note.patient_group, band) for band in compute_bands(sketch)]


def count_notes_by_patient(notes: Sequence[WindowEntry]) -> Counter[int]:
    """Count notes per patient. A note with no patient id and its near-duplicates count as one patient."""
    return Counter(
        -(note.duplicate_of or note.number) if note.patient_group is None else note.patient_group
        for note in notes
    )


def resolve_clusters(notes: Sequence[_HasQuantizedVector], centroids: Centroids) -> list[int]:
    """Return the cluster under which each note was counted, or the nearest if that is unknown or retired."""
    cluster_ids = set(centroids.ids.tolist())
    return [
        note.cluster if note.cluster is not None and note.cluster in cluster_ids else nearest
        for note, nearest in zip(notes, centroids.find_nearest_ids(dequantize_vectors(notes)), strict=True)
    ]


def quantize_vector(vector: Float32Array) -> bytes:
    """Encode a unit vector as int8 bytes."""
    return np.rint(vector * _QUANTIZATION_SCALE).astype(np.int8).tobytes()


def dequantize_vectors(notes: Sequence[_HasQuantizedVector]) -> Float32Array:
    """Decode the quantized vectors of `notes`, one row per note."""
    quantized = np.frombuffer(b"".join([note.vector for note in notes]), np.int8)
    return quantized.reshape(len(notes), -1) * np.float32(1 / _QUANTIZATION_SCALE)
