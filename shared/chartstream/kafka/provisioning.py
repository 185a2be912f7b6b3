"""Create and validate the topics, so that replication and retention never depend on broker defaults."""

import asyncio
import logging

from aiokafka import TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.errors import KafkaError, NoError, TopicAlreadyExistsError, for_code

from chartstream.core.errors import ChartstreamError
from chartstream.kafka.clients import BrokerUnreachableError, open_admin
from chartstream.kafka.topics import NOTE_TOPICS, Topic, build_topic_config, get_required_topics
from chartstream.runtime.settings import Settings

logger = logging.getLogger(__name__)

_PARTITIONED_TOPICS = (*NOTE_TOPICS, Topic.DEIDENTIFIED)


async def ensure_topics(settings: Settings) -> None:
    """Create missing topics, and wait until the broker lists all of them.

    Raises:
        BrokerUnreachableError: If no broker is reachable, or fewer than the replication factor.
        ChartstreamError: If creation fails, or an existing topic has an incompatible configuration.
    """
    async with open_admin(settings) as admin:
        required, existing = get_required_topics(settings), await _fetch_partition_counts(admin, settings)
        if missing := [topic for topic in required if topic not in existing]:
            # If the site has already created `notes.raw`, the other note topics take its partition count.
            partitions = next((existing[topic] for topic in NOTE_TOPICS if topic in existing), None)
            await _create_topics(admin, missing, partitions or settings.partitions, settings)
        while set(required) - (counts := await _fetch_partition_counts(admin, settings)).keys():
            await asyncio.sleep(0.1)
        _validate_partition_counts(counts, settings)
        _validate_topic_configs(await fetch_topic_configs(admin, settings), settings)


async def ensure_raw_topic(settings: Settings) -> None:
    """Call `ensure_topics` only if `notes.raw` is missing, since a sender may have access to no other."""
    async with open_admin(settings) as admin:
        if Topic.RAW not in await _fetch_partition_counts(admin, settings):
            await ensure_topics(settings)


async def wait_for_topics(settings: Settings) -> None:
    """Retry `ensure_topics` until the broker is available."""
    attempt_count = 0
    while True:
        try:
            return await ensure_topics(settings)
        except (BrokerUnreachableError, KafkaError) as error:
            if attempt_count % 30 == 0:
                logger.warning("waiting: %s", error)
            attempt_count += 1
            await asyncio.sleep(1)


async def fetch_partitions(
    admin: AIOKafkaAdminClient, topic: Topic, settings: Settings
) -> list[TopicPartition]:
    name, counts = topic.get_full_name(settings), await _fetch_partition_counts(admin, settings)
    if topic not in counts:
        raise ChartstreamError(
            f"Kafka at {settings.broker} lists no topic {name}. "
            "Start the services, or check this user's Describe permission."
        )
    return [TopicPartition(name, index) for index in range(counts[topic])]


async def fetch_topic_configs(admin: AIOKafkaAdminClient, settings: Settings) -> dict[Topic, dict[str, str]]:
    """Return each topic's configuration, which is empty without the DescribeConfigs permission."""
    responses = await admin.describe_configs(
        [ConfigResource(ConfigResourceType.TOPIC, topic.get_full_name(settings)) for topic in Topic]
    )
    configs = {
        name: {key: value for key, value, *_ in entries}
        for response in responses
        for *_, name, entries in response.resources
    }
    return {topic: configs.get(topic.get_full_name(settings), {}) for topic in Topic}


async def _fetch_partition_counts(admin: AIOKafkaAdminClient, settings: Settings) -> dict[Topic, int]:
    # List all topics, because requesting one by name can auto-create it with the broker's defaults.
    counts = {
        description["topic"]: len(description["partitions"]) for description in await admin.describe_topics()
    }
    return {topic: count for topic in Topic if (count := counts.get(topic.get_full_name(settings)))}


async def _create_topics(
    admin: AIOKafkaAdminClient, topics: list[Topic], partitions: int, settings: Settings
) -> None:
    broker_count = len((await admin.describe_cluster())["brokers"])
    # Count the bootstrap addresses too, or a cluster that is still starting would get too few replicas.
    replicas = settings.replicas or min(3, max(broker_count, len(settings.brokers)))
    if broker_count < replicas:
        raise BrokerUnreachableError(
            f"replication factor {replicas} requires {replicas} brokers; {broker_count} are running"
        )
    response = await admin.create_topics(
        [
            NewTopic(
                topic.get_full_name(settings),
                partitions if topic in _PARTITIONED_TOPICS else 1,
                replicas,
                topic_configs=build_topic_config(topic, settings, replicas),
            )
            for topic in topics
        ]
    )
    for name, code, message in response.topic_errors:
        if for_code(code) not in (NoError, TopicAlreadyExistsError):
            raise ChartstreamError(
                f"cannot create topic {name}: {message or for_code(code).__name__}. If the cluster restricts "
                "topic settings, lower CHARTSTREAM_MAX_RECORD_BYTES or create the topics yourself."
            )


def _validate_partition_counts(counts: dict[Topic, int], settings: Settings) -> None:
    if len({counts[topic] for topic in NOTE_TOPICS}) > 1:
        summary = ", ".join(f"{topic.get_full_name(settings)} has {counts[topic]}" for topic in NOTE_TOPICS)
        raise ChartstreamError(f"the note topics must have the same number of partitions: {summary}")
    for topic in counts:
        if topic not in _PARTITIONED_TOPICS and counts[topic] != 1:
            raise ChartstreamError(
                f"{topic.get_full_name(settings)} must have one partition, not {counts[topic]}"
            )


def _validate_topic_configs(configs: dict[Topic, dict[str, str]], settings: Settings) -> None:
    for topic in _PARTITIONED_TOPICS:
        if "compact" in configs[topic].get("cleanup.policy", ""):
            raise ChartstreamError(
                f"{topic.get_full_name(settings)} must not be compacted: "
                "the last write may be a stale revision"
            )
    if configs[Topic.RAW].get("message.timestamp.type") == "CreateTime":
        logger.warning(
            "set message.timestamp.type=LogAppendTime on %s: with CreateTime, the timestamps that a feed "
            "puts on its records order the revisions of its notes",
            Topic.RAW.get_full_name(settings),
        )
