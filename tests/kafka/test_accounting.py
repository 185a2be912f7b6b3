"""Counting of unreadable, dead-lettered, expired and redelivered records, without a broker."""

import msgspec
import pytest

from chartstream.core.errors import ChartstreamError
from chartstream.kafka.dead_letter_index import DeadLetterIndex
from chartstream.kafka.flood_guard import WINDOW_SIZE, FloodGuard
from chartstream.kafka.health import GroupOffsets
from chartstream.kafka.messages import Message
from chartstream.monitoring.deduplication import Deduplicator
from chartstream.records.notes import PartitionOffset, RawRecordPosition
from chartstream.records.revisions import IngestMetadata
from chartstream.records.topics import EXPIRED, DeadLetter, Replay
from tests.monitoring.factories import ObservationFactory


@pytest.mark.parametrize("reason", ["bad_record", "bundle_unavailable"])
def test_flood_guard_stops_on_interleaved_failures(reason):
    guard = FloodGuard("features", max_count=50)
    for _ in range(50):
        guard.count_record([reason])
        guard.count_record([])
    with pytest.raises(ChartstreamError, match=f"records of features failed with {reason}"):
        guard.count_record([reason])


def test_flood_guard_tolerates_feed_errors_and_sporadic_failures():
    now = 0.0
    guard, commit_count = FloodGuard("features", max_count=50, clock=lambda: now), 0
    for index in range(10 * WINDOW_SIZE):
        now += 0.01
        guard.count_record(["malformed" if index % 25 else "bad_record"])
        assert index > 0 or not guard.can_commit
        commit_count += guard.can_commit
    assert commit_count > 4 * WINDOW_SIZE


def build_message(offset, record):
    return Message(PartitionOffset(0, offset), None, msgspec.json.encode(record), IngestMetadata(1))


def build_dead_letter(reason, offset=0, record_count=None):
    return DeadLetter(
        reason=reason,
        detail="",
        service="intake",
        topic="notes.raw",
        partition_offset=PartitionOffset(2, offset),
        received=1,
        record_count=record_count,
    )


def test_index_excludes_replayed_and_expired_dead_letters():
    index = DeadLetterIndex()
    for offset, reason in enumerate(["no_text", "malformed", "no_text", "no_text"]):
        index.add_dead_letter(build_message(offset, build_dead_letter(reason)))
    index.add_dead_letter(build_message(4, "not a dead letter"))
    assert (index.count_pending("intake"), index.count_pending("tagger")) == (4, 0)
    index.apply_replay(build_message(0, Replay({"no_text": 3})))
    assert index.count_pending("intake") == 2
    index.discard_before(2)
    assert index.count_pending("intake") == 1


def test_index_counts_overlapping_gaps_once():
    index = DeadLetterIndex()
    for offset, record_count in enumerate([50, 50, 60]):
        index.add_dead_letter(build_message(offset, build_dead_letter(EXPIRED, 10, record_count)))
    assert index.count_expired("intake") == 60
    assert index.count_unreported("intake", 2, range(10, 75)) == 5
    index.apply_replay(build_message(0, Replay({EXPIRED: 3})))
    assert index.count_expired("intake") == 0


@pytest.mark.parametrize(("committed", "expected_lag"), [(0, 40), (30, 20), (50, 0), (90, 40)])
def test_lag_of_out_of_range_offset_is_the_whole_log(committed, expected_lag):
    assert GroupOffsets(start=10, committed=committed, end=50).lag == expected_lag


def test_offsets_reused_after_truncation_are_not_redeliveries():
    factory, deduplicator = ObservationFactory(), Deduplicator()
    before, after = (
        [
            factory.make_note(
                origin=RawRecordPosition(0, offset, 0, timestamp_ms), partition_offset=PartitionOffset(0, 0)
            )
            for offset in offsets
        ]
        for offsets, timestamp_ms in ((range(10), 1000), (range(4, 7), 2000))
    )
    results = [deduplicator.register_observation(each) for each in [*before, *after, *after, *before[:4]]]
    assert results == ["new"] * 13 + ["redelivered"] * 7
