"""Shared listener security: loopback by default, token authentication off loopback, and TLS."""

import hmac
import ipaddress
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from aiohttp import BasicAuth, hdrs, web
from aiohttp.typedefs import Handler, Middleware

from chartstream.core.errors import ChartstreamError
from chartstream.runtime.settings import Settings

PROBE_PATHS = ("/healthz", "/readyz")


def is_loopback(host: str | None) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host or "").is_loopback
    return host == "localhost"


def create_server_tls_context(settings: Settings, *, verify_clients: bool = False) -> ssl.SSLContext | None:
    """Create a listener's TLS context, or return None if `settings.tls_cert_file` is unset.

    With `verify_clients` and `settings.tls_client_ca_file`, client certificates are required.
    """
    if settings.tls_cert_file is None:
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(settings.tls_cert_file, settings.tls_key_file)
        if verify_clients and settings.tls_client_ca_file:
            context.load_verify_locations(settings.tls_client_ca_file)
            context.verify_mode = ssl.CERT_REQUIRED
    except OSError as error:
        raise ChartstreamError(f"cannot load the files in CHARTSTREAM_TLS_*: {error}") from None
    return context


@asynccontextmanager
async def serve_http(application: web.Application, settings: Settings, port: int) -> AsyncIterator[None]:
    """Serve `application` with origin, host and token checks until the context exits.

    Raises:
        ChartstreamError: If the host is not loopback and no token is set, or `port` cannot be bound.
    """
    if not (settings.token or is_loopback(settings.host)):
        raise ChartstreamError(
            f"listening on {settings.host} needs CHARTSTREAM_TOKEN or CHARTSTREAM_TOKEN_FILE"
        )
    application.middlewares.insert(0, _create_access_middleware(settings.token))
    tls_context = create_server_tls_context(settings)
    # No access log: a client can put a note's id in a URL.
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=2)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, settings.host, port, ssl_context=tls_context).start()
        except OSError as error:
            raise ChartstreamError(f"cannot listen on {settings.host}:{port}: {error.strerror}") from None
        yield
    finally:
        await runner.cleanup()


def _create_access_middleware(token: str | None) -> Middleware:
    @web.middleware
    async def check_access(request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.path in PROBE_PATHS:
            return await handler(request)
        # A web page can reach loopback through the user's browser, directly or by DNS rebinding.
        origin = request.headers.get(hdrs.ORIGIN)
        if origin is not None and origin.partition("://")[2] != request.host:
            raise web.HTTPForbidden(text="Requests from another origin are refused.\n")
        if token is None and not _has_loopback_host(request):
            raise web.HTTPForbidden(text="Use a loopback address, or set CHARTSTREAM_TOKEN.\n")
        if token is not None and not hmac.compare_digest(_parse_token(request), token.encode()):
            raise web.HTTPUnauthorized(
                text="Send the token as a bearer token, or as the password of any user.\n",
                headers={hdrs.WWW_AUTHENTICATE: 'Basic realm="Chartstream"'},
            )
        return await handler(request)

    return check_access


def _has_loopback_host(request: web.Request) -> bool:
    with suppress(ValueError):
        return is_loopback(request.url.host)
    return False


def _parse_token(request: web.Request) -> bytes:
    header = request.headers.get(hdrs.AUTHORIZATION, "")
    scheme, _, token = header.partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            token = BasicAuth.decode(header, "utf-8").password
    return token.encode(errors="replace")
