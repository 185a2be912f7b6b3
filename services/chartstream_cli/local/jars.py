"""Locate Java, and download and cache Apache Kafka's jars."""

import hashlib
import logging
import os
import re
import shutil
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from chartstream.core.errors import ChartstreamError

logger = logging.getLogger(__name__)

POM = Path(__file__).with_name("pom.xml")
MIN_JAVA_VERSION = 25

_INSTALL_HINT = (
    f"Local Kafka needs Java {MIN_JAVA_VERSION} or later and Maven: "
    "`sudo apt install openjdk-25-jre-headless maven`, or `brew install openjdk maven`. "
    "Or use an existing cluster with --broker HOST:PORT."
)


def build_java_command() -> list[str]:
    """Return the `java` command with Kafka on its class path.

    Raises:
        ChartstreamError: If Java is missing or too old, or the jars cannot be downloaded.
    """
    if not shutil.which("java"):
        raise ChartstreamError(f"Java is not installed. {_INSTALL_HINT}")
    banner = subprocess.run(["java", "-version"], capture_output=True, text=True, check=False).stderr
    version = re.search(r'version "(\d+)', banner)
    if version is None or int(version[1]) < MIN_JAVA_VERSION:
        raise ChartstreamError(f"the Java on PATH is too old, or does not run. {_INSTALL_HINT}")
    return ["java", "-cp", str(_fetch_jars() / "*")]


def _fetch_jars() -> Path:
    cache_directory = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "chartstream"
    jar_directory = cache_directory / f"kafka-{hashlib.sha256(POM.read_bytes()).hexdigest()[:12]}"
    if jar_directory.exists():
        return jar_directory
    if not shutil.which("mvn"):
        raise ChartstreamError(f"Maven is not installed. {_INSTALL_HINT}")
    logger.info("fetching Apache Kafka with Maven (first run only)")
    cache_directory.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache_directory) as temporary_directory:
        shutil.copy(POM, temporary_directory)
        command = ["mvn", "--batch-mode", "--quiet", "dependency:copy-dependencies", "-DoutputDirectory=jars"]
        maven = subprocess.run(command, cwd=temporary_directory, capture_output=True, text=True, check=False)
        if maven.returncode:
            raise ChartstreamError(f"Maven could not fetch Apache Kafka:\n{maven.stdout[:2000]}")
        # An atomic rename leaves no partial cache. It fails if another process finished first.
        with suppress(OSError):
            Path(temporary_directory, "jars").rename(jar_directory)
    return jar_directory
