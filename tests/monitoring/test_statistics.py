from datetime import timedelta

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from chartstream.monitoring import deduplication
from chartstream.monitoring.statistics import MAX_SOURCES, OTHER_GROUP
from chartstream.monitoring.timeline import MAX_PERIODS
from chartstream.pipeline.observations import build_observation
from chartstream.records.features import NoteFeatures
from chartstream.records.monitoring import MAX_NAME_BYTES, truncate_name
from chartstream.records.notes import Note, PartitionOffset, RawRecordPosition
from chartstream.records.results import Cluster, Coverage, Entity, Result
from chartstream.text.document import Document
from tests.monitoring.factories import START, ObservationFactory, make_monitor


def compute_overview(observations, **options):
    monitor = make_monitor(**options)
    monitor.observe(observations)
    return monitor.overview()


def test_observation_contains_no_text_or_id():
    note = Note(id="MARK-note", text="MARK fever", patient_id="MARK-patient")
    features = NoteFeatures(
        vector=bytes(8), terms=("pyrexia",), words=2, sketch=bytes(64), stems=b"", counts=b""
    )
    result = Result(
        id=note.id,
        source=note.source,
        revision=0,
        status="active",
        model="en-1",
        cluster=Cluster(1, 0),
        coverage=Coverage(0.5, True),
        entities=(Entity(0, 4, "MARK", "symptom", cue="MARK"),),
    )
    observation = build_observation(
        Document(note, partition_offset=PartitionOffset(0, 1), features=features), result
    )
    assert observation.concepts[0].label == "symptom"
    assert b"MARK" not in msgspec.msgpack.encode(observation)


@given(st.text(), st.text(min_size=1))
@settings(max_examples=50, derandomize=True)
def test_truncated_names_stay_distinct(prefix, suffix):
    first, second = truncate_name(prefix * 30), truncate_name(prefix * 30 + suffix)
    assert first != second
    assert len(second.encode()) <= MAX_NAME_BYTES


def test_empty_monitor_reports_no_coverage():
    overview = compute_overview([])
    assert (overview.today.notes, overview.today.covered_share, overview.total.coverage) == (0, None, None)
    assert {cluster.coverage for cluster in overview.clusters} == {None}


def test_statistics_by_cluster_source_and_document_type():
    factory = ObservationFactory()
    notes = factory.make_notes(30, kind=1, score=9)
    notes += factory.make_notes(10, kind=0, score=-9, entities=2, source="cerner", doc_type=None)
    overview = compute_overview(notes)

    least_covered, largest = overview.clusters[:2]
    assert (least_covered.id, least_covered.notes, least_covered.share, least_covered.coverage) == (
        0,
        10,
        0.25,
        0,
    )
    assert (
        least_covered.annotated_notes,
        least_covered.annotated_entities,
        least_covered.too_few_entities,
    ) == (10, 10, True)
    assert (largest.name, largest.covered_share, largest.too_few_entities) == (
        "organ1, drug1, sign1",
        1,
        False,
    )
    assert [(row.name, row.notes, row.annotated_notes) for row in overview.sources] == [
        ("epic", 30, 60),
        ("cerner", 10, 0),
    ]
    assert [(row.source, row.cluster, row.notes) for row in overview.source_by_cluster] == [
        ("cerner", 0, 10),
        ("epic", 1, 30),
    ]
    assert overview.sources[1].last_seen == notes[-1].time
    assert overview.today.covered_share == 0.75
    assert {row.value: row.per_note for row in overview.yields if row.by == "doc_type"} == {
        "Progress note": 10,
        "(none)": 2,
    }


def test_estimates_are_weighted_by_entity_count_plus_one():
    factory = ObservationFactory()
    overview = compute_overview(
        [
            factory.make_note(kind=1, entities=2, coverage=Coverage(0.5, True, 0.9, 1.0, 0.8)),
            factory.make_note(kind=1, entities=0, coverage=Coverage(0.5, False, 0.5, 0.6, 0.4)),
            factory.make_note(kind=1, entities=50, coverage=Coverage(0.5, True)),
        ],
        target_f1=0.6,
    )
    groups = (overview.clusters, overview.sources, overview.doc_types, overview.timeline)
    for row in (overview.total, overview.today, *(rows[0] for rows in groups)):
        estimates = (row.estimated_f1, row.estimated_precision, row.estimated_recall)
        assert estimates == pytest.approx((0.8, 0.9, 0.7))
    assert overview.clusters[1].estimated_f1 is None
    assert overview.calibration.target_f1 == 0.6


def test_redelivered_notes_count_once_after_key_eviction(monkeypatch):
    monkeypatch.setattr(deduplication, "MAX_TRACKED_NOTES", 10)
    factory = ObservationFactory()
    # Three notes per raw record, distributed over partitions that are consumed at different rates.
    notes = [
        factory.make_note(
            origin=RawRecordPosition(number % 2, number // 6, number // 2 % 3),
            partition_offset=PartitionOffset(number % 5, number),
        )
        for number in range(600)
    ]
    notes.sort(key=lambda note: note.partition_offset.partition)
    overview = compute_overview(notes[:400] + notes[100:] + notes)
    assert (overview.total.notes, overview.not_counted) == (600, {"redelivered": 900})


def test_edits_resends_and_retractions_do_not_increase_note_count():
    factory = ObservationFactory()
    note = factory.make_note()
    later = [
        factory.resend_note(note),
        factory.resend_note(note, revision=note.revision + 1),
        factory.make_retraction(note, 2),
    ]
    overview = compute_overview([note, *later])
    assert (overview.total.notes, overview.not_counted) == (1, {"stale": 1, "edited": 1, "retracted": 1})


def test_backfill_is_counted_but_excluded_from_today():
    overview = compute_overview(ObservationFactory().make_notes(50, backfill=True))
    assert (overview.total.notes, overview.today.notes, overview.sources[0].last_seen) == (50, 0, None)


def test_coverage_weights_decay_over_time():
    factory = ObservationFactory()
    old = factory.make_notes(100, kind=1, score=9)
    factory.time += timedelta(days=3)
    overview = compute_overview(old + factory.make_notes(20, kind=1, score=-9), now=factory.time)
    assert (overview.today.notes, overview.today.covered_share) == (20, 0)
    assert overview.clusters[0].notes == 120
    assert overview.clusters[0].coverage == pytest.approx(0.07, abs=0.01)


def test_future_timestamp_does_not_evict_timeline():
    factory = ObservationFactory()
    notes = [
        *factory.make_notes(40),
        factory.make_note(time=START + timedelta(days=900)),
        *factory.make_notes(40),
    ]
    overview = compute_overview(notes)
    assert overview.today.notes == sum(period.notes for period in overview.timeline) == 81
    assert overview.sources[0].last_seen < START + timedelta(days=1)


@pytest.mark.slow
def test_timeline_is_bounded_and_preserves_note_count():
    factory = ObservationFactory()
    notes = [
        factory.make_note(time=START + timedelta(seconds=70 * number), model="another")
        for number in range(7000)
    ]
    timeline = compute_overview(notes, now=notes[-1].time).timeline
    assert len(timeline) <= MAX_PERIODS
    assert sum(period.notes for period in timeline) == 7000
    assert [period.start for period in timeline] == sorted(period.start for period in timeline)


def test_high_traffic_source_evicts_row_at_limit():
    factory = ObservationFactory()
    single_note_sources = [replace(factory.make_note(), source=f"junk {number}") for number in range(300)]
    overview = compute_overview(single_note_sources + factory.make_notes(100))
    assert len(overview.sources) == MAX_SOURCES + 1
    assert [row.name for row in overview.sources[:2]] == [OTHER_GROUP, "epic"]
    assert sum(row.notes for row in overview.sources) == 400
    assert {row.source for row in overview.source_by_cluster} == {row.name for row in overview.sources}
