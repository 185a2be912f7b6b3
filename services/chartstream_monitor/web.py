"""The monitor's dashboard, metrics and probes. `runtime.http.serve_http` adds access control."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import msgspec
from aiohttp import hdrs, web

from chartstream.core.errors import ChartstreamError
from chartstream.dashboard import render_live_page
from chartstream.monitoring.overview import Overview
from chartstream.pipeline.inputs import parse_notes
from chartstream.readers.base import ReadOptions
from chartstream.records.notes import Note
from chartstream.records.results import Result
from chartstream.records.topics import ServiceHealth
from chartstream.runtime import metrics
from chartstream_monitor.metrics import MonitorMetrics

# About 30 pages. Tagging a longer note would take too much CPU time from processing observations.
MAX_PASTED_CHARACTERS = 100_000

_HEADERS = {
    "Cache-Control": "no-store",
    # The rest of the policy is in a <meta> element, which does not support frame-ancestors.
    "Content-Security-Policy": "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
}

type TagFunction = Callable[[list[Note]], list[Result]]


def create_monitor_app(
    get_overview: Callable[[], Overview | None],
    get_health: Callable[[], Sequence[ServiceHealth]],
    get_pipeline: Callable[[], TagFunction],
) -> web.Application:
    """Create the monitor's HTTP application. Each argument is called per request for its current value.

    Args:
        get_overview: Returns None until the snapshot is restored.
        get_health: Returns the status of every service.
        get_pipeline: Returns the pipeline that tags notes posted to `/api/tag`.
    """
    handlers = _Handlers(get_overview, get_health, get_pipeline)
    application = web.Application(client_max_size=4 * MAX_PASTED_CHARACTERS + 1)
    application.add_routes(
        [
            web.get("/", handlers.serve_page),
            web.get("/api/overview", handlers.serve_overview),
            web.post("/api/tag", handlers.tag_note),
            web.get("/metrics", handlers.serve_metrics),
            web.get("/healthz", handlers.check_liveness),
            web.get("/readyz", handlers.check_readiness),
        ]
    )
    application.on_response_prepare.append(_add_headers)
    return application


@dataclass(frozen=True)
class _Handlers:
    get_overview: Callable[[], Overview | None]
    get_health: Callable[[], Sequence[ServiceHealth]]
    get_pipeline: Callable[[], TagFunction]
    # Off the event loop, which serves Kafka. One thread, because a pipeline's caches must not be shared.
    executor: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(max_workers=1))

    async def serve_page(self, _request: web.Request) -> web.Response:
        return web.Response(text=render_live_page(), content_type="text/html")

    async def serve_overview(self, _request: web.Request) -> web.Response:
        health = self.get_health()
        return _build_json_response(
            {
                "overview": self.get_overview(),
                "health": health,
                "dead_letters": {row.service: row.dead_letters for row in health if row.dead_letters},
                "kafka_reachable": any(row.lag is not None for row in health),
            }
        )

    async def tag_note(self, request: web.Request) -> web.Response:
        """Tag the note text in the request body. The text is not stored, logged or counted."""
        text = await _read_note_text(request)
        try:
            result = await asyncio.wrap_future(self.executor.submit(_tag_text, self.get_pipeline(), text))
        except ChartstreamError:
            raise web.HTTPBadRequest(text="The note cannot be converted to plain text.\n") from None
        return _build_json_response(result)

    async def serve_metrics(self, _request: web.Request) -> web.Response:
        body = metrics.render_metrics(MonitorMetrics(self.get_overview(), self.get_health()))
        return web.Response(body=body, headers={hdrs.CONTENT_TYPE: metrics.CONTENT_TYPE})

    async def check_liveness(self, _request: web.Request) -> web.Response:
        return web.Response(text="alive\n")

    async def check_readiness(self, _request: web.Request) -> web.Response:
        services = self.get_health()
        unready_services = [row.service for row in services if not row.ready]
        if unready_services or not services:
            raise web.HTTPServiceUnavailable(
                text=f"waiting for: {', '.join(unready_services) or 'the broker'}\n"
            )
        return web.Response(text="ready\n")


def _tag_text(pipeline: TagFunction, text: str) -> Result:
    """Return the result with the text that its offsets refer to, which for RTF or HTML is not `text`."""
    (note,) = parse_notes([text], ReadOptions(), is_strict=True)
    (result,) = pipeline([note])
    return msgspec.structs.replace(result, text=note.text)


async def _read_note_text(request: web.Request) -> str:
    too_long_message = (
        f"A note may have up to {MAX_PASTED_CHARACTERS:,} characters. For more, use chartstream run.\n"
    )
    try:
        text = (await request.read()).decode()
    except web.HTTPRequestEntityTooLarge:
        raise web.HTTPBadRequest(text=too_long_message) from None
    except UnicodeDecodeError:
        raise web.HTTPBadRequest(text="The note is not valid UTF-8.\n") from None
    if len(text) > MAX_PASTED_CHARACTERS:
        raise web.HTTPBadRequest(text=too_long_message)
    if not text.strip():
        raise web.HTTPBadRequest(text="The note has no text.\n")
    return text


def _build_json_response(value: object) -> web.Response:
    return web.Response(body=msgspec.json.encode(value), content_type="application/json")


async def _add_headers(_request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
