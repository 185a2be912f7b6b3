"""Print the results in the `entities` topic."""

import argparse
import sys
import time
from collections.abc import AsyncIterator, Iterator

from chartstream.kafka.messages import BadRecordError, Message
from chartstream.kafka.topic_reader import TopicReader, open_reader
from chartstream.kafka.topics import Topic
from chartstream.records.results import Result
from chartstream_cli.broker import add_broker_option, build_stream_settings, run_with_kafka
from chartstream_cli.deid_options import add_deid_options, create_deidentifier
from chartstream_cli.outputs import add_output_options, open_output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--from-start", action="store_true", help="begin with the oldest retained result")
    parser.add_argument("--idle", type=float, metavar="SECONDS", help="exit after this long without a result")
    parser.add_argument(
        "--latest",
        action="store_true",
        help="read from the start to the end, or until idle, then print only each note's highest revision",
    )
    add_output_options(parser)
    add_deid_options(parser)
    add_broker_option(parser)


def run(arguments: argparse.Namespace) -> int:
    run_with_kafka(_print_results(arguments))
    return 0


async def _print_results(arguments: argparse.Namespace) -> None:
    deidentifier = create_deidentifier(arguments)
    idle = 0 if arguments.latest and arguments.idle is None else arguments.idle
    async with open_reader(build_stream_settings(arguments), Topic.ENTITIES) as reader:
        if not (arguments.from_start or arguments.latest):
            await reader.seek_to_end()
        with open_output(arguments, latest=arguments.latest, is_unbounded=not arguments.latest) as write:
            async for batch in _iter_batches(reader, idle):
                results = _decode_results(batch)
                write(list(map(deidentifier.deidentify_result, results) if deidentifier else results))


async def _iter_batches(reader: TopicReader, idle_seconds: float | None) -> AsyncIterator[list[Message]]:
    """Yield all existing records, then new ones until none arrives for `idle_seconds`."""
    async for batch in reader.iter_batches_to_end():
        yield batch
    idle_since = time.monotonic()
    while idle_seconds is None or time.monotonic() - idle_since < idle_seconds:
        if batch := await reader.read_batch(timeout_seconds=0.1):
            yield batch
            idle_since = time.monotonic()


def _decode_results(batch: list[Message]) -> Iterator[Result]:
    for message in batch:
        try:
            yield message.decode(Result)
        except BadRecordError as error:
            print(f"skipping {message.partition_offset}: {error.failure.detail}", file=sys.stderr)
