"""Build an `Overview` from the monitor's state and the bundle's annotated notes."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime

from msgspec.structs import asdict

from chartstream.bundles.bundle import Bundle
from chartstream.clustering.centroids import Centroids
from chartstream.clustering.projection import compute_map_positions
from chartstream.coverage.annotated import AnnotationCounts
from chartstream.monitoring.annotation_queue import RankedCandidate
from chartstream.monitoring.drift_events import EVENT_SUPPRESSION_WINDOW
from chartstream.monitoring.overview import ClusterRow, Group, Overview, QueuedNote, SourceInCluster, Traffic
from chartstream.monitoring.state import MonitorState
from chartstream.monitoring.statistics import BoundedGroupStatistics, GroupStatistics, TrafficStatistics
from chartstream.records.monitoring import DriftEvent, truncate_name
from chartstream.sampling.priority import format_reason

MIN_ANNOTATED_ENTITIES = 200


def build_overview(
    state: MonitorState,
    centroids: Centroids,
    ranking: Sequence[RankedCandidate],
    bundle: Bundle,
    now: datetime,
    target_f1: float | None,
) -> Overview:
    """Build the overview at `now`. `ranking` is the annotation queue, by descending priority."""
    statistics, annotated = state.statistics, bundle.coverage.annotated
    recent_events = [
        event
        for event in state.drift.events
        if event.model == state.model and now - event.time < EVENT_SUPPRESSION_WINDOW
    ]
    drifting_sources = {source for event in recent_events for source in event.sources}
    clusters = sorted(
        _iter_cluster_rows(state, centroids, bundle, recent_events), key=_get_cluster_sort_key, reverse=True
    )
    return Overview(
        model=state.model,
        snapshot=state.snapshot_number,
        time=now,
        total=Traffic(
            notes=statistics.total.note_count,
            coverage=statistics.total.coverage,
            covered_share=statistics.total.covered_share,
            **statistics.total.accuracy.compute_estimates(),
        ),
        today=state.timeline.summarize_last_day(now),
        annotated_notes=len(annotated),
        clusters=tuple(clusters),
        sources=_build_groups(statistics.sources, statistics, annotated.count_by_source(), drifting_sources),
        doc_types=_build_groups(statistics.doc_types, statistics, annotated.count_by_doc_type(), set()),
        source_by_cluster=tuple(
            SourceInCluster(source, cluster, note_count)
            for cluster, sources in sorted(statistics.source_counts_by_cluster.items())
            for source, note_count in sorted(sources.items())
        ),
        timeline=state.timeline.build_periods(),
        events=tuple(state.drift.events),
        events_raised=dict(state.drift.event_counts),
        not_counted=dict(state.not_counted),
        copies=state.duplicate_count,
        yields=tuple(state.yields.build_rows()),
        queue=tuple(_iter_queued_notes(ranking, centroids, statistics.compute_cluster_shares())),
        calibration=bundle.calibration.override_target(target_f1),
    )


def _iter_cluster_rows(
    state: MonitorState, centroids: Centroids, bundle: Bundle, recent_events: list[DriftEvent]
) -> Iterator[ClusterRow]:
    reference = bundle.coverage.annotated
    annotated = reference.count_by_cluster(centroids.find_nearest_rows(reference.vectors), len(centroids.ids))
    shares, creations = state.statistics.compute_cluster_shares(), state.lifecycle.creations
    positions = compute_map_positions(centroids.vectors, bundle.centroids.vectors).tolist()
    drifting = {event.cluster for event in recent_events}
    for row, cluster in enumerate(centroids.ids.tolist()):
        group_statistics = state.statistics.clusters.get(cluster, GroupStatistics())
        group = _build_group(
            centroids.get_name(row),
            group_statistics,
            shares.get(cluster, 0),
            annotated[row],
            cluster in drifting,
        )
        yield ClusterRow(
            **asdict(group),
            id=cluster,
            terms=centroids.terms[row],
            too_few_entities=group.annotated_entities < MIN_ANNOTATED_ENTITIES,
            born=creations[cluster].time if cluster in creations else None,
            x=round(positions[row][0], 3),
            y=round(positions[row][1], 3),
        )


def _iter_queued_notes(
    ranking: Sequence[RankedCandidate], centroids: Centroids, shares: Mapping[int, float]
) -> Iterator[QueuedNote]:
    for note, cluster, cluster_rank in ranking:
        terms = centroids.terms[centroids.get_row(cluster)]
        if note.estimated_f1 is None:
            reason = f"Coverage score {note.coverage:.2f}; pick {cluster_rank + 1} from cluster {cluster}"
        else:
            reason = format_reason(cluster, terms, shares.get(cluster, 0), note.estimated_f1, cluster_rank)
        yield QueuedNote(
            place=note.partition_offset,
            position=note.position,
            source=note.source,
            doc_type=note.doc_type,
            time=note.time,
            cluster=cluster,
            coverage=note.coverage,
            words=note.word_count,
            entities=note.entity_count,
            reason=reason,
            estimated_f1=note.estimated_f1,
        )


def _get_cluster_sort_key(cluster: ClusterRow) -> tuple[float, float]:
    return cluster.share * (1 - (cluster.covered_share or 0)), cluster.share


def _build_groups(
    bounded_groups: BoundedGroupStatistics,
    statistics: TrafficStatistics,
    annotated: Mapping[str, AnnotationCounts],
    drifting: set[str],
) -> tuple[Group, ...]:
    annotated = {truncate_name(name): counts for name, counts in annotated.items()}
    groups = (
        _build_group(
            name,
            group_statistics,
            statistics.compute_share(group_statistics),
            annotated.get(name),
            name in drifting,
        )
        for name, group_statistics in bounded_groups.rows.items()
    )
    return tuple(sorted(groups, key=lambda group: (-group.share, -group.notes)))


def _build_group(
    name: str,
    group_statistics: GroupStatistics,
    share: float,
    annotated: AnnotationCounts | None,
    drifting: bool,
) -> Group:
    return Group(
        name=name,
        notes=group_statistics.note_count,
        share=share,
        coverage=group_statistics.coverage,
        covered_share=group_statistics.covered_share,
        annotated_notes=annotated.notes if annotated else 0,
        annotated_entities=annotated.entities if annotated else 0,
        last_seen=group_statistics.last_seen,
        drifting=drifting,
        **group_statistics.accuracy.compute_estimates(),
    )
