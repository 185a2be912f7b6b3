"""The system under test: a cluster, the services, their traffic, and its checker."""

import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass

from chartstream.runtime.settings import get_variable_name
from chartstream_cli.local.kafka import find_free_port
from tests.faults.checker import Checker
from tests.faults.cluster import IS_FULL_SUITE, Cluster
from tests.faults.traffic import Traffic
from tests.stack import Stack
from tests.support import CHARTSTREAM

BROKER_COUNT, NOTES_PER_SECOND, NOTES_PER_FAULT = (3, 150, 1_000) if IS_FULL_SUITE else (1, 60, 200)


@dataclass
class System:
    cluster: Cluster
    stack: Stack
    traffic: Traffic
    checker: Checker

    @contextmanager
    def run_under_load(self, **options):
        """Publish notes before, during and after the fault in the `with` body, then check the invariants."""
        with self.traffic.publish_continuously(NOTES_PER_SECOND, NOTES_PER_FAULT, **options):
            time.sleep(1.5)
            yield
            time.sleep(1)
        self.checker.check_invariants()

    @contextmanager
    def run_extra_worker(self, service, command=CHARTSTREAM):
        port = find_free_port()
        settings = {
            "port": port,
            "http_port": "",
            "mllp_port": "",
            "bundle_store": self.stack.directory / "data" / "bundles",
        }
        environment = self.stack.environment | {
            get_variable_name(name): str(value) for name, value in settings.items()
        }
        with (self.stack.directory / f"{service}.log").open("ab") as log:
            process = subprocess.Popen([*command, "serve", service], env=environment, stdout=log, stderr=log)
        try:
            yield process
        finally:
            process.terminate()
            process.wait()

    def get_worker_count(self, service):
        ready = self.stack.get_metric(f'chartstream_service_ready{{service="{service}"}}')
        return ready and self.stack.get_metric(f'chartstream_service_workers{{service="{service}"}}')
