"""Standard library functions stand in for parsers that crash, loop or allocate without limit."""

import pytest

from chartstream.readers import sandbox
from chartstream.readers.base import UnreadableDocumentError


def call_in_sandbox(function, *arguments):
    return sandbox.run_parser(function, *arguments, result_type=int, description="a test file")


def test_subprocess_is_reused():
    assert call_in_sandbox("os:getpid") == call_in_sandbox("os:getpid")


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (("os:abort",), "crashed"),
        (("math:factorial", 10**8), "time limit"),
        (("time:sleep", 60), "time limit"),
        (("builtins:bytearray", sandbox.MAX_MEMORY_BYTES), "MB of memory"),
        (("builtins:int", b"SECRET"), "corrupt or truncated$"),
    ],
    ids=["crash", "loop", "block", "memory", "exception"],
)
def test_failure_rejects_only_one_document(call, cause, monkeypatch):
    monkeypatch.setattr(sandbox, "MAX_CPU_SECONDS", 0.1)
    with pytest.raises(UnreadableDocumentError, match=cause):
        call_in_sandbox(*call)
    assert call_in_sandbox("builtins:len", b"abc") == 3
