"""Configuration of the services and stream commands. Field `name` is read from `CHARTSTREAM_NAME`."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal, Self

import msgspec

from chartstream.core.errors import ChartstreamError
from chartstream.records.notes import MAX_MESSAGE_BYTES

PREFIX = "CHARTSTREAM_"
DASHBOARD_PORT = 8470
SECRETS = ("kafka_password", "token", "deid_key")
# Twice MAX_MESSAGE_BYTES, so that an oversized note reaches intake and becomes a dead letter, and so that
# a dead letter can hold the largest valid message in base64.
MAX_KAFKA_BYTES = 2 * MAX_MESSAGE_BYTES

Port = Annotated[int, msgspec.Meta(ge=1, le=65535)]
PositiveInt = Annotated[int, msgspec.Meta(ge=1)]


def get_default_data_directory() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or "~/.local/share").expanduser() / "chartstream"


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    broker: str = "127.0.0.1:9092"
    """A comma-separated list of HOST:PORT."""
    topic_prefix: Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z0-9._-]*$")] = "chartstream."
    partitions: PositiveInt = 6
    """Partition count of new note topics, which is the maximum worker count per service."""
    replicas: PositiveInt | None = None
    """Replication factor of new topics. The default is the broker count, up to three."""
    retention_days: PositiveInt = 7
    max_record_bytes: Annotated[int, msgspec.Meta(ge=64 * 1024)] = MAX_KAFKA_BYTES
    """`max.message.bytes` of new topics, and the assumed limit of a topic whose own cannot be read."""
    max_bad_records: Annotated[int, msgspec.Meta(ge=0)] = 50
    """A service stops if more than this many of its last 1,000 internal records are unreadable."""

    kafka_tls: bool = False
    kafka_ca_file: Path | None = None
    """CA certificate for verifying the brokers. Enables TLS."""
    kafka_cert_file: Path | None = None
    kafka_key_file: Path | None = None
    kafka_mechanism: Literal["SCRAM-SHA-512", "SCRAM-SHA-256", "PLAIN", "OAUTHBEARER"] = "SCRAM-SHA-512"
    kafka_username: str | None = None
    """Enables SASL."""
    kafka_password: str | None = None
    kafka_oauth_url: str | None = None
    """Token endpoint. Enables OAUTHBEARER, with the username and password as client id and secret."""
    kafka_oauth_scope: str | None = None
    kafka_oauth_token_file: Path | None = None
    """A file in which another process keeps a valid token. Enables OAUTHBEARER."""
    kafka_oauth_extensions: Annotated[str, msgspec.Meta(pattern=r"^\w+=[^,]*(,\w+=[^,]*)*$")] | None = None
    """SASL extensions, as a comma-separated list of NAME=VALUE."""

    encoding: str = "utf-8"
    """Encoding of messages that do not declare one."""
    date_order: Literal["day-first", "month-first"] | None = None
    """Field order of dates such as 01/02/2024. If unset, an ambiguous date causes a dead letter."""
    time_zone: str = "UTC"
    """Time zone of timestamps that have no offset."""

    model: str = "en"
    """The bundle that serves until another is promoted."""
    bundle_store: Path = msgspec.field(default_factory=lambda: get_default_data_directory() / "bundles")
    """Directory of promoted bundles, shared by all services."""
    lexicon: str = ""
    """Files or directories, separated as in PATH."""
    rules: Path | None = None
    schema: Path | None = None
    target_f1: Annotated[float, msgspec.Meta(ge=0, le=1)] | None = None
    """Minimum estimated F1 of a covered note. Defaults to the bundle's target."""
    with_text: bool = False
    """Include each note's text in its result."""
    deidentify: bool = False
    """Also publish each result, de-identified, to `entities.deidentified`. Requires `deid_key`."""
    deid_key: str | None = None
    deid_replace: Literal["mask", "tag", "surrogate"] = "mask"
    snapshot_seconds: Annotated[float, msgspec.Meta(gt=0)] = 3.0

    host: str = "127.0.0.1"
    """Bind address of every listener."""
    port: Port | None = None
    """Port for probes and metrics. The monitor also serves the dashboard on it, by default on 8470."""
    http_port: Port | None = None
    """Intake's port for POST /notes."""
    mllp_port: Port | None = None
    """Intake's port for HL7 v2 over MLLP."""
    token: str | None = None
    """Authenticates HTTP clients. Required if `host` is not loopback."""
    tls_cert_file: Path | None = None
    tls_key_file: Path | None = None
    tls_client_ca_file: Path | None = None
    """CA certificate for verifying MLLP clients. Makes client certificates mandatory."""

    log_level: Literal["debug", "info", "warning", "error"] = "info"

    @property
    def brokers(self) -> list[str]:
        addresses = [address.strip() for address in self.broker.split(",")]
        if not all(re.fullmatch(r"([\w.-]+|\[[\da-fA-F:]+]):\d{1,5}", address) for address in addresses):
            raise ChartstreamError(f"the broker {self.broker!r} must be HOST:PORT or a comma-separated list")
        return addresses

    @property
    def lexicons(self) -> tuple[Path, ...]:
        return tuple(Path(path) for path in self.lexicon.split(os.pathsep) if path)

    def __repr__(self) -> str:
        return f"<Settings for {self.broker}>"

    @classmethod
    def from_environment(cls, environment: Mapping[str, str] = os.environ) -> Self:
        """Read the settings from `environment`. A secret can also be read from the file in `<VARIABLE>_FILE`.

        Raises:
            ChartstreamError: If a value is invalid. The message names the variable.
        """
        values = {name: environment.get(get_variable_name(name)) for name in cls.__struct_fields__}
        for name in SECRETS:
            if path := environment.get(f"{get_variable_name(name)}_FILE"):
                values[name] = Path(path).read_text().strip()
        if values["log_level"]:
            values["log_level"] = values["log_level"].lower()
        try:
            overrides = {name: value for name, value in values.items() if value}
            return msgspec.convert(
                overrides, cls, strict=False, dec_hook=lambda field_type, value: field_type(value)
            )
        except msgspec.ValidationError as error:
            message, _, field = str(error).partition(" - at `$.")
            raise ChartstreamError(f"{get_variable_name(field.rstrip('`'))}: {message}") from None


def get_variable_name(field: str) -> str:
    return PREFIX + field.upper()
