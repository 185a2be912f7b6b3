"""Supervise child processes, restarting them when they exit."""

import asyncio
import ctypes
import logging
import os
import signal
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path

from chartstream_cli.local.exit_reasons import describe_exit_code, describe_log_errors

logger = logging.getLogger(__name__)

_LIBC = ctypes.CDLL(None)
_PR_SET_PDEATHSIG = 1
_STOP_TIMEOUT_SECONDS = 20
_MAX_BACKOFF_SECONDS = 15


@dataclass
class SupervisedProcess:
    name: str
    command: Sequence[str]
    environment: Mapping[str, str] = field(default_factory=lambda: os.environ)
    directory: Path | None = None
    log_file: Path | None = None
    niceness: int = 0
    exit_reason: str | None = None
    """Why the process last exited, or None if it never has."""

    def start(self) -> subprocess.Popen[bytes]:
        with self.log_file.open("ab") if self.log_file else nullcontext() as log:
            # A separate process group, so that Ctrl-C reaches only the parent, which stops the broker last.
            return subprocess.Popen(
                self.command,
                env=self.environment,
                cwd=self.directory,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                process_group=0,
                preexec_fn=self._configure_child,
            )

    def _configure_child(self) -> None:
        os.nice(self.niceness)
        if sys.platform == "linux":
            # If the parent gets SIGKILL, no orphan keeps a port bound.
            _LIBC.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


@asynccontextmanager
async def supervise_processes(children: Sequence[SupervisedProcess]) -> AsyncIterator[None]:
    """Run and restart `children` until the context exits, then stop them concurrently."""
    tasks = [asyncio.create_task(_supervise_process(child)) for child in children]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def _supervise_process(child: SupervisedProcess) -> None:
    backoff_seconds = 0.0
    while True:
        log_offset = child.log_file.stat().st_size if child.log_file and child.log_file.exists() else 0
        process, started_at = child.start(), time.monotonic()
        logger.info("started %s, process %d", child.name, process.pid)
        try:
            await _wait_for_exit(process)
        finally:
            await _stop_process(process)
        child.exit_reason = describe_exit_code(process.returncode)
        if child.log_file:
            child.exit_reason += f". {describe_log_errors(child.log_file, log_offset)}"
        # Exponential backoff, so that a crash loop does not starve the other processes.
        exited_early = time.monotonic() - started_at < 2 * _MAX_BACKOFF_SECONDS
        backoff_seconds = min(2 * backoff_seconds + 0.25, _MAX_BACKOFF_SECONDS) if exited_early else 0.0
        logger.warning("%s %s", child.name, child.exit_reason)
        await asyncio.sleep(backoff_seconds)


async def _wait_for_exit(process: subprocess.Popen[bytes]) -> None:
    while process.poll() is None:
        await asyncio.sleep(0.1)


async def _stop_process(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    with suppress(TimeoutError):
        await asyncio.wait_for(_wait_for_exit(process), _STOP_TIMEOUT_SECONDS)
    process.kill()
    process.wait()
