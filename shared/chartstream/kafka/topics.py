"""Topic names, consumer groups and topic configurations."""

from enum import StrEnum

from chartstream.runtime.settings import Settings

_MINUTE_MS = 60_000
_DAY_MS = 24 * 60 * _MINUTE_MS


class Topic(StrEnum):
    RAW = "notes.raw"
    NOTES = "notes"
    FEATURES = "features"
    ASSIGNMENTS = "assignments"
    ENTITIES = "entities"
    DEIDENTIFIED = "entities.deidentified"
    OBSERVATIONS = "observations"
    CLUSTERS = "clusters"
    DRIFT = "drift"
    CONTROL = "control"
    DEAD_LETTERS = "dead-letters"
    REPLAYS = "replays"

    def get_full_name(self, settings: Settings) -> str:
        return settings.topic_prefix + self.value


# These share one partition count, so that a note has the same partition in each.
NOTE_TOPICS = (Topic.RAW, Topic.NOTES, Topic.FEATURES, Topic.ASSIGNMENTS, Topic.ENTITIES)

SERVICE_INPUTS = {
    "intake": Topic.RAW,
    "featurizer": Topic.NOTES,
    "clusterer": Topic.FEATURES,
    "tagger": Topic.ASSIGNMENTS,
    "monitor": Topic.OBSERVATIONS,
}


def get_required_topics(settings: Settings) -> list[Topic]:
    return [topic for topic in Topic if topic is not Topic.DEIDENTIFIED or settings.deidentify]


def get_consumer_group(service: str, settings: Settings) -> str:
    return settings.topic_prefix + service


def build_topic_config(topic: Topic, settings: Settings, replicas: int) -> dict[str, str]:
    config = {
        "max.message.bytes": settings.max_record_bytes,
        "min.insync.replicas": min(2, max(1, replicas - 1)),
        "unclean.leader.election.enable": "false",
        # Compaction keeps the last write, which after a replay may be a stale revision.
        "cleanup.policy": "delete",
        "retention.ms": settings.retention_days * _DAY_MS,
        # Only closed segments expire, so a low-traffic topic would otherwise exceed its retention.
        "segment.ms": _DAY_MS,
    }
    if replicas == 1:
        # Without a replica, a record is durable only on disk. The internal topics need this too: after a
        # power failure, a committed offset must not survive the outputs that it covers.
        config["flush.messages"] = 1
    match topic:
        case Topic.RAW:
            # The timestamp orders revisions, and a feed may set it to the note's own time.
            config["message.timestamp.type"] = "LogAppendTime"
        case Topic.CLUSTERS:
            # Recent snapshots stay uncompacted, as fallbacks if the newest is corrupt.
            config |= {
                "cleanup.policy": "compact",
                "min.compaction.lag.ms": 10 * _MINUTE_MS,
                "segment.ms": 10 * _MINUTE_MS,
            }
        case Topic.CONTROL | Topic.REPLAYS:
            config["retention.ms"] = -1
        case Topic.DEAD_LETTERS | Topic.DRIFT:
            # These need manual review, so they are retained longer.
            config["retention.ms"] = max(30, settings.retention_days) * _DAY_MS
    return {name: str(value) for name, value in config.items()}
