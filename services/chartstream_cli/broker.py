"""Resolve a command's broker: --broker, else CHARTSTREAM_BROKER, else that of a running `up`."""

import argparse
import asyncio
import fcntl
import os
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from aiokafka.errors import KafkaError
from msgspec.structs import replace

from chartstream.core.errors import ChartstreamError
from chartstream.runtime.logging import start_logging
from chartstream.runtime.settings import Settings, get_default_data_directory, get_variable_name


def add_broker_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--broker",
        metavar="HOST:PORT",
        help="default: CHARTSTREAM_BROKER, else the broker of the `chartstream up` that is running",
    )


def build_stream_settings(arguments: argparse.Namespace) -> Settings:
    settings = Settings.from_environment()
    broker = (
        arguments.broker
        or os.environ.get(get_variable_name("broker"))
        or _read_local_broker_address()
        or settings.broker
    )
    return replace(settings, broker=broker)


def run_with_kafka[T](coroutine: Coroutine[Any, Any, T]) -> T:
    """Run `coroutine`, converting a `KafkaError` to a one-line `ChartstreamError`."""
    start_logging("cli", "warning", library_level="critical")
    try:
        return asyncio.run(coroutine)
    except KafkaError as error:
        raise ChartstreamError(f"Kafka failed: {type(error).__name__}") from None


@contextmanager
def advertise_broker(broker: str) -> Iterator[None]:
    """Write `broker` to the address file, which is valid only while this process holds its lock."""
    _get_address_path().parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with _get_address_path().open("a") as file:
        if try_lock(file.fileno(), fcntl.LOCK_EX):
            file.truncate(0)
            print(broker, file=file, flush=True)
        yield


def try_lock(descriptor: int, operation: int) -> bool:
    with suppress(BlockingIOError):
        fcntl.flock(descriptor, operation | fcntl.LOCK_NB)
        return True
    return False


def _read_local_broker_address() -> str | None:
    with suppress(FileNotFoundError), _get_address_path().open() as file:
        if not try_lock(file.fileno(), fcntl.LOCK_SH):
            return file.read().strip()
    return None


def _get_address_path() -> Path:
    return get_default_data_directory() / "broker"
