"""Count pending dead letters and expired records from the topics, so that the counts survive a restart."""

import asyncio
import logging
from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable

from aiokafka.errors import TopicAuthorizationFailedError

from chartstream.kafka.messages import Message
from chartstream.kafka.topic_reader import open_reader
from chartstream.kafka.topics import Topic
from chartstream.records.topics import EXPIRED, DeadLetter, Replay
from chartstream.runtime.settings import Settings

logger = logging.getLogger(__name__)


class DeadLetterIndex:
    """The offsets of dead letters by service and reason. It stores none of their content."""

    def __init__(self) -> None:
        self._offsets: defaultdict[tuple[str, str], array[int]] = defaultdict(lambda: array("q"))
        self._replay_offsets: dict[str, int] = {}
        # By service: the offset of each `expired` dead letter, and its record count.
        self._expired_counts: defaultdict[str, dict[int, int]] = defaultdict(dict)
        # By service and partition: the input offset that follows the last reported gap.
        self._gap_ends: dict[tuple[str, int], int] = {}

    def add_dead_letter(self, message: Message) -> None:
        if (dead_letter := message.decode_or_none(DeadLetter)) is None:
            return
        service, position = dead_letter.service, dead_letter.partition_offset
        self._offsets[service, dead_letter.reason].append(message.partition_offset.offset)
        if dead_letter.record_count:
            # A service that restarts before its next commit reports the same gap again.
            gap_end = position.offset + dead_letter.record_count
            self._expired_counts[service][message.partition_offset.offset] = self.count_unreported(
                service, position.partition, range(position.offset, gap_end)
            )
            self._gap_ends[service, position.partition] = gap_end

    def apply_replay(self, message: Message) -> None:
        if replay := message.decode_or_none(Replay):
            self._replay_offsets = replay.until

    def discard_before(self, start_offset: int) -> None:
        """Remove the dead letters that have themselves expired."""
        for offsets in self._offsets.values():
            del offsets[: bisect_left(offsets, start_offset)]
        for counts in self._expired_counts.values():
            for offset in [offset for offset in counts if offset < start_offset]:
                del counts[offset]

    def count_pending(self, service: str) -> int:
        return sum(
            len(offsets) - bisect_left(offsets, self._replay_offsets.get(reason, 0))
            for (name, reason), offsets in self._offsets.items()
            if name == service
        )

    def count_expired(self, service: str) -> int:
        """Return the number of records in the gaps that `service` has reported and no replay dismissed."""
        replay_offset = self._replay_offsets.get(EXPIRED, 0)
        return sum(
            count for offset, count in self._expired_counts[service].items() if offset >= replay_offset
        )

    def count_unreported(self, service: str, partition: int, gap: range) -> int:
        """Return the number of offsets in `gap` that no dead letter has reported."""
        return max(0, gap.stop - max(gap.start, self._gap_ends.get((service, partition), 0)))

    async def follow_topics(self, settings: Settings) -> None:
        """Read `dead-letters` and `replays` from their start until cancelled."""
        await asyncio.gather(
            _follow_topic(settings, Topic.REPLAYS, self.apply_replay),
            _follow_topic(settings, Topic.DEAD_LETTERS, self.add_dead_letter),
        )


async def _follow_topic(settings: Settings, topic: Topic, on_message: Callable[[Message], None]) -> None:
    try:
        async with open_reader(settings, topic) as reader:
            async for message in reader:
                on_message(message)
    except TopicAuthorizationFailedError:
        name = topic.get_full_name(settings)
        logger.error("the dead-letter counts are incomplete: this user needs Read permission on %s", name)
