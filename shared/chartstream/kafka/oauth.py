"""Access tokens for SASL OAUTHBEARER: from a file, or from the OAuth 2.0 client credentials grant."""

import asyncio
import base64
import logging
import threading
import time
import urllib.error
import urllib.request
from functools import cache
from http import HTTPStatus
from urllib.parse import quote_plus, urlencode, urlsplit

import msgspec
from aiokafka.abc import AbstractTokenProvider
from aiokafka.errors import KafkaConnectionError

from chartstream.core.errors import ChartstreamError
from chartstream.runtime.http import is_loopback
from chartstream.runtime.settings import Settings

logger = logging.getLogger(__name__)

_REQUEST_TIMEOUT_SECONDS = 10
_REFRESH_LIFETIME_FRACTION = 0.5
_REJECTION_STATUSES = (400, 401, 403, 404, 405)


class _TokenResponse(msgspec.Struct):
    access_token: str
    expires_in: float = 60


class TokenProvider(AbstractTokenProvider):  # type: ignore[misc]
    """Supplies a token for each new connection. Thread-safe, because Faust connects from its own thread."""

    def __init__(self, settings: Settings) -> None:
        url = urlsplit(settings.kafka_oauth_url or "")
        if bool(settings.kafka_oauth_token_file) == bool(settings.kafka_oauth_url):
            raise ChartstreamError(
                "OAUTHBEARER needs exactly one of CHARTSTREAM_KAFKA_OAUTH_URL and "
                "CHARTSTREAM_KAFKA_OAUTH_TOKEN_FILE"
            )
        if settings.kafka_oauth_url and not settings.kafka_username:
            raise ChartstreamError(
                "CHARTSTREAM_KAFKA_OAUTH_URL needs the client id in CHARTSTREAM_KAFKA_USERNAME, "
                "and the client secret in CHARTSTREAM_KAFKA_PASSWORD"
            )
        allowed_schemes = ("https", "http") if is_loopback(url.hostname) else ("https",)
        if settings.kafka_oauth_url and url.scheme not in allowed_schemes:
            raise ChartstreamError("CHARTSTREAM_KAFKA_OAUTH_URL must be an https:// URL")
        self._settings = settings
        self._lock = threading.Lock()
        self._token, self._refresh_at = "", 0.0

    async def token(self) -> str:
        try:
            return await asyncio.to_thread(self.fetch_token)
        except (ChartstreamError, OSError) as error:
            # The clients retry a connection error, and stop on any other exception.
            logger.debug("cannot get an OAuth token: %s", error)
            raise KafkaConnectionError("cannot get an OAuth token") from None

    def extensions(self) -> dict[str, str]:
        pairs = (self._settings.kafka_oauth_extensions or "").split(",")
        return dict(pair.split("=", 1) for pair in pairs if pair)

    def fetch_token(self) -> str:
        """Return an unexpired token. A token file is read on each call, so it can be rotated.

        Raises:
            ChartstreamError: If the file is unreadable, or the endpoint rejects the request.
            OSError: If the endpoint is unavailable.
        """
        if path := self._settings.kafka_oauth_token_file:
            try:
                return path.read_text().strip()
            except OSError as error:
                raise ChartstreamError(
                    f"cannot read CHARTSTREAM_KAFKA_OAUTH_TOKEN_FILE: {error.strerror}"
                ) from None
        with self._lock:
            # Not the monotonic clock, which stops while the machine is suspended.
            if (now := time.time()) >= self._refresh_at:
                response = _request_token(self._settings)
                self._token = response.access_token
                self._refresh_at = now + _REFRESH_LIFETIME_FRACTION * response.expires_in
            return self._token


@cache
def get_token_provider(settings: Settings) -> TokenProvider | None:
    """Return the provider that all clients of this process share, or None for another SASL mechanism."""
    is_configured = settings.kafka_oauth_url or settings.kafka_oauth_token_file
    return TokenProvider(settings) if is_configured or settings.kafka_mechanism == "OAUTHBEARER" else None


def _request_token(settings: Settings) -> _TokenResponse:
    """Run the client credentials grant of RFC 6749, section 4.4."""
    form = {"grant_type": "client_credentials"}
    if settings.kafka_oauth_scope:
        form["scope"] = settings.kafka_oauth_scope
    credentials = f"{quote_plus(settings.kafka_username or '')}:{quote_plus(settings.kafka_password or '')}"
    request = urllib.request.Request(settings.kafka_oauth_url or "", urlencode(form).encode())
    request.add_unredirected_header(
        "Authorization", f"Basic {base64.b64encode(credentials.encode()).decode()}"
    )
    try:
        with urllib.request.urlopen(request, timeout=_REQUEST_TIMEOUT_SECONDS) as response:
            return msgspec.json.decode(response.read(), type=_TokenResponse, strict=False)
    except urllib.error.HTTPError as error:
        error.close()
        if error.code not in _REJECTION_STATUSES:
            raise
        raise ChartstreamError(
            f"CHARTSTREAM_KAFKA_OAUTH_URL responded {error.code} {HTTPStatus(error.code).phrase}. "
            "Check it, and CHARTSTREAM_KAFKA_USERNAME, _PASSWORD and _OAUTH_SCOPE."
        ) from None
    except msgspec.DecodeError:
        raise ChartstreamError("the response from CHARTSTREAM_KAFKA_OAUTH_URL has no access_token") from None
