"""A node of Apache Kafka in KRaft mode, on loopback."""

import socket
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from chartstream.core.errors import ChartstreamError
from chartstream.runtime.settings import MAX_KAFKA_BYTES
from chartstream_cli.local.jars import build_java_command
from chartstream_cli.local.processes import SupervisedProcess

LOOPBACK = "127.0.0.1"

_OFFSET_RETENTION_MINUTES = 10 * 365 * 24 * 60
_CLUSTER_ID = "Y2hhcnRzdHJlYW0tbG9jYQ"
# C1 compiler only, and serial GC: the broker shares a small machine with five services.
_JAVA_OPTIONS = ("-Xmx768m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:+ExitOnOutOfMemoryError")
_LOGGING_OPTIONS = (
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.showDateTime=true",
)


@dataclass(frozen=True)
class KafkaNode:
    """A combined broker and controller. `properties` overrides the default configuration."""

    directory: Path
    port: int
    controller_port: int
    properties: Mapping[str, object] = field(default_factory=dict)

    @property
    def address(self) -> str:
        return f"{LOOPBACK}:{self.port}"

    @property
    def log_file(self) -> Path:
        return self.directory / "kafka.log"

    def prepare_process(self, format_options: Sequence[str] = ()) -> SupervisedProcess:
        """Write the configuration, format new storage, and return the process, not yet started."""
        java = [*build_java_command(), *_JAVA_OPTIONS, *_LOGGING_OPTIONS]
        self.directory.mkdir(parents=True, exist_ok=True)
        config = self.directory / "server.properties"
        config.write_text("".join(f"{name}={value}\n" for name, value in self._build_properties().items()))
        if not (self.directory / "data" / "meta.properties").exists():
            command = [
                "kafka.tools.StorageTool",
                "format",
                "-t",
                _CLUSTER_ID,
                "-c",
                config.name,
                *format_options,
            ]
            format_process = subprocess.run(
                [*java, *command], cwd=self.directory, capture_output=True, text=True, check=False
            )
            if format_process.returncode:
                raise ChartstreamError(
                    f"Kafka could not format {self.directory}:\n{format_process.stderr[:2000]}"
                )
        return SupervisedProcess(
            "kafka", [*java, "kafka.Kafka", config.name], directory=self.directory, log_file=self.log_file
        )

    def _build_properties(self) -> dict[str, object]:
        return {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{LOOPBACK}:{self.controller_port}",
            "controller.listener.names": "CONTROLLER",
            "listeners": f"CLIENT://{self.address},CONTROLLER://{LOOPBACK}:{self.controller_port}",
            "advertised.listeners": f"CLIENT://{self.address}",
            "listener.security.protocol.map": "CLIENT:PLAINTEXT,CONTROLLER:PLAINTEXT",
            "inter.broker.listener.name": "CLIENT",
            # A relative path, so that the directory's name needs no escaping.
            "log.dirs": "data",
            "auto.create.topics.enable": "false",
            "message.max.bytes": MAX_KAFKA_BYTES,
            # Broker defaults, so that they also apply to topics that an earlier version created.
            "log.flush.interval.messages": 1,
            "log.message.timestamp.type": "LogAppendTime",
            # The default of 7 days would discard the offsets of a stack that is stopped for a week.
            "offsets.retention.minutes": _OFFSET_RETENTION_MINUTES,
            "log.cleaner.dedupe.buffer.size": 16 * 1024 * 1024,
            "group.initial.rebalance.delay.ms": 0,
            "offsets.topic.num.partitions": 1,
            "offsets.topic.replication.factor": 1,
            "transaction.state.log.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            **self.properties,
        }


def find_free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as server:
        return int(server.getsockname()[1])
