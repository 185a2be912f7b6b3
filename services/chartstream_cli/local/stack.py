"""Start the broker, create the topics and start the services; stop them in reverse order."""

import asyncio
import fcntl
import logging
import os
import signal
import socket
import sys
import tempfile
from collections.abc import Mapping
from contextlib import AsyncExitStack, suppress
from pathlib import Path

from aiokafka.errors import KafkaError

from chartstream.core.errors import ChartstreamError
from chartstream.kafka.clients import BrokerUnreachableError
from chartstream.kafka.deidentification import create_stream_deidentifier
from chartstream.kafka.gaps import rewind_truncated_groups
from chartstream.kafka.pipeline_cache import PipelineCache
from chartstream.kafka.provisioning import ensure_topics, wait_for_topics
from chartstream.kafka.topics import SERVICE_INPUTS
from chartstream.pipeline.pipeline import Pipeline
from chartstream.runtime.settings import (
    DASHBOARD_PORT,
    Settings,
    get_default_data_directory,
    get_variable_name,
)
from chartstream_cli.broker import advertise_broker, try_lock
from chartstream_cli.local.kafka import LOOPBACK, KafkaNode, find_free_port
from chartstream_cli.local.processes import SupervisedProcess, supervise_processes

logger = logging.getLogger(__name__)

HTTP_PORT = 8471
MLLP_PORT = 2575


class Stack:
    def __init__(self, environment: Mapping[str, str], data_dir: Path | None, kafka_port: int) -> None:
        self._directory = (data_dir or get_default_data_directory()).resolve()
        external_broker = environment.get(get_variable_name("broker"))
        self._kafka = (
            None if external_broker else KafkaNode(self._directory / "kafka", kafka_port, find_free_port())
        )
        self._environment = {
            get_variable_name("bundle_store"): str(self._directory / "bundles"),
            get_variable_name("port"): str(DASHBOARD_PORT),
            get_variable_name("http_port"): str(HTTP_PORT),
            get_variable_name("mllp_port"): str(MLLP_PORT),
            **environment,
            get_variable_name("broker"): external_broker or f"{LOOPBACK}:{kafka_port}",
        }
        self._settings = Settings.from_environment(self._environment)
        # Refuse a missing key now, rather than restart the tagger indefinitely.
        create_stream_deidentifier(self._settings)

    def run(self) -> None:
        # Topics contain notes, and a site's bundles its vocabulary. Child processes inherit the mask.
        os.umask(0o077)
        self._directory.mkdir(parents=True, exist_ok=True)
        with (
            (self._directory / "up.lock").open("a") as lock,
            tempfile.TemporaryDirectory() as metrics_directory,
        ):
            if not try_lock(lock.fileno(), fcntl.LOCK_EX):
                raise ChartstreamError(f"another `chartstream up` is using {self._directory}")
            self._check_ports()
            for name in ("kafka", "bundles"):
                (self._directory / name).mkdir(exist_ok=True)
                # A copied or restored directory may have lost its mode.
                (self._directory / name).chmod(0o700)
            self._environment["PROMETHEUS_MULTIPROC_DIR"] = metrics_directory
            with advertise_broker(self._settings.broker), suppress(asyncio.CancelledError):
                asyncio.run(self._run_until_signalled())

    async def _run_until_signalled(self) -> None:
        task = asyncio.create_task(self._run_processes())

        def request_shutdown() -> None:
            if not task.cancelling():
                logger.info("stopping")
                task.cancel()

        for signal_number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(signal_number, request_shutdown)
        await task

    async def _run_processes(self) -> None:
        settings = self._settings
        async with AsyncExitStack() as stack:
            broker = await asyncio.to_thread(self._kafka.prepare_process) if self._kafka else None
            await stack.enter_async_context(supervise_processes([broker] if broker else []))
            # Report an invalid setting once, and fill the JIT cache before the services start.
            await asyncio.to_thread(PipelineCache, settings, Pipeline.warm_up)
            await (self._wait_for_local_broker(broker) if broker else wait_for_topics(settings))
            await stack.enter_async_context(
                supervise_processes([self._create_service_process(name) for name in SERVICE_INPUTS])
            )
            scheme = "https" if settings.tls_cert_file else "http"
            logger.info(
                "Kafka is at %s, and the dashboard at %s://%s:%d",
                settings.broker,
                scheme,
                settings.host,
                settings.port,
            )
            await asyncio.Event().wait()

    async def _wait_for_local_broker(self, broker: SupervisedProcess) -> None:
        while broker.exit_reason is None:
            # Commits fail while the coordinator loads, and until the sessions of killed workers expire.
            with suppress(BrokerUnreachableError, KafkaError):
                await ensure_topics(self._settings)
                return await rewind_truncated_groups(self._settings)
            await asyncio.sleep(0.25)
        raise ChartstreamError(f"Kafka did not start: it {broker.exit_reason}")

    def _create_service_process(self, name: str) -> SupervisedProcess:
        # Only the monitor binds the port. It reports every service's metrics and readiness there.
        environment = self._environment | ({} if name == "monitor" else {get_variable_name("port"): ""})
        # The tagger is the bottleneck, so it gets CPU priority over the other services.
        niceness = 0 if name == "tagger" else 8
        command = [sys.executable, "-m", "chartstream_cli", "serve", name]
        return SupervisedProcess(name, command, environment, niceness=niceness)

    def _check_ports(self) -> None:
        host = self._settings.host
        addresses = {
            "--kafka-port": (LOOPBACK, self._kafka and self._kafka.port),
            "--port": (host, self._settings.port),
            "--http-port": (host, self._settings.http_port),
            "--mllp-port": (host, self._settings.mllp_port),
        }
        for option, (host, port) in addresses.items():
            try:
                if port:
                    family = socket.AF_INET6 if ":" in host else socket.AF_INET
                    socket.create_server((host, port), family=family).close()
            except OSError, OverflowError:
                raise ChartstreamError(
                    f"cannot listen on {host}:{port}. Choose another port with {option}."
                ) from None
