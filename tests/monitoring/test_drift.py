from copy import deepcopy
from datetime import timedelta

import pytest

from chartstream.monitoring import cluster_lifecycle
from chartstream.records.results import Cluster, Coverage
from tests.monitoring.factories import KNOWN_KIND_COUNT, NEW_KIND, ObservationFactory, get_terms, make_monitor


@pytest.fixture(scope="module")
def baseline():
    factory, monitor = ObservationFactory(), make_monitor()
    assert monitor.observe(factory.make_notes(1000)) == []
    return factory, monitor.snapshot()


@pytest.fixture
def factory(baseline):
    return deepcopy(baseline[0])


@pytest.fixture
def monitor(baseline):
    return make_monitor(snapshot=baseline[1])


def get_clusters_by_id(monitor):
    return {cluster.id: cluster for cluster in monitor.overview().clusters}


@pytest.mark.slow
def test_stationary_traffic_raises_no_event(monitor, factory):
    assert monitor.observe(factory.make_mixed_notes(5000, 0.3, source="cerner")) == []
    assert len(get_clusters_by_id(monitor)) == KNOWN_KIND_COUNT


def test_new_note_kind_creates_cluster_and_event(monitor, factory):
    notes = factory.make_mixed_notes(500, 0.1, kind=NEW_KIND, source="cerner")
    (event,) = [event for event in monitor.observe(notes) if event.kind == "new_cluster"]

    assert (event.cluster, event.source, event.sources) == (KNOWN_KIND_COUNT, "cerner", ("cerner",))
    assert set(event.terms) == set(get_terms(NEW_KIND))
    assert 1000 < event.since_note < 1100
    assert event.since == notes[event.since_note - 1001].time
    assert event.after == pytest.approx(0.1, abs=0.05)
    created = get_clusters_by_id(monitor)[event.cluster]
    assert (created.born, created.drifting, created.annotated_notes) == (event.time, True, 0)
    assert created.terms == event.terms


@pytest.mark.slow
def test_stationary_unclustered_kind_creates_cluster_without_event(factory):
    monitor = make_monitor()
    assert monitor.observe(factory.make_mixed_notes(2000, 0.05, kind=NEW_KIND)) == []
    assert set(get_clusters_by_id(monitor)[KNOWN_KIND_COUNT].terms) == set(get_terms(NEW_KIND))


@pytest.mark.parametrize(
    ("make_coverage", "metric", "name"),
    [
        (lambda value: Coverage(0.5, True, value, value, value), "estimated_f1", "Estimated F1 per note"),
        (lambda value: Coverage(value, True), None, "Mean coverage"),
    ],
    ids=["estimate", "no estimate"],
)
def test_decrease_raises_event_while_all_notes_are_covered(factory, make_coverage, metric, name):
    notes = [
        note for value in (0.9, 0.7, 0.9) for note in factory.make_notes(640, coverage=make_coverage(value))
    ]
    (event,) = make_monitor().observe(notes)
    assert (event.kind, event.since_note, event.before, event.after) == ("coverage_fall", 641, 0.9, 0.7)
    assert event.metric == metric
    assert event.summary.startswith(
        f"{name} fell from 0.90 to 0.70 in notes 641 to {event.note}. Sources: epic."
    )


def test_first_estimates_after_upgrade_raise_no_event(factory):
    notes = factory.make_notes(500, coverage=Coverage(0.95, True))
    notes += factory.make_notes(500, coverage=Coverage(0.95, False, 0.6, 0.6, 0.6))
    assert make_monitor().observe(notes) == []


@pytest.mark.parametrize("offset", [0, 13, 23])
def test_burst_of_uncovered_notes_raises_one_event(monitor, factory, offset):
    notes = factory.make_notes(offset) + factory.make_notes(200, kind=NEW_KIND, score=0.1, source="madrid")
    (event,) = monitor.observe(notes + factory.make_notes(300))
    assert (event.kind, event.sources) == ("coverage_fall", ("madrid",))
    assert get_clusters_by_id(monitor)[KNOWN_KIND_COUNT].born


def test_second_source_that_degrades_raises_its_own_event(monitor, factory):
    notes = factory.make_notes(64, score=0.1, source="a") + factory.make_notes(300)
    events = monitor.observe(notes + factory.make_notes(64, score=0.1, source="b"))
    assert [event.sources for event in events if event.kind == "coverage_fall"] == [("a",), ("b",)]


def test_out_of_vocabulary_notes_raise_coverage_fall(monitor, factory):
    notes = factory.make_mixed_notes(500, 0.12, score=-9, vector=bytes(4 * 32), terms=(), source="madrid")
    coverage_events = [event for event in monitor.observe(notes) if event.kind == "coverage_fall"]
    assert coverage_events[0].sources[0] == "madrid"
    assert len(get_clusters_by_id(monitor)) == KNOWN_KIND_COUNT


@pytest.mark.slow
def test_mix_shift_is_raised_once(monitor, factory):
    (event,) = monitor.observe(factory.make_mixed_notes(1500, 0.3, kind=2))
    assert (event.kind, event.cluster, event.source) == ("mix_shift", 2, None)
    assert set(event.terms) == set(get_terms(2))
    assert event.before == pytest.approx(1 / KNOWN_KIND_COUNT, abs=0.03)


@pytest.mark.parametrize(
    ("change", "kind"),
    [({"score": 0.4}, "coverage_fall"), ({"kind": 3}, "mix_shift")],
    ids=["coverage", "mix"],
)
@pytest.mark.slow
def test_change_in_small_source_is_attributed_to_it(factory, change, kind):
    monitor = make_monitor()
    assert monitor.observe(factory.make_mixed_notes(3000, 0.03, source="clinic")) == []
    events = monitor.observe(factory.make_mixed_notes(2200, 0.03, source="clinic", **change))
    assert [(event.kind, event.source) for event in events] == [(kind, "clinic")]
    assert {row.name: row.drifting for row in monitor.overview().sources} == {"epic": False, "clinic": True}


def test_backfill_raises_no_event_and_keeps_centroids(monitor, factory):
    before = monitor.snapshot().centroids
    assert monitor.observe(factory.make_notes(1000, kind=NEW_KIND, score=0.1, backfill=True)) == []
    assert monitor.snapshot().centroids == before


def test_near_duplicates_of_one_patient_are_weighted_once(monitor, factory):
    note = factory.make_note(kind=NEW_KIND, score=-9, patient_group=7)
    assert monitor.observe([factory.resend_note(note, key=key) for key in range(500)]) == []
    overview = monitor.overview()
    assert (overview.total.notes, overview.copies) == (1500, 499)
    assert max(cluster.share for cluster in overview.clusters) < 0.2
    assert sum(queued.coverage == 0 for queued in overview.queue) == 1


def test_template_shared_by_many_patients_creates_cluster(monitor, factory):
    note = factory.make_note(kind=NEW_KIND)
    events = monitor.observe([factory.resend_note(note, key=key, patient_group=key) for key in range(100)])
    assert "new_cluster" in {event.kind for event in events}


@pytest.mark.slow
def test_term_of_single_patient_is_never_reported(monitor, factory):
    notes = [
        factory.make_note(kind=NEW_KIND, terms=("wilson", "liver"), patient_group=1)
        if number % 5 == 0
        else factory.make_note(kind=NEW_KIND, terms=("liver",), patient_group=number)
        for number in range(600)
    ]
    assert monitor.observe(notes)[0].terms == ("liver",)
    assert "wilson" not in repr(monitor.overview())


def test_cluster_is_renamed_when_top_terms_change(factory):
    monitor = make_monitor()
    monitor.observe(
        factory.make_notes(300, kind=1, terms=("colon", "polyp")) + factory.make_notes(300, kind=2)
    )
    clusters = get_clusters_by_id(monitor)
    assert (clusters[1].name, clusters[2].terms) == ("colon, polyp", get_terms(2))


@pytest.mark.slow
def test_inactive_created_cluster_is_retired_and_id_is_not_reused(baseline, factory, monkeypatch):
    monitor = make_monitor(snapshot=baseline[1], now=factory.time + 4 * cluster_lifecycle.EVALUATION_PERIOD)
    monkeypatch.setattr(cluster_lifecycle, "MIN_EVALUATION_NOTES", 320)
    monitor.observe(factory.make_mixed_notes(400, 0.2, kind=NEW_KIND))
    for _ in range(3):
        assert KNOWN_KIND_COUNT in get_clusters_by_id(monitor)
        monitor.observe(factory.make_notes(cluster_lifecycle.MIN_EVALUATION_NOTES))
        factory.time += cluster_lifecycle.EVALUATION_PERIOD + timedelta(days=1)
    assert sorted(get_clusters_by_id(monitor)) == list(range(KNOWN_KIND_COUNT))

    monitor.observe(factory.make_mixed_notes(400, 0.2, kind=NEW_KIND))
    assert max(get_clusters_by_id(monitor)) == KNOWN_KIND_COUNT + 1


def test_new_kind_is_detected_at_cluster_limit(monitor, factory, monkeypatch):
    monkeypatch.setattr(cluster_lifecycle, "MAX_CREATED_CLUSTERS", 2)
    for kind, notes in ((6, 200), (7, 64), (8, 64)):
        assert "new_cluster" in {
            event.kind for event in monitor.observe(factory.make_notes(notes, kind=kind))
        }
    assert sorted(get_clusters_by_id(monitor))[KNOWN_KIND_COUNT:] == [6, 8]


def test_counts_use_published_cluster(monitor, factory):
    monitor.observe(factory.make_mixed_notes(400, 0.2, kind=NEW_KIND))
    before = get_clusters_by_id(monitor)
    monitor.observe(
        [
            factory.make_note(kind=1, cluster=Cluster(2, 0)),
            factory.make_note(kind=NEW_KIND, cluster=Cluster(3, 0)),
        ]
    )
    assert {
        cluster_id
        for cluster_id, row in get_clusters_by_id(monitor).items()
        if row.notes > before[cluster_id].notes
    } == {2, 3}


def test_templated_kind_without_patient_ids_is_detected(monitor, factory):
    templates = factory.make_notes(10, kind=NEW_KIND)
    notes = [
        factory.resend_note(templates[number // 10 % 10], key=number)
        if number % 10 == 0
        else factory.make_note()
        for number in range(500)
    ]
    assert "new_cluster" in {event.kind for event in monitor.observe(notes)}


@pytest.mark.slow
def test_repeated_note_without_patient_id_raises_no_event(monitor, factory):
    note = factory.make_note(kind=NEW_KIND, score=-9)
    notes = [
        factory.resend_note(note, key=number) if number % 2 else factory.make_note() for number in range(2000)
    ]
    assert monitor.observe(notes) == []
    assert len(get_clusters_by_id(monitor)) == KNOWN_KIND_COUNT
