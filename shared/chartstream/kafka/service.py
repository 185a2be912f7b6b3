"""Service lifecycle: wait for the broker, shut down between batches, and exit immediately on an error."""

import asyncio
import logging
import os
import signal
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from dataclasses import dataclass, field
from typing import NoReturn

from aiohttp import web
from aiokafka.errors import KafkaError

from chartstream.core.errors import ChartstreamError, format_redacted_traceback
from chartstream.kafka.provisioning import wait_for_topics
from chartstream.runtime import metrics
from chartstream.runtime.http import serve_http
from chartstream.runtime.logging import start_logging
from chartstream.runtime.settings import Settings

logger = logging.getLogger(__name__)

_SHUTDOWN_TIMEOUT_SECONDS = 15


@dataclass
class Service:
    name: str
    settings: Settings
    ready: bool = False
    stopping: asyncio.Event = field(default_factory=asyncio.Event)

    def serve_probes(self) -> AbstractAsyncContextManager[None]:
        """Serve /healthz, /readyz and /metrics until the context exits, if `settings.port` is set."""
        if self.settings.port is None:
            return nullcontext()

        async def handle_liveness(_: web.Request) -> web.Response:
            return web.Response(text="alive\n")

        async def handle_readiness(_: web.Request) -> web.Response:
            return (
                web.Response(text="ready\n") if self.ready else web.Response(status=503, text="not ready\n")
            )

        async def handle_metrics(_: web.Request) -> web.Response:
            return web.Response(body=metrics.render_metrics(), headers={"Content-Type": metrics.CONTENT_TYPE})

        application = web.Application()
        application.add_routes(
            [
                web.get("/healthz", handle_liveness),
                web.get("/readyz", handle_readiness),
                web.get("/metrics", handle_metrics),
            ]
        )
        return serve_http(application, self.settings, self.settings.port)


def run_service(name: str, serve: Callable[[Service], Awaitable[None]], settings: Settings) -> None:
    """Wait for the topics, then run `serve`. SIGINT and SIGTERM set `Service.stopping`."""
    start_logging(name, settings.log_level)

    async def run_until_stopped() -> None:
        service = Service(name, settings)
        loop = asyncio.get_running_loop()

        def request_shutdown() -> None:
            service.stopping.set()
            error = ChartstreamError(f"shutdown did not finish within {_SHUTDOWN_TIMEOUT_SECONDS} seconds")
            loop.call_later(_SHUTDOWN_TIMEOUT_SECONDS, abort_process, error)

        try:
            await wait_for_topics(settings)
            for signal_number in (signal.SIGINT, signal.SIGTERM):
                loop.add_signal_handler(signal_number, request_shutdown)
            await serve(service)
        except Exception as error:
            abort_process(error)

    asyncio.run(run_until_stopped())


@asynccontextmanager
async def run_in_background(awaitable: Awaitable[None]) -> AsyncIterator[None]:
    """Run `awaitable` as a task until the context exits. An exception in it aborts the process."""

    async def run_or_abort() -> None:
        try:
            await awaitable
        except Exception as error:
            abort_process(error)

    task = asyncio.create_task(run_or_abort())
    try:
        yield
    finally:
        task.cancel()
        await asyncio.wait([task])


def abort_process(error: BaseException) -> NoReturn:
    """Log `error` and exit without cleanup, during which Faust could commit unprocessed records."""
    if isinstance(error, ChartstreamError):
        logger.error("%s", error)
    elif isinstance(error, KafkaError):
        logger.error("stopping without a commit, because Kafka failed: %s", type(error).__name__)
    else:
        logger.error("stopping without a commit\n%s", format_redacted_traceback(error))
    os._exit(1)
