"""Worker counts and consumer lag, queried from the broker so that they are available for a dead service."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import NamedTuple

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import GroupLoadInProgressError

from chartstream.kafka.clients import open_admin, open_consumer
from chartstream.kafka.dead_letter_index import DeadLetterIndex
from chartstream.kafka.provisioning import fetch_partitions
from chartstream.kafka.topics import SERVICE_INPUTS, Topic, get_consumer_group
from chartstream.records.topics import ServiceHealth
from chartstream.runtime.settings import Settings

UNKNOWN_HEALTH = [ServiceHealth(service, ready=False, workers=0, lag=None) for service in SERVICE_INPUTS]


class GroupOffsets(NamedTuple):
    """A partition's log bounds, and a group's committed offset, which is 0 if it has none."""

    start: int
    committed: int
    end: int

    @property
    def lag(self) -> int:
        """If `committed` is out of range, the group resumes from `start`."""
        return max(0, self.end - (self.committed if self.start <= self.committed <= self.end else self.start))


class HealthCheck:
    def __init__(self, admin: AIOKafkaAdminClient, consumer: AIOKafkaConsumer, settings: Settings) -> None:
        self._admin = admin
        self._consumer = consumer
        self._settings = settings

    async def fetch_health(self, service: str, dead_letters: DeadLetterIndex) -> ServiceHealth:
        group = get_consumer_group(service, self._settings)
        coordinator = await self._admin.find_coordinator(group)
        (response,) = await self._admin.describe_consumer_groups([group], coordinator)
        (description,) = response.to_object()["groups"]
        worker_count = len(description["members"])
        # In a stable group, every partition is assigned.
        ready = description["state"] == "Stable" and worker_count > 0
        offsets = await self.fetch_offsets(service)
        # A stopped service cannot report its gaps. The monitor, which calls this, is running.
        unreported_count = sum(
            dead_letters.count_unreported(service, partition.partition, range(each.committed, each.start))
            for partition, each in offsets.items()
            if service != "monitor"
        )
        return ServiceHealth(
            service,
            ready,
            worker_count,
            lag=sum(each.lag for each in offsets.values()),
            dead_letters=dead_letters.count_pending(service),
            expired_records=dead_letters.count_expired(service) + unreported_count,
        )

    async def fetch_lag(self, service: str) -> int:
        """Return the number of input records that `service` has not committed."""
        return sum(offsets.lag for offsets in (await self.fetch_offsets(service)).values())

    async def fetch_offsets(self, service: str) -> dict[TopicPartition, GroupOffsets]:
        partitions = await fetch_partitions(self._admin, SERVICE_INPUTS[service], self._settings)
        # In this order, a concurrent commit or deletion cannot make the committed offset look out of range.
        start_offsets = await self._consumer.beginning_offsets(partitions)
        committed = await self._admin.list_consumer_group_offsets(
            get_consumer_group(service, self._settings), partitions=partitions
        )
        if not committed:
            # aiokafka discards this error and returns no offsets.
            raise GroupLoadInProgressError
        end_offsets = await self._consumer.end_offsets(partitions)
        return {
            partition: GroupOffsets(
                start_offsets[partition], max(0, committed[partition].offset), end_offsets[partition]
            )
            for partition in partitions
        }

    async def fetch_dead_letter_start_offset(self) -> int:
        partition = TopicPartition(Topic.DEAD_LETTERS.get_full_name(self._settings), 0)
        return int((await self._consumer.beginning_offsets([partition]))[partition])


@asynccontextmanager
async def open_health_check(settings: Settings) -> AsyncIterator[HealthCheck]:
    async with open_admin(settings) as admin, open_consumer(settings) as consumer:
        yield HealthCheck(admin, consumer, settings)
