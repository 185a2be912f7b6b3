import pytest

from chartstream.records.results import Cluster
from tests.monitoring.factories import (
    NEW_KIND,
    ObservationFactory,
    make_bundle,
    make_monitor,
    round_trip_snapshot,
)

FINE_TUNED = make_bundle("en-2")
REFITTED = make_bundle("en-2", dimensions=24, kinds=(NEW_KIND, 2, 1, 9))


@pytest.fixture
def factory():
    return ObservationFactory()


@pytest.fixture
def monitor(factory):
    monitor = make_monitor()
    monitor.observe(factory.make_notes(600) + factory.make_mixed_notes(400, 0.3, kind=NEW_KIND, score=0.2))
    return monitor


@pytest.mark.slow
def test_fine_tuned_bundle_keeps_clusters_and_resets_scores(monitor, factory):
    before = monitor.snapshot()
    monitor.adopt(FINE_TUNED)
    after, overview = monitor.snapshot(), monitor.overview()

    assert (after.number, after.model, after.centroids) == (2, "en-2", before.centroids)
    assert (overview.total.notes, overview.total.coverage, overview.queue) == (1000, None, ())
    assert not any(cluster.drifting for cluster in overview.clusters)
    factory.model = "en-2"
    assert monitor.observe(factory.make_notes(600, score=0.4)) == []


def test_cluster_ids_are_matched_by_terms_across_feature_spaces(monitor):
    monitor.adopt(REFITTED)
    centroids = monitor.snapshot().centroids
    assert (centroids.ids, centroids.vectors) == ((6, 2, 1, 7), REFITTED.centroids.vectors.tobytes())

    monitor.adopt(make_bundle())
    assert monitor.snapshot().centroids.ids == (8, 1, 2, 9, 10, 11)


@pytest.mark.slow
def test_restore_with_different_bundle_adopts_it(monitor):
    restarted = make_monitor(REFITTED, round_trip_snapshot(monitor.snapshot()))
    monitor.adopt(REFITTED)
    assert restarted.overview() == monitor.overview()


@pytest.mark.parametrize("bundle", [FINE_TUNED, REFITTED], ids=["same space", "another space"])
@pytest.mark.slow
def test_previous_model_notes_count_once_and_keep_centroids(monitor, factory, bundle):
    monitor.adopt(bundle)
    before = monitor.snapshot().centroids
    note_counts = {cluster.id: cluster.notes for cluster in monitor.overview().clusters}
    previous_model_notes = factory.make_notes(100, kind=2, cluster=Cluster(2, 1))

    assert monitor.observe(previous_model_notes * 2) == []
    overview = monitor.overview()
    assert (overview.total.notes, overview.total.coverage, overview.queue) == (1100, None, ())
    assert {cluster.id: cluster.notes for cluster in overview.clusters} == note_counts | {
        2: note_counts[2] + 100
    }
    assert monitor.snapshot().centroids == before


def test_resend_after_promotion_updates_coverage_but_not_note_count(factory):
    monitor, note = make_monitor(), factory.make_note(score=-9)
    monitor.observe([note])
    monitor.adopt(FINE_TUNED)
    covered = factory.make_note(score=9).coverage
    monitor.observe([factory.resend_note(note, model="en-2", coverage=covered) for _ in range(2)])
    overview = monitor.overview()
    assert (overview.total.notes, overview.total.coverage) == (1, 1)
    assert overview.not_counted == {"rescored": 1, "stale": 1}
