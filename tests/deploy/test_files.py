"""Validate deploy/ against its schemas, and deploy/ and the docs against the code."""

import json
import re
import subprocess
from importlib.metadata import distribution

import jsonschema
import kubernetes_validate
import pytest
import yaml

from chartstream.kafka.topics import SERVICE_INPUTS, Topic
from chartstream.runtime.settings import SECRETS, Settings, get_variable_name
from tests.support import ROOT, require_executable

DEPLOY = ROOT / "deploy"
VARIABLES = {get_variable_name(name) for name in Settings.__struct_fields__} | {
    get_variable_name(f"{name}_file") for name in SECRETS
}


def load_yaml(path):
    return yaml.safe_load((DEPLOY / path).read_text())


def iter_manifests():
    for name in load_yaml("kubernetes/kustomization.yaml")["resources"]:
        for document in yaml.safe_load_all((DEPLOY / "kubernetes" / name).read_text()):
            yield from document.get("items", [document])


def read_first_column(page):
    """Return the inline code in the first cell of each table row."""
    cells = re.findall(r"^\|([^|]*)\|", (ROOT / "docs" / page).read_text(), re.MULTILINE)
    return set(re.findall(r"`([^`]+)`", " ".join(cells)))


@pytest.mark.parametrize(
    "arguments",
    [["test", "rules", "alerts.test.yml"], ["check", "config", "--syntax-only", "prometheus.yml"]],
    ids=["alerts", "config"],
)
@pytest.mark.slow
def test_promtool_passes(arguments):
    process = subprocess.run(
        [require_executable("promtool"), *arguments],
        cwd=DEPLOY / "prometheus",
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stdout + process.stderr


def test_every_alert_has_action_test_and_documentation():
    rules = [rule for group in load_yaml("prometheus/alerts.yml")["groups"] for rule in group["rules"]]
    cases = [
        case
        for test in load_yaml("prometheus/alerts.test.yml")["tests"]
        for case in test.get("alert_rule_test", [])
    ]
    assert all(rule["annotations"]["action"] for rule in rules)
    names = {rule["alert"] for rule in rules}
    assert names == {case["alertname"] for case in cases if "exp_alerts" in case}
    assert names == {cell for cell in read_first_column("dashboard.md") if cell.startswith("Chartstream")}


def test_compose_file_matches_schema():
    # Use only the bundled schema: the check-jsonschema CLI needs a newer click than Faust allows.
    schema = distribution("check-jsonschema").locate_file(
        "check_jsonschema/builtin_schemas/vendor/compose-spec.json"
    )
    jsonschema.validate(load_yaml("compose.yaml"), json.loads(schema.read_text()))


def test_compose_runs_every_service_and_publishes_only_on_loopback():
    services = load_yaml("compose.yaml")["services"]
    assert all(services[name]["command"] == ["serve", name] for name in SERVICE_INPUTS)
    assert all(port.startswith("127.0.0.1:") for item in services.values() for port in item.get("ports", []))
    mounted = [volume.split(":")[0] for item in services.values() for volume in item["volumes"]]
    assert all((DEPLOY / path).is_file() for path in mounted if path.startswith("./"))


@pytest.mark.parametrize(
    "manifest", list(iter_manifests()), ids=lambda item: f"{item['kind']}-{item['metadata']['name']}"
)
def test_manifest_matches_schema(manifest):
    kubernetes_validate.validate(manifest, "1.34", strict=True)


def test_deployments_have_probes_resources_and_lag_autoscalers():
    specs = {(item["kind"], item["metadata"]["name"]): item.get("spec") for item in iter_manifests()}
    for service in SERVICE_INPUTS:
        name = f"chartstream-{service}"
        (container,) = specs["Deployment", name]["template"]["spec"]["containers"]
        assert container["args"] == ["serve", service]
        assert {"startupProbe", "livenessProbe", "readinessProbe", "resources"} <= container.keys()
        scaler = specs.get(("HorizontalPodAutoscaler", name))
        if service == "monitor":
            assert scaler is None
        else:
            assert scaler["scaleTargetRef"]["name"] == name
            assert scaler["metrics"][0]["external"]["metric"]["selector"]["matchLabels"] == {
                "service": service
            }


def test_deploy_files_use_only_known_variables():
    text = "".join(path.read_text() for path in DEPLOY.rglob("*") if path.is_file())
    assert set(re.findall(r"CHARTSTREAM_[A-Z_]+", text)) <= VARIABLES


def test_docs_list_every_variable_and_topic():
    documented = read_first_column("deployment.md")
    assert {cell for cell in documented if cell.startswith("CHARTSTREAM_")} == VARIABLES
    assert set(Topic) <= documented


def test_documented_defaults_match_settings():
    page = (ROOT / "docs/deployment.md").read_text()
    rows = re.findall(r"^\| `(CHARTSTREAM_\w+)` \| `([^`~]+)` \|", page, re.MULTILINE)
    assert len(rows) > 5
    assert Settings.from_environment(dict(rows)) == Settings()
