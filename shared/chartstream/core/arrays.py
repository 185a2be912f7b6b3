"""Array type aliases, and the decorator that compiles loops with Numba."""

import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

import numba
import numba.core.event
import numpy as np
from numpy.typing import NDArray

BoolArray = NDArray[np.bool_]
UInt8Array = NDArray[np.uint8]
CodePointArray = NDArray[np.uint32]
Float32Array = NDArray[np.float32]
Int32Array = NDArray[np.int32]
Int64Array = NDArray[np.int64]


class _CompilationNotice(numba.core.event.Listener):
    """Tells a user at a terminal why the first run is slow. Loading cached code raises no event."""

    def __init__(self) -> None:
        self._is_pending = bool(sys.stderr and sys.stderr.isatty())

    def on_start(self, event: numba.core.event.Event) -> None:
        if self._is_pending and event.data["dispatcher"].py_func.__module__.startswith("chartstream."):
            self._is_pending = False
            print("chartstream: compiling for this machine; later runs start at once", file=sys.stderr)

    def on_end(self, event: numba.core.event.Event) -> None:
        pass


numba.core.event.register("numba:compile", _CompilationNotice())


def jit_compile[Function: Callable[..., Any]](function: Function, *, fast_math: bool = False) -> Function:
    """Compile `function` with Numba on first use, caching the machine code on disk where that is possible."""
    flags = {"reassoc", "contract"} if fast_math else False
    dispatcher = numba.njit(nogil=True, fastmath=flags)(function)
    # Numba raises RuntimeError if no cache directory is writable. Each process then compiles for itself.
    with suppress(RuntimeError):
        dispatcher.enable_caching()
    return cast("Function", dispatcher)


def jit_compile_fast_math[Function: Callable[..., Any]](function: Function) -> Function:
    """Like `jit_compile`, but let sums be reordered, which vectorizes dot products."""
    return jit_compile(function, fast_math=True)
