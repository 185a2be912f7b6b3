"""Runs a pipeline over any number of notes, in order and in bounded memory, on one core or several."""

import gc
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from chartstream.pipeline.factory import Stage
from chartstream.pipeline.observations import build_observation
from chartstream.pipeline.pipeline import Pipeline
from chartstream.records.monitoring import Observation
from chartstream.records.notes import Note
from chartstream.records.results import Result

if TYPE_CHECKING:
    from chartstream.deid.deidentifier import Deidentifier

_PARENT_POLL_SECONDS = 0.5


class BatchResult(NamedTuple):
    """A batch's results, and the monitor's observations of them if those were requested."""

    results: list[Result]
    observations: list[Observation]


def tag_batches(
    pipeline: Pipeline,
    batches: Iterable[list[Note]],
    *,
    workers: int,
    observe: bool,
    deidentifier: Deidentifier | None = None,
) -> Iterator[BatchResult]:
    """Yield each batch's results, in order.

    Args:
        pipeline: Each worker process loads its own copy, from the configuration.
        batches: Read at most two per worker ahead of the results.
        workers: The number of processes. With 1, batches are tagged in this process.
        observe: Whether to build the observations that `Monitor.observe` takes.
        deidentifier: If given, it is applied to every result and observation.
    """
    if workers == 1:
        yield from (_tag_batch(pipeline, batch, observe, deidentifier) for batch in batches)
        return
    # loky neither forks, which is unsafe with threads, nor imports the caller's main module again.
    from loky import ProcessPoolExecutor

    pool = ProcessPoolExecutor(workers, initializer=_initialize_worker, initargs=(os.getpid(),))
    try:
        pending: deque[Future[bytes]] = deque()
        for batch in batches:
            pending.append(
                pool.submit(_tag_in_worker, pipeline, msgspec.json.encode(batch), observe, deidentifier)
            )
            while pending and (pending[0].done() or len(pending) > 2 * workers):
                yield msgspec.json.decode(pending.popleft().result(), type=BatchResult)
        yield from (msgspec.json.decode(future.result(), type=BatchResult) for future in pending)
    finally:
        pool.shutdown()


def _tag_batch(
    pipeline: Pipeline, notes: list[Note], observe: bool, deidentifier: Deidentifier | None
) -> BatchResult:
    documents = pipeline.process_notes(notes)
    results = list(map(pipeline.build_result, documents))
    if deidentifier:
        results = list(map(deidentifier.deidentify_result, results, notes, strict=True))
        if observe:
            # An observation holds its note's source, type and most distinctive words.
            documents = pipeline.process_notes(map(deidentifier.deidentify_note, notes), [Stage.FEATURIZER])
    return BatchResult(
        results, list(map(build_observation, documents, results, strict=True)) if observe else []
    )


def _initialize_worker(parent_pid: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent handles Ctrl-C.
    threading.Thread(target=_exit_with_parent, args=(parent_pid,), daemon=True).start()


def _exit_with_parent(parent_pid: int) -> None:
    """A parent that is killed cannot stop its workers."""
    while os.getppid() == parent_pid:
        time.sleep(_PARENT_POLL_SECONDS)
    os._exit(1)


def _tag_in_worker(
    pipeline: Pipeline, batch: bytes, observe: bool, deidentifier: Deidentifier | None
) -> bytes:
    if not gc.get_freeze_count():
        gc.freeze()  # The loaded pipeline lives until exit, so collections need not traverse it.
    return msgspec.json.encode(
        _tag_batch(pipeline, msgspec.json.decode(batch, type=list[Note]), observe, deidentifier)
    )
