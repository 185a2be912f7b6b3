"""Run the drift detectors, and describe each change as a `DriftEvent` with its sources and terms."""

from collections.abc import Container, Sequence
from datetime import timedelta
from statistics import mode
from typing import NamedTuple

from msgspec import Struct, field

from chartstream.clustering.centroids import Centroids
from chartstream.monitoring.attribution import Attribution, attribute_change
from chartstream.monitoring.cluster_lifecycle import NewCluster
from chartstream.monitoring.drift_detectors import STRIDE, ChangePoint, DriftDetector, compute_alarm_threshold
from chartstream.monitoring.statistics import OTHER_GROUP
from chartstream.monitoring.window import Window, WindowEntry, dequantize_vectors, resolve_clusters
from chartstream.records.monitoring import DriftEvent, DriftKind

MAX_STORED_EVENTS = 50
# For this long after an event, its cluster and sources show as drifting and duplicates are suppressed.
EVENT_SUPPRESSION_WINDOW = timedelta(hours=24)
_OVERALL_HISTORY_SIZE = 16_384
_SOURCE_HISTORY_SIZE = 512
# A change that starts within this many notes of an event's detection continues that event.
_CONTINUATION_NOTES = 2 * STRIDE
_SEVERITIES: dict[DriftKind, int] = {"mix_shift": 0, "new_cluster": 1, "coverage_fall": 2}


class DriftContext(NamedTuple):
    """The monitor state from which an event is described."""

    model: str
    window: Window
    centroids: Centroids


class _Detection(NamedTuple):
    event: DriftEvent
    is_volume_change: bool


class DriftTracker(Struct, rename={"event_counts": "raised"}):
    """One detector for the whole stream, one per source, and the last `MAX_STORED_EVENTS` events."""

    overall: DriftDetector = field(default_factory=lambda: DriftDetector(_OVERALL_HISTORY_SIZE))
    by_source: dict[str, DriftDetector] = field(default_factory=dict)
    events: list[DriftEvent] = field(default_factory=list)
    event_counts: dict[str, int] = field(default_factory=dict)

    def detect_events(
        self, note: WindowEntry, new_cluster: NewCluster | None, context: DriftContext
    ) -> list[DriftEvent]:
        """Pass `note` to the detectors, and return the events to publish.

        One change usually triggers several detectors, and only the most severe detection is published.
        """
        threshold = compute_alarm_threshold(context.window.added_count)
        detections = [] if new_cluster is None else [_describe_new_cluster(new_cluster, context)]
        detections += [
            _describe_change(change, None, context) for change in self.overall.add_note(note, threshold)
        ]
        if note.source != OTHER_GROUP:
            if note.source not in self.by_source:
                self.by_source[note.source] = DriftDetector(_SOURCE_HISTORY_SIZE)
            changes = self.by_source[note.source].add_note(note, threshold)
            if changes and not _is_only_source(note.source, context.window):
                detections += [_describe_change(change, note.source, context) for change in changes]
        detections.sort(key=lambda detection: -_SEVERITIES[detection.event.kind])
        return [detection.event for detection in detections if self._record_event(detection)]

    def _record_event(self, detection: _Detection) -> bool:
        """Store the event and return True, unless it duplicates a recent event."""
        event = detection.event
        if any(_is_duplicate_event(detection, earlier) for earlier in self.events):
            return False
        self.events = [*self.events[1 - MAX_STORED_EVENTS :], event]
        self.event_counts[event.kind] = self.event_counts.get(event.kind, 0) + 1
        return True

    def prune_sources(self, sources: Container[str]) -> None:
        """Discard the detectors of sources that are not in `sources`."""
        self.by_source = {
            source: detector for source, detector in self.by_source.items() if source in sources
        }

    def reset_detectors(self) -> DriftTracker:
        """Return a tracker with the same events and no baselines, which are specific to a model."""
        return DriftTracker(events=self.events, event_counts=self.event_counts)


def _build_detection(
    kind: DriftKind,
    change: ChangePoint,
    source: str | None,
    cluster: int | None,
    notes: Sequence[WindowEntry],
    attribution: Attribution,
    context: DriftContext,
) -> _Detection:
    """Build an event whose terms come from `notes`, the notes that caused the change."""
    last_note, terms = context.window.notes[-1], context.window.get_top_terms(notes)
    if not terms and cluster is not None:
        terms = context.centroids.terms[context.centroids.get_row(cluster)]
    summary = _format_summary(kind, change, source, cluster, last_note)
    if kind == "new_cluster" and notes:
        counted_cluster = _find_most_common_cluster(notes, context.centroids)
        summary += f" Cluster {cluster} was created for it; most so far are in cluster {counted_cluster}."
    if attribution.sources and not source:
        summary += f" Sources: {', '.join(attribution.sources)}."
    if terms:
        summary += f" Terms: {', '.join(terms[:5])}."
    event = DriftEvent(
        kind=kind,
        summary=summary,
        model=context.model,
        time=last_note.time,
        note=last_note.number,
        since=change.since,
        since_note=change.since_note,
        source=source,
        cluster=cluster,
        before=round(change.before, 3),
        after=round(change.after, 3),
        sources=attribution.sources,
        terms=terms,
        metric="estimated_f1" if kind == "coverage_fall" and last_note.is_estimate else None,
    )
    return _Detection(event, attribution.is_volume_change)


def _format_summary(
    kind: DriftKind, change: ChangePoint, source: str | None, cluster: int | None, last_note: WindowEntry
) -> str:
    """Name the range of notes that each figure describes, since the tables describe a longer one."""
    note_range = f"notes {change.since_note:,} to {last_note.number:,}"
    source_clause = f" from {source}" if source else ""
    if kind == "new_cluster":
        return f"A new kind of note{source_clause} is {change.after:.0%} of {note_range}."
    scope = f"those{source_clause} among {note_range}" if source else note_range
    if kind == "coverage_fall":
        metric = "Estimated F1 per note" if last_note.is_estimate else "Mean coverage"
        return f"{metric} fell from {change.before:.2f} to {change.after:.2f} in {scope}."
    subject = "One kind of note" if cluster is None else f"Notes like cluster {cluster}"
    direction = "rose" if change.after > change.before else "fell"
    return f"{subject} {direction} to {change.after:.0%} of {scope}, from {change.before:.0%} before."


def _describe_change(change: ChangePoint, source: str | None, context: DriftContext) -> _Detection:
    stream = [note for note in context.window.notes if source in (None, note.source)]
    later_notes = [note for note in stream if note.number >= change.since_note]
    has_risen = change.after > change.before

    def get_value(note: WindowEntry) -> float:
        """Return a value whose mean rose with the change."""
        if change.region is None:
            return (not note.covered) - note.score_percent / 100
        return (note.region == change.region) == has_risen

    attribution = Attribution((source,)) if source else attribute_change(stream, change.since_note, get_value)
    if change.region is None:
        suspects = [note for note in later_notes if note.source in attribution.sources] or later_notes
        notes = [note for note in suspects if not note.covered] or [
            note for note in suspects if note.score_percent <= 100 * change.after + 1
        ]
    else:
        notes = [note for note in (later_notes if has_risen else stream) if note.region == change.region]
    kind: DriftKind = "coverage_fall" if change.region is None else "mix_shift"
    cluster = _find_most_common_cluster(notes, context.centroids)
    return _build_detection(kind, change, source, cluster, notes, attribution, context)


def _describe_new_cluster(new_cluster: NewCluster, context: DriftContext) -> _Detection:
    """Build a `new_cluster` event. Its `source` is set if one source caused it."""
    stream, first_note = context.window.notes, new_cluster.first_note
    cluster_ids = context.centroids.find_nearest_ids(dequantize_vectors(stream))
    members = [
        note for note, cluster in zip(stream, cluster_ids, strict=True) if cluster == new_cluster.cluster
    ]
    notes, member_ids = [note for note in members if note.number >= first_note.number], set(map(id, members))
    attribution = attribute_change(stream, first_note.number, lambda note: id(note) in member_ids)
    sources = attribution.sources
    source = sources[0] if len(sources) == 1 and OTHER_GROUP not in sources else None
    later_count = sum(note.number >= first_note.number for note in stream)
    before = (len(members) - len(notes)) / max(len(stream) - later_count, 1)
    change = ChangePoint(first_note.number, first_note.time, before, len(notes) / later_count)
    return _build_detection("new_cluster", change, source, new_cluster.cluster, notes, attribution, context)


def _find_most_common_cluster(notes: Sequence[WindowEntry], centroids: Centroids) -> int | None:
    return mode(resolve_clusters(notes, centroids)) if notes else None


def _is_only_source(source: str, window: Window) -> bool:
    return all(note.source == source for note in window.notes)


def _is_duplicate_event(detection: _Detection, earlier: DriftEvent) -> bool:
    """Return whether `earlier` reported the same change, with at least the same severity."""
    event = detection.event
    if (
        earlier.model != event.model
        or event.time - earlier.time >= EVENT_SUPPRESSION_WINDOW
        or _SEVERITIES[event.kind] > _SEVERITIES[earlier.kind]
    ):
        return False
    has_same_sources = not earlier.sources or set(event.sources) <= set(earlier.sources)
    is_continuation = has_same_sources and event.since_note <= earlier.note + _CONTINUATION_NOTES
    if event.kind == "mix_shift":
        is_recurrence = event.cluster == earlier.cluster or detection.is_volume_change
        is_explained = is_recurrence or earlier.kind == "coverage_fall"
        return is_continuation or (has_same_sources and is_explained)
    # Two new clusters are two kinds of note.
    return is_continuation and earlier.kind == "coverage_fall"
