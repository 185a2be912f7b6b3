"""A local Kafka cluster whose brokers a test can kill and restart."""

import os
from contextlib import contextmanager

import pytest

from chartstream_cli.local.kafka import LOOPBACK, KafkaNode, find_free_port

IS_FULL_SUITE = os.environ.get("CHAOS") == "full"

full_only = pytest.mark.skipif(not IS_FULL_SUITE, reason="slow, so only `make chaos` runs it")


def truncate_topic(broker_directory, topic_name):
    """Empty a topic's segments on a stopped broker, as a power failure does to unflushed writes."""
    for segment in broker_directory.glob(f"data/{topic_name}-*/*.log"):
        segment.write_bytes(b"")


class Cluster:
    def __init__(self, directory, size):
        controllers = {node_id: find_free_port() for node_id in range(1, size + 1)}
        voters = ",".join(f"{node_id}@{LOOPBACK}:{port}" for node_id, port in controllers.items())
        shared_properties = {
            "controller.quorum.voters": voters,
            "offsets.topic.replication.factor": size,
            "transaction.state.log.replication.factor": size,
            "transaction.state.log.min.isr": min(size, 2),
        }
        self.nodes = [
            KafkaNode(
                directory / f"broker-{node_id}",
                find_free_port(),
                port,
                shared_properties | {"node.id": node_id},
            )
            for node_id, port in controllers.items()
        ]
        self.address = ",".join(node.address for node in self.nodes)
        self._processes = {}

    def start(self):
        """Start each broker that is not running."""
        for index, node in enumerate(self.nodes):
            if index not in self._processes:
                self._processes[index] = node.prepare_process().start()

    def kill(self, *indexes):
        for index in indexes or list(self._processes):
            process = self._processes.pop(index)
            process.kill()
            process.wait()

    @contextmanager
    def kill_on_exit(self):
        try:
            yield self
        finally:
            self.kill()
