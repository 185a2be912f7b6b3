"""The monitor's Prometheus metrics. No label contains note text, a note id or a patient id."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import get_args

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from chartstream.monitoring.overview import Group, Overview, Traffic
from chartstream.records.monitoring import DriftKind
from chartstream.records.topics import ServiceHealth


@dataclass(eq=False)
class MonitorMetrics(Collector):
    """Collect metrics from service health and `overview`, which is None until the snapshot is restored."""

    overview: Overview | None
    health: Sequence[ServiceHealth]

    def collect(self) -> Iterator[Metric]:
        yield from _collect_service_metrics(self.health)
        if self.overview is not None:
            yield from _collect_estimate_metrics(
                "chartstream", "of recent notes", [({}, self.overview.total)]
            )
            yield from _collect_calibration_metrics(self.overview)
            yield from _collect_stream_metrics(self.overview)
            yield from _collect_group_metrics("cluster", {str(row.id): row for row in self.overview.clusters})
            yield from _collect_group_metrics("source", {row.name: row for row in self.overview.sources})
            yield from _collect_group_metrics("doc_type", {row.name: row for row in self.overview.doc_types})


def _collect_service_metrics(health: Sequence[ServiceHealth]) -> Iterator[Metric]:
    yield _build_metric_family(
        "chartstream_service_ready",
        "1 while a service holds all its partitions. If it stays 0, read that service's log.",
        (({"service": row.service}, row.ready) for row in health),
    )
    yield _build_metric_family(
        "chartstream_service_workers",
        "Processes in a service's consumer group.",
        (({"service": row.service}, row.workers) for row in health),
    )
    yield _build_metric_family(
        "chartstream_service_lag_records",
        "Records that wait in a service's input topic. If it keeps growing, add workers.",
        (({"service": row.service}, row.lag) for row in health),
    )
    yield _build_metric_family(
        "chartstream_service_expired_records",
        "Input records that retention deleted before a service read them. Resend those notes.",
        (({"service": row.service}, row.expired_records) for row in health),
    )


def _collect_estimate_metrics(
    prefix: str, scope: str, rows: Sequence[tuple[dict[str, str], Traffic]]
) -> Iterator[Metric]:
    for name, title in (("f1", "F1"), ("precision", "precision"), ("recall", "recall")):
        yield _build_metric_family(
            f"{prefix}_estimated_{name}",
            f"Estimated {title} {scope}, from 0 to 1. Absent until there is a tagged note.",
            ((labels, getattr(traffic, f"estimated_{name}")) for labels, traffic in rows),
        )


def _collect_calibration_metrics(overview: Overview) -> Iterator[Metric]:
    if calibration := overview.calibration:
        yield _build_metric_family(
            "chartstream_target_f1",
            "The minimum estimated F1 of a covered note.",
            [({}, calibration.target_f1)],
        )
        yield _build_metric_family(
            "chartstream_calibrated_at_site",
            "1 if the estimates were calibrated on this site's labels. If 0, run chartstream calibrate.",
            [({}, calibration.is_from_site)],
        )


def _collect_stream_metrics(overview: Overview) -> Iterator[Metric]:
    yield _build_metric_family(
        "chartstream_notes_total",
        "Notes that the monitor has counted, each once.",
        [({}, overview.total.notes)],
    )
    yield _build_metric_family(
        "chartstream_uncounted_observations_total",
        "Observations that the monitor left out, by reason. Replays raise it, and need no action.",
        (({"reason": reason}, count) for reason, count in overview.not_counted.items()),
    )
    yield _build_metric_family(
        "chartstream_covered_today_ratio",
        "Share of the last 24 hours' notes whose estimated F1 reaches the target. If low, annotate.",
        [({}, overview.today.covered_share)],
    )
    yield _build_metric_family(
        "chartstream_drift_events_total",
        "Drift events raised, by kind. The page says what each one was.",
        # Every kind starts at 0, since Prometheus sees no increase in a series' first sample.
        (({"kind": kind}, overview.events_raised.get(kind, 0)) for kind in get_args(DriftKind)),
    )
    yield _build_metric_family(
        "chartstream_annotation_queue_notes",
        "Notes that wait to be annotated.",
        [({}, len(overview.queue))],
    )
    yield _build_metric_family(
        "chartstream_model_info",
        "Always 1. Its label names the bundle that serves.",
        [({"model": overview.model}, 1)],
    )
    yield _build_metric_family(
        "chartstream_cluster_info",
        "Always 1. Its label `name` is the cluster's commonest medical words.",
        (({"cluster": str(row.id), "name": row.name}, 1) for row in overview.clusters),
    )


def _collect_group_metrics(label: str, groups: Mapping[str, Group]) -> Iterator[Metric]:
    """Yield the metrics common to clusters, sources and document types, whose cardinality is bounded."""
    rows = [({label: name}, group) for name, group in groups.items()]
    yield from _collect_estimate_metrics(f"chartstream_{label}", f"of recent notes, by {label}", rows)
    yield _build_metric_family(
        f"chartstream_{label}_notes_total",
        f"Notes counted, by {label}.",
        ((labels, group.notes) for labels, group in rows),
    )
    yield _build_metric_family(
        f"chartstream_{label}_traffic_ratio",
        f"Share of recent notes, by {label}.",
        ((labels, group.share) for labels, group in rows),
    )
    yield _build_metric_family(
        f"chartstream_{label}_annotated_notes",
        f"Annotated notes that the model was trained on, by {label}.",
        ((labels, group.annotated_notes) for labels, group in rows),
    )
    yield _build_metric_family(
        f"chartstream_{label}_coverage",
        f"Mean coverage score of recent notes, from 0 to 1, by {label}. Absent until there is a note.",
        ((labels, group.coverage) for labels, group in rows),
    )
    yield _build_metric_family(
        f"chartstream_{label}_covered_ratio",
        f"Share of recent notes that are covered, by {label}. Annotate where it is low and traffic is high.",
        ((labels, group.covered_share) for labels, group in rows),
    )
    yield _build_metric_family(
        f"chartstream_{label}_drift",
        f"1 while a recent drift event names this {label}.",
        ((labels, group.drifting) for labels, group in rows),
    )
    yield _build_metric_family(
        f"chartstream_{label}_last_note_timestamp_seconds",
        f"When the latest note came, by {label}.",
        ((labels, group.last_seen.timestamp()) for labels, group in rows if group.last_seen),
    )


def _build_metric_family(
    name: str, help_text: str, samples: Iterable[tuple[dict[str, str], float | None]]
) -> Metric:
    """Build a counter if `name` ends in `_total`, otherwise a gauge. None is omitted, not reported as 0."""
    family = (CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily)(name, help_text)
    for labels, value in samples:
        if value is not None:
            family.add_sample(name, labels, value)
    return family
