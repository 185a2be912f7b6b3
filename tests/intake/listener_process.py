"""Runs both listeners with a fake broker, in a process whose peak memory a test can read."""

import asyncio
import sys

from aiohttp import web

import chartstream_intake.service  # noqa: F401  (so that the imports are those of the real service)
from chartstream.readers.base import ReadOptions
from chartstream.readers.dispatch import read_payload
from chartstream.runtime.http import serve_http
from chartstream.runtime.settings import Settings
from chartstream_intake.http import add_notes_route
from chartstream_intake.mllp import serve_mllp


async def serve_listeners(http_port, mllp_port):
    consumer = asyncio.Lock()

    async def publish(payload, metadata):
        # Like the consumer, parse each stored message again, one at a time.
        async with consumer:
            await asyncio.to_thread(lambda: list(read_payload(payload, metadata)))

    add_notes_route(application := web.Application(), publish, ReadOptions())
    async with serve_http(application, Settings(), http_port), serve_mllp(Settings(), mllp_port, publish):
        print("ready", flush=True)
        await asyncio.to_thread(sys.stdin.read)


if __name__ == "__main__":
    asyncio.run(serve_listeners(*map(int, sys.argv[1:])))
