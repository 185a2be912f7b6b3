import pytest

import chartstream


@pytest.fixture(scope="package")
def pipeline():
    return chartstream.load()
