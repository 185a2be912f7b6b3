import msgspec
import pytest
from msgspec.structs import replace

from chartstream.monitoring.state import SnapshotError
from chartstream.monitoring.statistics import MAX_DOC_TYPES, MAX_SOURCES
from chartstream.monitoring.window import WINDOW_SIZE
from chartstream.records.monitoring import SnapshotHead, truncate_name
from tests.monitoring.factories import NEW_KIND, ObservationFactory, make_monitor, round_trip_snapshot


@pytest.fixture(scope="module")
def observations():
    factory = ObservationFactory()
    notes = factory.make_notes(1300) + factory.make_mixed_notes(
        700, 0.2, kind=NEW_KIND, score=0.2, source="cerner"
    )
    notes += [factory.make_retraction(note) for note in notes[-20:]] + notes[-50:]
    # Every note stays covered, so only ADWIN can detect this decrease.
    return (
        notes
        + factory.make_notes(600, score=9)
        + [reduce_score(note) for note in factory.make_notes(500, score=9)]
    )


def reduce_score(note):
    return replace(note, coverage=replace(note.coverage, estimated_f1=0.7))


def collect_outputs(monitor, events):
    return events, replace(monitor.overview(), snapshot=0), monitor.snapshot().centroids


@pytest.mark.parametrize("batch_size", [97, 1000], ids="restored every {} notes".format)
@pytest.mark.slow
def test_output_is_independent_of_batch_size_and_restores(observations, batch_size):
    uninterrupted = make_monitor()
    expected = collect_outputs(uninterrupted, uninterrupted.observe(observations))

    monitor, events = make_monitor(), []
    for start in range(0, len(observations), batch_size):
        events += monitor.observe(observations[start : start + batch_size])
        monitor = make_monitor(snapshot=round_trip_snapshot(monitor.snapshot()))

    assert events[-1].before > 0.95
    assert collect_outputs(monitor, events) == expected


def test_snapshot_is_deterministic(observations):
    first, second = make_monitor(), make_monitor()
    first.observe(observations[1000:1600])
    second.observe(observations[1000:1600])
    assert first.snapshot() == second.snapshot()


def test_snapshot_decodes_as_snapshot_head():
    monitor = make_monitor()
    monitor.snapshot()
    head = msgspec.json.decode(msgspec.json.encode(monitor.snapshot()), type=SnapshotHead)
    assert (head.number, head.model, head.centroids.ids) == (2, "en-1", (0, 1, 2, 3, 4, 5))


@pytest.mark.parametrize(
    "corrupt_snapshot",
    [
        lambda snapshot: replace(snapshot, state=snapshot.state[:-9]),
        lambda snapshot: replace(snapshot, state=b"junk"),
        lambda snapshot: replace(snapshot, centroids=replace(snapshot.centroids, vectors=b"1234")),
    ],
    ids=["truncated", "invalid", "centroids"],
)
def test_corrupt_snapshot_is_rejected(corrupt_snapshot):
    with pytest.raises(SnapshotError, match="snapshot 1 is corrupt"):
        make_monitor(snapshot=corrupt_snapshot(make_monitor().snapshot()))


@pytest.mark.slow
def test_snapshot_and_overview_are_bounded_with_40_000_long_names():
    factory, monitor = ObservationFactory(), make_monitor()
    names = [truncate_name(factory.rng.bytes(100).hex()) for _ in range(40_000)]
    keys = factory.rng.integers(2**48, size=(len(names), 2)).tolist()
    note = factory.make_note(model="another")
    monitor.observe(
        factory.resend_note(note, key=key, revision=revision, source=name, doc_type=name)
        for name, (key, revision) in zip(names, keys, strict=True)
    )
    monitor.observe(
        factory.make_note(source=names[number % 60], doc_type=names[-number]) for number in range(WINDOW_SIZE)
    )

    overview = monitor.overview()
    assert sum(row.notes for row in overview.doc_types) == overview.total.notes == 40_000 + WINDOW_SIZE
    assert (len(overview.sources), len(overview.doc_types)) == (MAX_SOURCES + 1, MAX_DOC_TYPES + 1)
    assert len(msgspec.json.encode(monitor.snapshot())) < 1_000_000
    assert len(msgspec.json.encode(overview)) < 300_000
