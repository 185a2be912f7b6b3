"""A small overview with known values, and a test server for the monitor's application."""

import asyncio
import threading
from contextlib import AsyncExitStack, contextmanager
from datetime import UTC, datetime, timedelta

from chartstream.coverage.calibration import DEFAULT_CALIBRATION
from chartstream.monitoring.overview import (
    ClusterRow,
    Group,
    Overview,
    Period,
    QueuedNote,
    SourceInCluster,
    Traffic,
)
from chartstream.records.concept_counts import YieldRow
from chartstream.records.monitoring import DriftEvent
from chartstream.records.notes import PartitionOffset
from chartstream.records.topics import ServiceHealth
from chartstream.runtime.http import serve_http
from chartstream.runtime.settings import Settings
from chartstream_cli.local.kafka import find_free_port

NOW = datetime(2026, 3, 2, 12, tzinfo=UTC)
HEALTHY = [ServiceHealth(service, True, 1, 0, 0, 0) for service in ("intake", "tagger", "monitor")]


def make_estimates(covered):
    """Return an F1 of 0.55 for a covered share of 0.1, and of 0.95 for 0.9."""
    if covered is None:
        return {}
    f1 = 0.5 + covered / 2
    return {"estimated_f1": f1, "estimated_precision": f1 + 0.02, "estimated_recall": f1 - 0.02}


def make_period(note_count, covered, **fields):
    return Period(
        notes=note_count,
        coverage=covered,
        covered_share=covered,
        estimate_weight=note_count,
        **make_estimates(covered),
        **fields,
    )


def make_group(name, notes, covered, row_type=Group, **fields):
    return row_type(
        name=name,
        notes=notes,
        share=notes / 100,
        coverage=covered,
        covered_share=covered,
        annotated_notes=round(40 * (covered or 0)),
        annotated_entities=500,
        last_seen=NOW if notes else None,
        drifting=covered == 0.1,
        **make_estimates(covered),
        **fields,
    )


def make_cluster(cluster_id, name, notes, covered):
    coordinates = {"x": cluster_id / 3, "y": cluster_id % 2}
    terms = tuple(name.split(", "))
    return make_group(
        name,
        notes,
        covered,
        ClusterRow,
        id=cluster_id,
        terms=terms,
        too_few_entities=False,
        born=None,
        **coordinates,
    )


def make_overview(source="eye-clinic"):
    traffic = Traffic(notes=100, coverage=0.66, covered_share=0.66, **make_estimates(0.66))
    event = DriftEvent(
        kind="coverage_fall",
        summary=f"Coverage of {source} fell from 0.90 to 0.10.",
        model="en-1",
        time=NOW,
        note=90,
        since=NOW - timedelta(hours=1),
        since_note=70,
        source=source,
        cluster=2,
        before=0.9,
        after=0.1,
        sources=(source,),
        terms=("cataract", "lens"),
    )
    queued = QueuedNote(
        place=PartitionOffset(3, 41),
        position=88,
        source=source,
        doc_type="Operative note",
        time=NOW,
        cluster=2,
        coverage=0.08,
        words=310,
        entities=12,
        reason="Nothing like it has been annotated.",
    )
    return Overview(
        model="en-1",
        snapshot=7,
        time=NOW,
        total=traffic,
        today=traffic,
        annotated_notes=200,
        clusters=(
            make_cluster(2, "cataract, lens", 30, 0.1),
            make_cluster(1, "chest, artery", 70, 0.9),
            make_cluster(0, "fetal, uterus", 0, None),
        ),
        sources=(make_group("ward", 70, 0.9), make_group(source, 30, 0.1)),
        doc_types=(make_group("Progress note", 70, 0.9), make_group("Operative note", 30, 0.1)),
        source_by_cluster=(SourceInCluster("ward", 1, 70), SourceInCluster(source, 2, 30)),
        timeline=(
            make_period(70, 0.9, start=NOW - timedelta(hours=2), first_note=1),
            make_period(30, 0.1, start=NOW - timedelta(hours=1), first_note=71),
        ),
        events=(event,),
        events_raised={"coverage_fall": 1},
        not_counted={"replayed": 4},
        yields=(
            YieldRow("doc_type", "Progress note", 70, 1400, 20.0),
            YieldRow("section", "assessment", 100, 550, 5.5),
        ),
        queue=(queued,),
        calibration=DEFAULT_CALIBRATION,
    )


@contextmanager
def serve_in_thread(application, **settings):
    """Run `application` with `serve_http` on a background thread, and yield its URL."""
    port, loop, exit_stack = find_free_port(), asyncio.new_event_loop(), AsyncExitStack()
    server = serve_http(application, Settings(**settings), port)
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    try:
        asyncio.run_coroutine_threadsafe(exit_stack.enter_async_context(server), loop).result()
        yield f"http://127.0.0.1:{port}"
    finally:
        asyncio.run_coroutine_threadsafe(exit_stack.aclose(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
