"""Fetch the notes in the monitor's annotation queue, which stores only their partitions and offsets."""

from datetime import timedelta

from chartstream.kafka.model_registry import fetch_serving_bundle
from chartstream.kafka.topic_reader import open_reader
from chartstream.kafka.topics import Topic
from chartstream.monitoring.monitor import Monitor
from chartstream.monitoring.overview import QueuedNote
from chartstream.records.monitoring import Snapshot
from chartstream.records.notes import Note
from chartstream.runtime.settings import Settings


async def fetch_queued_notes(settings: Settings) -> list[tuple[Note, QueuedNote]]:
    """Return the queue of the newest snapshot in priority order, omitting notes that have expired."""
    async with open_reader(settings, Topic.CLUSTERS) as clusters:
        snapshot = await clusters.read_newest(Snapshot)
    retention = timedelta(days=settings.retention_days)
    queue = Monitor(await fetch_serving_bundle(settings), snapshot, retention=retention).overview().queue
    async with open_reader(settings, Topic.NOTES) as notes:
        return [
            (message.decode(Note), queued)
            for queued in queue
            if queued.place and (message := await notes.read_at(queued.place))
        ]
