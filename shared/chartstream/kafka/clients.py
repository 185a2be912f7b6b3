"""Factories for Kafka clients with shared security settings, size limits and connection diagnostics."""

import asyncio
import ssl
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, closing, suppress
from typing import Any, Literal

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.conn import AIOKafkaConnection, collect_hosts, create_conn
from aiokafka.errors import (
    IllegalSaslStateError,
    KafkaConnectionError,
    KafkaError,
    SaslAuthenticationFailed,
    UnsupportedSaslMechanismError,
)
from aiokafka.protocol.metadata import MetadataRequest

from chartstream.core.errors import ChartstreamError
from chartstream.kafka.oauth import get_token_provider
from chartstream.runtime.settings import MAX_KAFKA_BYTES, Settings

SESSION_TIMEOUT_SECONDS = 10
HEARTBEAT_INTERVAL_SECONDS = 1
COMMIT_INTERVAL_SECONDS = 0.4
_CLOSE_TIMEOUT_SECONDS = 5
_MAX_BATCH_BYTES = 512 * 1024


# What a consumer does when its position is out of range. With `none`, it raises an exception.
type OffsetReset = Literal["earliest", "none"]


class BrokerUnreachableError(ChartstreamError):
    """No broker is reachable, or fewer than required. The operation can be retried."""


def create_client_tls_context(settings: Settings) -> ssl.SSLContext | None:
    """Create the TLS context for broker connections, or return None if TLS is disabled."""
    if not (settings.kafka_tls or settings.kafka_ca_file or settings.kafka_cert_file):
        return None
    try:
        context = ssl.create_default_context(cafile=settings.kafka_ca_file)
        if settings.kafka_cert_file:
            context.load_cert_chain(settings.kafka_cert_file, settings.kafka_key_file)
    except OSError as error:
        raise ChartstreamError(f"cannot load the files in CHARTSTREAM_KAFKA_*_FILE: {error}") from None
    return context


def open_admin(settings: Settings) -> AbstractAsyncContextManager[AIOKafkaAdminClient]:
    admin = AIOKafkaAdminClient(**_build_connection_options(settings), request_timeout_ms=10_000)
    return _manage_client(admin, admin.close, settings)


def open_producer(
    settings: Settings,
    transactional_id: str | None = None,
    *,
    max_batch_bytes: int = _MAX_BATCH_BYTES,
    compression: Literal["gzip"] | None = None,
) -> AbstractAsyncContextManager[AIOKafkaProducer]:
    """Open an idempotent producer: retries neither duplicate nor reorder records, and `acks` is `all`."""
    producer = AIOKafkaProducer(
        **_build_connection_options(settings),
        enable_idempotence=True,
        transactional_id=transactional_id,
        compression_type=compression,
        max_batch_size=min(max_batch_bytes, _MAX_BATCH_BYTES),
        # Checked before compression, so the broker enforces any lower limit.
        max_request_size=max(settings.max_record_bytes, MAX_KAFKA_BYTES),
    )
    return _manage_client(producer, producer.stop, settings)


def open_consumer(
    settings: Settings, group: str | None = None, *, offset_reset: OffsetReset = "earliest"
) -> AbstractAsyncContextManager[AIOKafkaConsumer]:
    """Open a consumer with manual commits and `read_committed` isolation."""
    consumer = AIOKafkaConsumer(
        **_build_connection_options(settings),
        group_id=group,
        enable_auto_commit=False,
        auto_offset_reset=offset_reset,
        isolation_level="read_committed",
        session_timeout_ms=SESSION_TIMEOUT_SECONDS * 1000,
        heartbeat_interval_ms=HEARTBEAT_INTERVAL_SECONDS * 1000,
    )
    return _manage_client(consumer, consumer.stop, settings)


def _build_connection_options(settings: Settings) -> dict[str, Any]:
    tls_context = create_client_tls_context(settings)
    if bool(settings.kafka_username) != bool(settings.kafka_password):
        raise ChartstreamError(
            "set both CHARTSTREAM_KAFKA_USERNAME and CHARTSTREAM_KAFKA_PASSWORD, or neither"
        )
    token_provider = get_token_provider(settings)
    return {
        "bootstrap_servers": settings.brokers,
        "client_id": "chartstream",
        "security_protocol": ("SASL_" if settings.kafka_username or token_provider else "")
        + ("SSL" if tls_context else "PLAINTEXT"),
        "ssl_context": tls_context,
        "sasl_mechanism": "OAUTHBEARER" if token_provider else settings.kafka_mechanism,
        "sasl_oauth_token_provider": token_provider,
        "sasl_plain_username": settings.kafka_username,
        "sasl_plain_password": settings.kafka_password,
    }


@asynccontextmanager
async def _manage_client(client: Any, close: Callable[[], Any], settings: Settings) -> AsyncIterator[Any]:
    try:
        # A client starts successfully even if the broker rejects its OAuth token.
        if get_token_provider(settings) and (error := await _find_connection_error(settings)):
            raise error
        try:
            await client.start()
        except KafkaConnectionError:
            raise await _find_connection_error(settings) or BrokerUnreachableError(
                f"Kafka at {settings.broker} is unreachable. Start it with `chartstream up`, or check the "
                "address, and that the TLS and SASL settings match the broker's."
            ) from None
        yield client
    finally:
        # close() blocks indefinitely if the broker is unreachable.
        with suppress(TimeoutError, KafkaError):
            await asyncio.wait_for(close(), _CLOSE_TIMEOUT_SECONDS)


async def _find_connection_error(settings: Settings) -> ChartstreamError | None:
    """Test the credentials on a direct connection, since the clients raise only `KafkaConnectionError`."""
    options = _build_connection_options(settings)
    prefix = f"Kafka at {settings.broker}"
    if token_provider := get_token_provider(settings):
        try:
            await asyncio.to_thread(token_provider.fetch_token)
        except OSError as error:
            return BrokerUnreachableError(f"CHARTSTREAM_KAFKA_OAUTH_URL is unavailable: {error}")
    for host, port, _ in collect_hosts(options.pop("bootstrap_servers")):
        try:
            with closing(await create_conn(host, port, request_timeout_ms=5000, **options)) as connection:
                if token_provider and not await _is_authenticated(connection):
                    return ChartstreamError(
                        f"{prefix} rejected the OAuth token. Check its issuer, audience, scope and expiry."
                    )
                break
        except SaslAuthenticationFailed:
            return ChartstreamError(
                f"{prefix} rejected the username or password. Check CHARTSTREAM_KAFKA_USERNAME and _PASSWORD."
            )
        except UnsupportedSaslMechanismError, IllegalSaslStateError:
            return ChartstreamError(
                f"{prefix} does not support SASL mechanism {options['sasl_mechanism']}. "
                "Check CHARTSTREAM_KAFKA_MECHANISM."
            )
        except ssl.SSLCertVerificationError as error:
            return ChartstreamError(
                f"{prefix} is not trusted: {error.verify_message}. Check CHARTSTREAM_KAFKA_CA_FILE."
            )
        except OSError, KafkaError:
            continue
    return None


async def _is_authenticated(connection: AIOKafkaConnection) -> bool:
    """Request metadata. After rejecting an OAuth token, a broker responds with an empty list of brokers."""
    return bool((await connection.send(MetadataRequest([]))).brokers)
