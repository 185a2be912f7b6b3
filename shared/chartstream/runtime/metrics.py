"""Metrics of the services. Labels have low cardinality, and never contain note text or ids."""

import os

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

CONTENT_TYPE = CONTENT_TYPE_PLAIN_0_0_4

_PROCESS_REGISTRY = CollectorRegistry()

RECORDS = Counter(
    "chartstream_records_total",
    "Input records whose outputs Kafka has acknowledged. Its rate is the service's throughput.",
    ["service"],
    registry=_PROCESS_REGISTRY,
)
BATCH_SECONDS = Histogram(
    "chartstream_batch_duration_seconds",
    "Time to process and publish one batch. A rate of its sum near 1 per worker indicates saturation.",
    ["service"],
    buckets=(0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 30),
    registry=_PROCESS_REGISTRY,
)
LATENCY_SECONDS = Histogram(
    "chartstream_latency_seconds",
    "Time from a note's ingestion until a service has published it. For the tagger, end-to-end latency.",
    ["service"],
    buckets=(0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 30, 120, 600, 3600),
    registry=_PROCESS_REGISTRY,
)
DEAD_LETTERS = Counter(
    "chartstream_dead_letters_total",
    "Records sent to dead-letters, by reason. List and replay them with: chartstream dead-letters",
    ["service", "reason"],
    registry=_PROCESS_REGISTRY,
)
IGNORED_MESSAGES = Counter(
    "chartstream_ignored_messages_total",
    "Well-formed messages that held no note, such as admissions. They are skipped, and need no action.",
    ["service"],
    registry=_PROCESS_REGISTRY,
)
PARSE_WARNINGS = Counter(
    "chartstream_parse_warnings_total",
    "Input problems that did not reject a note, such as an unknown status, by reason. Check the feed.",
    ["service", "reason"],
    registry=_PROCESS_REGISTRY,
)


def render_metrics(*collectors: Collector) -> bytes:
    """Render this module's metrics, then those of `collectors`, in Prometheus's text format."""
    registry = CollectorRegistry()
    for collector in (_create_multiprocess_collector() or _PROCESS_REGISTRY, *collectors):
        registry.register(collector)
    return generate_latest(registry)


def _create_multiprocess_collector() -> Collector | None:
    """Aggregate the services' metrics from the directory that they share under `up`, if it is set."""
    if "PROMETHEUS_MULTIPROC_DIR" not in os.environ:
        return None
    return MultiProcessCollector(None)  # type: ignore[no-untyped-call]
