"""The package runs where Numba has no writable cache directory."""

import json
import os

import pytest

from tests.support import run_chartstream


@pytest.mark.slow
def test_run_succeeds_without_a_writable_cache_directory(tmp_path):
    # Root can write anywhere, so leave Numba one cache location, below a regular file.
    (tmp_path / "file").touch()
    environment = os.environ | {
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
        "NUMBA_CACHE_DIR": str(tmp_path / "file" / "numba"),
        "XDG_CACHE_HOME": str(tmp_path / "file" / "cache"),
    }

    process = run_chartstream("run", "-", input='{"text": "Denies fever."}', env=environment)

    assert process.returncode == 0, process.stderr
    assert [entity["text"] for entity in json.loads(process.stdout)["entities"]] == ["fever"]
