"""Explain why a Kafka process exited, from its exit code, its log and the free disk space."""

import re
import shutil
import signal
from pathlib import Path

_MAX_LOG_BYTES = 256 * 1024
_MAX_LINE_CHARACTERS = 400
_MIN_FREE_BYTES = 16 * 1024 * 1024
_ERROR_LINE = re.compile(r" ERROR |^Error|^Exception in thread|^Terminating due to|^# There is insufficient")
_EXCEPTION_LINE = re.compile(r"(?:Caused by: )?([\w.$]{1,200}(?:Exception|Error)(?::.*)?)")


def describe_exit_code(exit_code: int) -> str:
    if exit_code == -signal.SIGKILL:
        return "was killed by SIGKILL, which the kernel also sends when it is out of memory"
    if exit_code < 0:
        return f"was killed by signal {-exit_code} ({signal.strsignal(-exit_code)})"
    return f"exited with code {exit_code}"


def describe_log_errors(log_file: Path, start_offset: int) -> str:
    """Return sentences that give the last error after byte `start_offset` of `log_file`, and its cause."""
    sentences = []
    # On a full disk, the error cannot be logged.
    if shutil.disk_usage(log_file.parent).free < _MIN_FREE_BYTES:
        sentences.append(f"The disk of {log_file.parent} is full")
    with log_file.open("rb") as log:
        log.seek(max(start_offset, log_file.stat().st_size - _MAX_LOG_BYTES))
        lines = log.read().decode(errors="replace").splitlines()
    errors = [line.rpartition(" ERROR ")[2] for line in lines if _ERROR_LINE.search(line)]
    first_error_index = next((index for index, line in enumerate(lines) if _ERROR_LINE.search(line)), None)
    causes = [match[1] for line in lines[first_error_index:] if (match := _EXCEPTION_LINE.fullmatch(line))]
    if errors:
        sentences.append(f"Last error: {errors[-1][:_MAX_LINE_CHARACTERS].rstrip('.')}")
    if errors and causes:
        sentences.append(f"Cause: {causes[-1][:_MAX_LINE_CHARACTERS].rstrip('.')}")
    return ". ".join([*sentences, f"Its log is {log_file}"])
