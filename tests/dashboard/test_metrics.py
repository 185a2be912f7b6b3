import os
import re
import subprocess
import sys

import pytest
from msgspec.structs import replace
from prometheus_client.parser import text_string_to_metric_families

import chartstream
from chartstream.dashboard import render_report
from chartstream.monitoring.monitor import Monitor
from chartstream.records.notes import Note
from chartstream.records.topics import ServiceHealth
from chartstream.runtime import metrics
from chartstream.workers import tag_batches
from chartstream_monitor.metrics import MonitorMetrics
from tests.dashboard import factories
from tests.support import ROOT, require_executable


def render_exposition(overview, health=factories.HEALTHY):
    return metrics.render_metrics(MonitorMetrics(overview, health)).decode()


def parse_samples(text, name):
    """Return the samples of metric `name`, keyed by label values."""
    series = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
    return {tuple(sample.labels.values()): sample.value for sample in series if sample.name == name}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("chartstream_cluster_notes_total", {("2",): 30, ("1",): 70, ("0",): 0}),
        ("chartstream_cluster_traffic_ratio", {("2",): 0.3, ("1",): 0.7, ("0",): 0}),
        ("chartstream_cluster_annotated_notes", {("2",): 4, ("1",): 36, ("0",): 0}),
        ("chartstream_cluster_coverage", {("2",): 0.1, ("1",): 0.9}),
        ("chartstream_estimated_f1", {(): 0.83}),
        ("chartstream_target_f1", {(): 0.75}),
        ("chartstream_calibrated_at_site", {(): 0}),
        ("chartstream_cluster_estimated_f1", {("2",): 0.55, ("1",): 0.95}),
        ("chartstream_source_estimated_precision", {("ward",): 0.97, ("eye-clinic",): 0.57}),
        ("chartstream_doc_type_estimated_recall", {("Progress note",): 0.93, ("Operative note",): 0.53}),
        ("chartstream_cluster_drift", {("2",): 1, ("1",): 0, ("0",): 0}),
        ("chartstream_source_covered_ratio", {("ward",): 0.9, ("eye-clinic",): 0.1}),
        ("chartstream_doc_type_notes_total", {("Progress note",): 70, ("Operative note",): 30}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_overview_is_exported_as_metrics(name, expected):
    assert parse_samples(render_exposition(factories.make_overview()), name) == pytest.approx(expected)


def test_drift_counters_are_initialized_to_zero():
    events = parse_samples(render_exposition(factories.make_overview()), "chartstream_drift_events_total")
    assert (events["coverage_fall",], events["new_cluster",]) == (1, 0)


def test_unknown_lag_is_omitted():
    text = render_exposition(
        None, [ServiceHealth("intake", False, 0, None), ServiceHealth("tagger", True, 2, 40)]
    )
    assert parse_samples(text, "chartstream_service_lag_records") == {("tagger",): 40}
    assert parse_samples(text, "chartstream_service_ready") == {("intake",): 0, ("tagger",): 1}


@pytest.mark.slow
def test_promtool_accepts_metric_names_and_escaped_labels():
    source = 'a "quoted"\\ name\nof two lines'
    metrics.RECORDS.labels("intake").inc()
    metrics.IGNORED_MESSAGES.labels("intake").inc()
    metrics.DEAD_LETTERS.labels("intake", "not_json").inc()
    metrics.BATCH_SECONDS.labels("intake").observe(0.1)
    metrics.LATENCY_SECONDS.labels("intake").observe(0.1)
    text = render_exposition(factories.make_overview(source))
    check = subprocess.run(
        [require_executable("promtool"), "check", "metrics"], input=text, capture_output=True, text=True
    )
    assert check.returncode == 0, check.stderr
    assert (source,) in parse_samples(text, "chartstream_source_notes_total")


def test_documented_metrics_match_declared_metrics():
    declared = set(re.findall(r"^# TYPE (\w+)", render_exposition(factories.make_overview()), re.MULTILINE))
    documented = set(re.findall(r"`(chartstream_\w+)`", (ROOT / "docs/dashboard.md").read_text()))
    # The docs list the cluster metrics, and state that source and document type equivalents exist.
    implied = {name for name in declared if re.search("_source_|_doc_type_|_created$", name)}
    assert declared - implied <= documented <= declared


@pytest.mark.slow
def test_multiprocess_metrics_are_summed(tmp_path):
    script = (
        "from chartstream.runtime import metrics\n"
        "metrics.RECORDS.labels('tagger').inc(5)\n"
        "print(metrics.render_metrics().decode())"
    )
    environment = os.environ | {"PROMETHEUS_MULTIPROC_DIR": str(tmp_path)}
    for total in (5, 10):
        text = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
        assert parse_samples(text, "chartstream_records_total") == {("tagger",): total}


@pytest.mark.slow
def test_metrics_and_report_are_bounded_with_40_000_sources_and_types():
    pipeline = chartstream.load()
    (batch,) = tag_batches(pipeline, [[Note(id="n", text="Fever and cough.")]], workers=1, observe=True)
    monitor = Monitor(pipeline.bundle)
    # Backfill notes are counted but skip clustering, which keeps this test fast.
    observation = replace(batch.observations[0], backfill=True)
    monitor.observe(replace(observation, key=n, source=f"s{n}", doc_type=f"t{n}") for n in range(40_000))
    text = render_exposition(monitor.overview())
    for name, limit in (("chartstream_source_notes_total", 64), ("chartstream_doc_type_notes_total", 200)):
        assert len(parse_samples(text, name)) == limit + 1
        assert sum(parse_samples(text, name).values()) == 40_000
    assert len(text.splitlines()) < 2500 + 3 * (65 + 201)  # The second term is the three estimates.
    assert len(render_report(monitor.overview())) < 500_000
