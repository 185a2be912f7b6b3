"""The interface through which the HTTP and MLLP listeners publish to Kafka."""

import logging
from collections.abc import Awaitable, Callable

from chartstream.kafka.producer import RecordRejectedError
from chartstream.records.revisions import IngestMetadata

type Publish = Callable[[bytes, IngestMetadata], Awaitable[None]]
"""Publishes a payload to `notes.raw`. Returns after Kafka acknowledges it, and raises otherwise."""

NOT_STORED = "Kafka did not acknowledge the message. Send it again"
REJECTED_BY_KAFKA = "the message exceeds the size limit of its Kafka topic. Split it"

logger = logging.getLogger(__name__)


async def try_publish(publish: Publish, payload: bytes, metadata: IngestMetadata) -> bool:
    """Publish `payload` and return whether Kafka acknowledged it.

    Raises:
        RecordRejectedError: If a retry cannot succeed.
    """
    try:
        await publish(payload, metadata)
    except RecordRejectedError:
        logger.warning("Rejected a message: %s", REJECTED_BY_KAFKA)
        raise
    except Exception as error:
        # On any other error, the sender must be told to retry.
        logger.warning("Publishing failed; the sender is asked to retry: %s", type(error).__name__)
        return False
    return True
