"""Runs the PDF, Word and Excel parsers in a reusable subprocess, under limits on time and memory.

A native parser can crash, loop or exhaust memory on one file. That rejects the file, and the next call starts
a new subprocess. The subprocess exits when its standard input closes, so it never outlives its parent.
"""

import atexit
import os
import pkgutil
import signal
import struct
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

import msgspec

from chartstream.core.errors import ChartstreamError
from chartstream.readers.base import ParseError, Reason, UnreadableDocumentError
from chartstream.readers.budget import Resource, charge_budget

MAX_CPU_SECONDS = 20.0
MAX_MEMORY_BYTES = 384 << 20

# The elapsed-time limit only stops a parser that blocks, so a busy machine does not reject valid files.
_ELAPSED_TO_CPU_RATIO = 6
_IMPORT_ERROR_EXIT_CODE = 78
_FRAME_LENGTH = struct.Struct("<Q")
_MEMORY_LIMIT_DETAIL = f"it needs over {MAX_MEMORY_BYTES >> 20} MB of memory"


class _Request(msgspec.Struct):
    parser: str
    arguments: list[bytes | int]
    cpu_seconds: float


class _Response(msgspec.Struct):
    result: msgspec.Raw = msgspec.Raw(b"\xc0")
    failure: tuple[Reason, str] | None = None


class _Sandbox:
    def __init__(self) -> None:
        self.reset_state()

    def reset_state(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def send_request(self, request: _Request) -> _Response:
        with self._lock, self._use_process() as process:
            assert process.stdin
            assert process.stdout
            with suppress(BrokenPipeError):
                _write_frame(process.stdin, msgspec.msgpack.encode(request))
                if frame := _read_frame(process.stdout):
                    response = msgspec.msgpack.decode(frame, type=_Response)
                    if response.failure and response.failure[0] == "too_large":
                        self.stop_process()  # Releases its memory.
                    return response
            return _Response(failure=_describe_exit(process.wait()))

    def stop_process(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(BrokenPipeError), process:
                process.kill()

    @contextmanager
    def _use_process(self) -> Iterator[subprocess.Popen[bytes]]:
        if self._process is None or self._process.poll() is not None:
            self.stop_process()
            # Standard error is discarded, because a parser's messages can quote the document.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            )
        try:
            yield self._process
        except BaseException:
            # An unread response would otherwise become the next document's text.
            self.stop_process()
            raise


_sandbox = _Sandbox()
atexit.register(_sandbox.stop_process)
os.register_at_fork(after_in_child=_sandbox.reset_state)


def run_parser[T](parser: str, *arguments: bytes | int, result_type: type[T], description: str) -> T:
    """Call `parser` with `arguments` in the subprocess, and return its result.

    Args:
        parser: The function, as `module:name`. Only the subprocess imports it.
        arguments: The document, and any limits.
        result_type: The return type of `parser`, which MessagePack must support.
        description: The format's name in error messages, with its article.

    Raises:
        UnreadableDocumentError: If `parser` raises, crashes or exceeds a limit.
    """
    charge_budget(Resource.PARSER_SECONDS, 0)
    start_time = time.monotonic()
    response = _sandbox.send_request(_Request(parser, list(arguments), MAX_CPU_SECONDS))
    charge_budget(Resource.PARSER_SECONDS, min(time.monotonic() - start_time, MAX_CPU_SECONDS))
    if response.failure:
        reason, cause = response.failure
        raise UnreadableDocumentError(reason, f"cannot extract text from {description}: {cause}")
    return msgspec.msgpack.decode(response.result, type=result_type)


def _describe_exit(return_code: int) -> tuple[Reason, str]:
    if return_code == _IMPORT_ERROR_EXIT_CODE:
        # A broken installation must stop the program rather than reject every document.
        raise ChartstreamError("cannot import the PDF, Word or Excel parser. Reinstall Chartstream")
    if -return_code in (signal.SIGPROF, signal.SIGALRM):
        return "too_large", f"it exceeds the time limit of {MAX_CPU_SECONDS:g} seconds. Split it"
    return "unsupported_format", f"the parser crashed, so the file is corrupt or {_MEMORY_LIMIT_DETAIL}"


def _write_frame(pipe: IO[bytes], content: bytes) -> None:
    pipe.write(_FRAME_LENGTH.pack(len(content)))
    pipe.write(content)
    pipe.flush()


def _read_frame(pipe: IO[bytes]) -> bytes | None:
    """Return the next frame, or None if the pipe closes before its end."""
    header = pipe.read(_FRAME_LENGTH.size)
    if len(header) < _FRAME_LENGTH.size:
        return None
    (length,) = _FRAME_LENGTH.unpack(header)
    return content if len(content := pipe.read(length)) == length else None


def _handle_request(request: _Request) -> _Response:
    try:
        parser = pkgutil.resolve_name(request.parser)
    except ModuleNotFoundError:
        sys.exit(_IMPORT_ERROR_EXIT_CODE)
    # These signals have no handler, so they end the process even inside native code.
    signal.setitimer(signal.ITIMER_PROF, request.cpu_seconds)
    signal.setitimer(signal.ITIMER_REAL, request.cpu_seconds * _ELAPSED_TO_CPU_RATIO)
    try:
        return _Response(msgspec.Raw(msgspec.msgpack.encode(parser(*request.arguments))))
    except ParseError as error:
        return _Response(failure=(error.reason, error.failure.detail))
    except MemoryError:
        return _Response(failure=("too_large", _MEMORY_LIMIT_DETAIL))
    except BaseException:
        # The libraries raise many types on corrupt files, and a Rust panic is not an `Exception`.
        return _Response(failure=("unsupported_format", "the file is corrupt or truncated"))
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.setitimer(signal.ITIMER_REAL, 0)


def _serve_requests() -> None:
    import resource

    # A core dump would contain the document.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    # A signal to the process group must not turn the current document into a dead letter.
    for stop_signal in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop_signal, signal.SIG_IGN)
    with os.fdopen(os.dup(1), "wb") as responses:
        os.dup2(2, 1)
        while frame := _read_frame(sys.stdin.buffer):
            response = _handle_request(msgspec.msgpack.decode(frame, type=_Request))
            _write_frame(responses, msgspec.msgpack.encode(response))


if __name__ == "__main__":
    _serve_requests()
