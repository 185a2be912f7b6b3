"""The live page agrees with the results. The pipeline and the monitor are real, and run in this process."""

import random
from collections import defaultdict
from itertools import batched
from statistics import fmean

import pytest
from playwright.sync_api import expect

import chartstream
from chartstream.clustering.centroids import Centroids
from chartstream.clustering.component import CentroidSnapshot
from chartstream.monitoring.monitor import Monitor
from chartstream.pipeline.factory import Stage
from chartstream.records.notes import Note
from chartstream.workers import tag_batches
from chartstream_monitor.web import create_monitor_app
from tests.dashboard import factories
from tests.monitoring.factories import ObservationFactory, make_monitor
from tests.support import read_jsonl, require_public_data


@pytest.fixture
def open_page(page):
    def open_page(overview):
        application = create_monitor_app(lambda: overview, lambda: factories.HEALTHY, chartstream.load)
        with factories.serve_in_thread(application) as url:
            page.goto(url)
            expect(page.locator("#traffic")).to_be_visible()

    return open_page


@pytest.fixture(scope="module")
def stream():
    """Return the results and the overview of 400 English notes from two sources, then 200 Spanish ones."""
    english = random.Random(0).sample(read_jsonl(require_public_data("data/notes/mtsamples.jsonl.gz")), 400)
    spanish = read_jsonl(require_public_data("data/ner/spaccc/train.jsonl.gz"))[:200]
    notes = [
        Note(id=str(index), text=record["text"][:1000], source=source)
        for index, (record, source) in enumerate(
            zip(english + spanish, ["ward", "clinic"] * 200 + ["madrid"] * 200, strict=True)
        )
    ]
    pipeline, results = chartstream.load(), []
    monitor, assigner = Monitor(pipeline.bundle), pipeline.get_components(Stage.CLUSTERER)["clusters"]
    for batch in tag_batches(pipeline, map(list, batched(notes, 100, strict=True)), workers=1, observe=True):
        results += batch.results
        monitor.observe(batch.observations)
        # As on Kafka, the clusterer receives each snapshot after a delay.
        snapshot = monitor.snapshot()
        assigner.snapshot = CentroidSnapshot(snapshot.number, Centroids.from_record(snapshot.centroids))
    return results, monitor.overview()


@pytest.mark.public_data
@pytest.mark.slow
def test_each_cluster_row_equals_the_results_in_that_cluster(page, open_page, stream):
    results, overview = stream
    assert any(cluster.born and cluster.notes for cluster in overview.clusters)
    open_page(overview)
    page.locator("#clusters").get_by_role("button", name="Show all").click()
    rows = page.locator("#clusters tbody tr").evaluate_all(
        "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    )
    members = defaultdict(list)
    for result in results:
        members[f"#{result.cluster.id}"].append(result)
    for name, f1, _precision, _recall, covered, _traffic, note_count, _annotated in rows:
        group = members.pop(name.split()[0], [])
        assert int(note_count) == len(group)
        if group:
            weights = [len(result.entities) + 1 for result in group]
            expected_f1 = fmean([result.coverage.estimated_f1 for result in group], weights)
            assert float(f1) == pytest.approx(expected_f1, abs=0.0051)
            expected_percent = 100 * fmean(result.coverage.covered for result in group)
            assert int(covered.strip("<>%")) == pytest.approx(expected_percent, abs=1)
    assert not members


@pytest.mark.public_data
@pytest.mark.slow
def test_one_send_of_spanish_notes_raises_one_event(page, open_page, stream):
    open_page(stream[1])
    expect(page.locator("#events li")).to_have_count(1)
    expect(page.locator("#events li")).to_contain_text("Estimated F1 fell")
    assert stream[1].events[0].sources == ("madrid",)


def test_new_feed_is_the_only_source_named_and_its_share_has_a_range(page, open_page):
    factory, monitor = ObservationFactory(), make_monitor()
    notes = factory.make_mixed_notes(800, 0.5, source="ward")
    for _ in range(300):
        is_radiology = factory.rng.random() < 0.3
        notes.append(
            factory.make_note(kind=2, source="radiology")
            if is_radiology
            else factory.make_note(source=factory.rng.choice(["epic", "ward"]).item())
        )
    (event,) = monitor.observe(notes)
    open_page(monitor.overview())
    event_notes = notes[event.since_note - 1 : event.note]
    share = fmean(memoryview(note.vector).cast("f")[2] > 0.5 for note in event_notes)
    assert event.after == pytest.approx(share, abs=0.02)
    expect(page.locator("#events")).to_contain_text(f"% of notes {event.since_note:,} to {event.note:,},")
    expect(page.locator("#events")).to_contain_text("Sources: radiology.")
    expect(page.locator("#sources tbody th:has(.tag)")).to_have_text(["radiologydrift"])
