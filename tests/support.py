"""Shared test helpers: public data, external executables, and the command line."""

import gzip
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
CHARTSTREAM = [sys.executable, "-m", "chartstream_cli"]


def skip_outside_ci(reason):
    """CI has every prerequisite, so a missing one is a failure there."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def require_public_data(relative_path):
    """Return the path of a public data file, which is kept beside the checkout and never in it."""
    path = ROOT.parent / "shared" / relative_path
    if not path.exists():
        skip_outside_ci(f"the public data is not beside the checkout: ../shared/{relative_path}")
    return path


def read_jsonl(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as lines:
        return [json.loads(line) for line in lines]


def require_executable(name):
    """Return an executable's path."""
    path = shutil.which(name)
    if path is None:
        skip_outside_ci(f"{name} is not installed")
    return path


def run_chartstream(*arguments, **options):
    """Run the command as a user would."""
    return subprocess.run([*CHARTSTREAM, *map(str, arguments)], capture_output=True, text=True, **options)
