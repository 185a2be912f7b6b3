"""Real Prometheus, scraping a real `chartstream up`."""

import json
import re
import subprocess
import urllib.parse
import urllib.request
from contextlib import suppress

import pytest
import yaml

from chartstream_cli.local.kafka import find_free_port
from tests.stack import wait_until
from tests.support import ROOT, read_jsonl, require_executable

ALERTS = ROOT / "deploy/prometheus/alerts.yml"
PANELS = json.loads((ROOT / "deploy/grafana/chartstream.json").read_text())["panels"]
SOURCE = "prometheus-test"


@pytest.fixture(scope="module")
def run_query(stack, tmp_path_factory):
    """A function that evaluates a PromQL expression to a list of (labels, value)."""
    directory, address = tmp_path_factory.mktemp("prometheus"), f"127.0.0.1:{find_free_port()}"
    job = {"job_name": "chartstream", "static_configs": [{"targets": [stack.url.removeprefix("http://")]}]}
    intervals = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    config = {"global": intervals, "rule_files": [str(ALERTS)], "scrape_configs": [job]}
    (directory / "prometheus.yml").write_text(yaml.safe_dump(config))

    def run_query(expression):
        url = f"http://{address}/api/v1/query?{urllib.parse.urlencode({'query': expression})}"
        with urllib.request.urlopen(url, timeout=30) as response:
            return [(row["metric"], float(row["value"][1])) for row in json.load(response)["data"]["result"]]

    def is_target_up():
        with suppress(OSError):
            return run_query("up == 1")

    options = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", f"--web.listen-address={address}"]
    with subprocess.Popen(
        [require_executable("prometheus"), *options, "--log.level=warn"], cwd=directory
    ) as server:
        try:
            wait_until(is_target_up, "the first scrape")
            # Two batches with a scrape between them, since rate() needs the counter to increase.
            notes = read_jsonl(ROOT / "examples/notes.jsonl")[:20]
            for sent_count, batch in ((10, notes[:10]), (20, notes[10:])):
                stack.publish_values([b'{"id": "no text"}'])
                stack.send_notes([note | {"source": SOURCE} for note in batch])
                expression = f'chartstream_source_notes_total{{source="{SOURCE}"}} == {sent_count}'
                wait_until(lambda expression=expression: run_query(expression), "the notes to be counted")
            yield run_query
        finally:
            server.terminate()


def test_coverage_is_scraped_for_each_nonempty_cluster(run_query):
    coverage = {labels["cluster"]: value for labels, value in run_query("chartstream_cluster_coverage")}
    assert len(coverage) > 1
    assert coverage.keys() == {
        labels["cluster"] for labels, _ in run_query("chartstream_cluster_notes_total > 0")
    }
    assert all(0 <= value <= 1 for value in coverage.values())


def test_monitor_port_exposes_every_service(run_query):
    services = {"intake", "featurizer", "clusterer", "tagger", "monitor"}
    for name in ("chartstream_records_total", "chartstream_service_lag_records"):
        assert {labels["service"] for labels, _ in run_query(name)} == services


@pytest.mark.parametrize("panel", PANELS, ids=lambda panel: panel["title"])
def test_every_grafana_query_returns_numbers(run_query, panel):
    for target in panel["targets"]:
        series = run_query(target["expr"].replace("$__rate_interval", "5m"))
        assert series, target["expr"]
        assert all(value >= 0 for _, value in series), "NaN"
        assert set(re.findall(r"{{(\w+)}}", target.get("legendFormat", ""))) <= series[0][0].keys()


def test_alert_metrics_exist_and_dead_letter_alert_fires(run_query):
    for name in set(re.findall(r"chartstream_\w+", ALERTS.read_text())):
        assert run_query(name), name
    wait_until(lambda: run_query('ALERTS{alertname="ChartstreamDeadLettersRising"}'), "the alert", seconds=30)


def test_promtool_accepts_live_metrics(run_query, stack):
    process = subprocess.run(
        [require_executable("promtool"), "check", "metrics"],
        input=stack.fetch_path("/metrics"),
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stderr
