from collections import Counter
from datetime import timedelta

import pytest

from chartstream.monitoring import deduplication
from chartstream.monitoring.annotation_queue import MAX_QUEUE_SIZE
from chartstream.records.results import Coverage
from tests.monitoring.factories import KNOWN_KIND_COUNT, ObservationFactory, make_monitor, round_trip_snapshot


@pytest.fixture
def factory():
    return ObservationFactory()


def compute_queue(observations, **options):
    monitor = make_monitor(**options)
    monitor.observe(observations)
    return monitor.overview().queue


@pytest.mark.slow
def test_queue_is_bounded_diverse_and_prioritizes_uncovered_traffic(factory):
    notes = factory.make_mixed_notes(2000, 0.3, kind=4, score=0.3)
    queue = compute_queue(notes)

    assert len(queue) == MAX_QUEUE_SIZE
    by_cluster = Counter(note.cluster for note in queue)
    assert (len(by_cluster), by_cluster.most_common(1)[0][0]) == (KNOWN_KIND_COUNT, 4)
    assert "pick 1 from cluster 4 (organ4, drug4, sign4)" in queue[0].reason
    assert all(notes[queued.position - 1].partition_offset == queued.place for queued in queue)


def test_small_uncovered_cluster_outranks_outlier_of_covered_cluster(factory):
    notes = factory.make_notes(300, kind=1, score=9) + factory.make_notes(
        20, kind=2, coverage=Coverage(0.3, False)
    )
    outlier = factory.make_note(kind=1, coverage=Coverage(0.3, False))
    assert [queued.cluster for queued in compute_queue([*notes, outlier])[:3]] == [2, 2, 1]


def test_queue_ranks_by_expected_errors_and_not_by_similarity(factory):
    notes = [
        factory.make_note(kind=1, entities=entity_count, coverage=Coverage(score, False, f1, f1, f1))
        for score, f1, entity_count in ((0.1, 0.9, 20), (0.9, 0.6, 20), (0.9, 0.6, 40))
    ]
    queue = compute_queue(notes)
    assert [(queued.position, queued.estimated_f1) for queued in queue] == [(3, 0.6), (2, 0.6), (1, 0.9)]


def test_same_id_of_another_patient_does_not_replace_entry(factory):
    first = factory.make_note(patient_group=1)
    second = factory.make_note(key=first.key, patient_group=2)
    edit = factory.make_note(key=first.key, patient_group=1)
    assert {queued.position for queued in compute_queue([first, second, edit])} == {2, 3}


def test_note_with_entities_outranks_note_without(factory):
    empty, with_entities = (
        factory.make_note(kind=1, score=-9, entities=0),
        factory.make_note(kind=1, score=0.5, entities=15),
    )
    assert [note.entities for note in compute_queue([empty, with_entities])] == [15, 0]


def test_near_duplicates_are_queued_once_across_sources(factory):
    note = factory.make_note()
    duplicate = factory.resend_note(note, key=1, source="cerner", sketch=note.sketch[:48] + bytes(16))
    assert len(compute_queue([note, duplicate])) == 1


def test_queue_replaces_entry_on_newer_revision_only(factory):
    note = factory.make_note()
    edit = factory.resend_note(note, revision=note.revision + 1, sketch=bytes(64))
    assert [queued.place for queued in compute_queue([note, edit, factory.resend_note(note)])] == [
        edit.partition_offset
    ]


@pytest.mark.parametrize("revision_delta", [0, 1], ids=["same revision", "later revision"])
@pytest.mark.parametrize("was_seen", [True, False], ids=["after the note", "before the note"])
def test_retracted_note_stays_removed_after_replay(factory, revision_delta, was_seen):
    note, monitor = factory.make_note(), make_monitor()
    monitor.observe([note] * was_seen + [factory.make_retraction(note, revision_delta)])
    assert compute_queue([factory.resend_note(note)], snapshot=round_trip_snapshot(monitor.snapshot())) == ()


def test_stale_retraction_keeps_entry(factory):
    note = factory.make_note()
    assert len(compute_queue([note, factory.make_retraction(note, revision_delta=-1)])) == 1


def test_replacement_with_same_text_is_queued_after_retraction(factory):
    note = factory.make_note(patient_group=3)
    notes = [
        note,
        factory.make_retraction(note),
        factory.resend_note(note, key=1, revision=note.revision + 1),
    ]
    assert [queued.position for queued in compute_queue(notes)] == [3]


def test_retraction_applies_after_eviction(factory, monkeypatch):
    monkeypatch.setattr(deduplication, "MAX_TRACKED_RETRACTIONS", 10)
    notes = factory.make_notes(600)
    retractions = [factory.make_retraction(note) for note in notes]
    replay = [factory.resend_note(note) for note in notes]
    new_note = factory.make_note()
    assert [queued.place for queued in compute_queue([*retractions, *replay, new_note])] == [
        new_note.partition_offset
    ]


def test_entries_expire_after_topic_retention(factory):
    old = factory.make_note(score=-9)
    factory.time += timedelta(hours=30)
    recent = factory.make_note()
    queue = compute_queue([old, recent], now=factory.time, retention=timedelta(days=1))
    assert [queued.place for queued in queue] == [recent.partition_offset]
