"""The record size limit of each topic, which depends on the site's Kafka."""

from dataclasses import dataclass

from aiokafka.errors import MessageSizeTooLargeError, RecordListTooLargeError

from chartstream.kafka.clients import open_admin
from chartstream.kafka.provisioning import fetch_topic_configs
from chartstream.kafka.topics import Topic
from chartstream.runtime.settings import Settings

SIZE_ERRORS = (MessageSizeTooLargeError, RecordListTooLargeError)

# An upper bound for the batch header, the record header and the ingest time header.
_RECORD_OVERHEAD_BYTES = 256


@dataclass(frozen=True)
class SizeLimits:
    max_message_bytes: dict[Topic, int]

    @property
    def max_batch_bytes(self) -> int:
        """The batch size that every topic accepts. Kafka applies `max.message.bytes` to whole batches."""
        return min(self.max_message_bytes.values()) - _RECORD_OVERHEAD_BYTES

    def get_max_value_bytes(self, topic: Topic, key: bytes | None = None) -> int:
        return self.max_message_bytes[topic] - _RECORD_OVERHEAD_BYTES - len(key or b"")


async def fetch_size_limits(settings: Settings) -> SizeLimits:
    """Read each topic's `max.message.bytes`. `settings.max_record_bytes` is the maximum and the default."""
    async with open_admin(settings) as admin:
        configs = await fetch_topic_configs(admin, settings)
    maximum = settings.max_record_bytes
    return SizeLimits(
        {topic: min(maximum, int(configs[topic].get("max.message.bytes", maximum))) for topic in Topic}
    )
