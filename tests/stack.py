"""Real Apache Kafka and real service processes, started as users start them."""

import asyncio
import json
import os
import re
import shutil
import signal
import subprocess
import time
import urllib.request
import uuid
from contextlib import contextmanager, suppress

from aiokafka.admin import RecordsToDelete
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from chartstream.bundles.bundle import load_bundle
from chartstream.bundles.manifest import write_manifest
from chartstream.kafka.clients import open_admin, open_producer
from chartstream.kafka.provisioning import fetch_topic_configs
from chartstream.kafka.topic_reader import open_reader
from chartstream.kafka.topics import Topic, build_topic_config
from chartstream.runtime.settings import Settings, get_variable_name
from chartstream_cli.local.kafka import find_free_port
from tests.support import CHARTSTREAM, run_chartstream

TIMEOUT_SECONDS = 240


def wait_until(condition, description, seconds=TIMEOUT_SECONDS):
    """Poll `condition` and return its first truthy value, or raise `TimeoutError` after `seconds`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"timed out after {seconds} seconds waiting for {description}")
        time.sleep(0.25)
    return value


def generate_unique_name():
    return uuid.uuid4().hex[:12]


def create_bundle_copy(directory):
    """Copy the shipped English bundle to `directory`, with a different content hash."""
    shipped = load_bundle("en")
    shutil.copytree(shipped.directory, directory)
    (directory / "tagger" / "remark.txt").write_text(generate_unique_name())
    fields = ("name", "language", "labels", "credits", "scores")
    write_manifest(directory, **{name: getattr(shipped.manifest, name) for name in fields})
    return load_bundle(directory)


class Stack:
    """A `chartstream up` on free ports. Keyword arguments are settings; with `broker` it starts no Kafka."""

    def __init__(self, directory, **settings):
        self.directory = directory
        self.log_file = directory / "up.log"
        self._kafka_port = find_free_port()
        settings = {name: find_free_port() for name in ("port", "http_port", "mllp_port")} | settings
        self.environment = {
            **os.environ,
            "XDG_DATA_HOME": str(directory),
            **{get_variable_name(name): str(value) for name, value in settings.items()},
        }
        self.settings = Settings.from_environment(
            {get_variable_name("broker"): f"127.0.0.1:{self._kafka_port}", **self.environment}
        )
        self.url = f"http://127.0.0.1:{self.settings.port}"

    @contextmanager
    def run_services(self, wait=True):
        command = [
            *CHARTSTREAM,
            "up",
            "--data-dir",
            self.directory / "data",
            "--kafka-port",
            str(self._kafka_port),
        ]
        with self.log_file.open("ab") as log:
            self.process = subprocess.Popen(command, env=self.environment, stdout=log, stderr=log)
        try:
            if wait:
                self.wait_until_ready()
            yield self
        finally:
            self.process.send_signal(signal.SIGINT)
            self.process.wait(90)

    def wait_until_ready(self):
        def is_ready():
            assert self.process.poll() is None, self.log
            with suppress(OSError):
                return self.fetch_path("/readyz")

        try:
            wait_until(is_ready, "/readyz")
        except TimeoutError as error:
            error.add_note(self.log)
            raise

    @property
    def log(self):
        return self.log_file.read_text()

    def get_pid(self, name):
        return int(re.findall(rf"started {name}, process (\d+)", self.log)[-1])

    def fetch_path(self, path):
        with urllib.request.urlopen(self.url + path, timeout=30) as response:
            return response.read().decode()

    def get_metric(self, sample):
        """Return the value of `sample`, spelled as in /metrics, or None."""
        with suppress(OSError):
            match = re.search(rf"^{re.escape(sample)} (\S+)$", self.fetch_path("/metrics"), re.MULTILINE)
            return match and float(match[1])

    def run_command(self, *arguments, **options):
        return run_chartstream(*arguments, env=self.environment, **options)

    def send_notes(self, notes, *options):
        process = self.run_command(
            "send", "-", *options, input="".join(json.dumps(note) + "\n" for note in notes)
        )
        assert process.returncode == 0, process.stderr

    def publish_values(self, values, topic=Topic.RAW, key=None):
        """Publish raw values without Chartstream's headers, as an external producer would."""

        async def publish_all():
            async with open_producer(self.settings) as producer:
                await asyncio.gather(
                    *[await producer.send(topic.get_full_name(self.settings), value, key) for value in values]
                )

        asyncio.run(publish_all())

    def fetch_topic_config(self, topic):
        async def fetch_configs():
            async with open_admin(self.settings) as admin:
                return await fetch_topic_configs(admin, self.settings)

        return asyncio.run(fetch_configs())[topic]

    def set_size_limit(self, topic, max_bytes):
        """Set `max.message.bytes`. The request replaces all overrides, so it repeats the others."""
        replicas = self.settings.replicas or 1
        config = build_topic_config(topic, self.settings, replicas) | {"max.message.bytes": str(max_bytes)}
        resource = ConfigResource(ConfigResourceType.TOPIC, topic.get_full_name(self.settings), config)

        async def alter_config():
            async with open_admin(self.settings) as admin:
                await admin.alter_configs([resource])

        asyncio.run(alter_config())
        wait_until(lambda: self.fetch_topic_config(topic)["max.message.bytes"] == str(max_bytes), "the limit")

    def expire_records(self, topic):
        """Delete every record of `topic`, as retention would."""

        async def delete_records():
            async with open_admin(self.settings) as admin, open_reader(self.settings, topic) as reader:
                end_offsets = await reader.consumer.end_offsets(reader.partitions)
                await admin.delete_records({key: RecordsToDelete(end) for key, end in end_offsets.items()})

        asyncio.run(delete_records())

    def read_records(self, topic, until=lambda records: True, keep=lambda record: True):
        """Read `topic` from the start, filtered by `keep`, until the records satisfy `until`."""

        async def read_topic():
            records = []
            async with open_reader(self.settings, topic) as reader, asyncio.timeout(TIMEOUT_SECONDS):
                async for batch in reader.iter_batches_to_end():
                    records += filter(keep, (json.loads(message.value) for message in batch))
                while not until(records):
                    records += filter(
                        keep, (json.loads(message.value) for message in await reader.read_batch())
                    )
            return records

        return asyncio.run(read_topic())

    def read_newest_snapshot(self):
        async def read_topic():
            async with open_reader(self.settings, Topic.CLUSTERS) as reader:
                return await reader.read_newest(dict)

        return wait_until(lambda: asyncio.run(read_topic()), "a snapshot")

    def read_results(self, source, count):
        """Wait for `count` distinct revisions from `source`, and return its results. Use a unique source."""
        return self.read_records(
            Topic.ENTITIES,
            keep=lambda result: result["source"] == source,
            until=lambda results: len({(result["id"], result["revision"]) for result in results}) >= count,
        )
