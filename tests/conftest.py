import pytest
from hypothesis import settings

from tests.stack import Stack
from tests.support import require_executable

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("seeded")

MARKER_BY_FIXTURE = {"stack": "kafka", "browser": "browser"}


def pytest_itemcollected(item):
    for fixture, marker in MARKER_BY_FIXTURE.items():
        if fixture in item.fixturenames:
            item.add_marker(marker)
    # One worker runs every Kafka test, so that there is one shared stack. Other tests stay with their module.
    group = "kafka" if item.get_closest_marker("kafka") else item.path.stem
    item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture(scope="session")
def stack(tmp_path_factory):
    """One `chartstream up` shared by every test that does not reconfigure it."""
    require_executable("java")
    require_executable("mvn")
    with Stack(tmp_path_factory.mktemp("stack"), log_level="debug").run_services() as running:
        yield running


@pytest.fixture(scope="session")
def kafka(stack):
    """That broker's address, for a test that runs services of its own under another topic prefix."""
    return stack.settings.broker
