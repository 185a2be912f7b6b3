"""Decoding of the logical types in Kafka Connect's JSON: decimals, dates and timestamps."""

import base64
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import msgspec

from chartstream.records.notes import ParseFailure

_CONNECT = "org.apache.kafka.connect.data."
_DEBEZIUM = "io.debezium.time."
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NANOSECONDS_BY_TYPE = {
    f"{_CONNECT}Timestamp": 10**6,
    f"{_DEBEZIUM}Timestamp": 10**6,
    f"{_DEBEZIUM}MicroTimestamp": 10**3,
    f"{_DEBEZIUM}NanoTimestamp": 1,
}
_MAX_DECIMAL_DIGITS = 200


class _FieldSchema(msgspec.Struct):
    field: str = ""
    name: str | None = None
    parameters: dict[str, object] | None = None


class _StructSchema(msgspec.Struct):
    fields: tuple[_FieldSchema, ...] = ()


def decode_logical_types(schema: object, payload: object) -> object:
    """Return `payload` with each logical value as a string, or a `ParseFailure` if one is invalid."""
    if not (isinstance(schema, dict) and isinstance(payload, dict)):
        return payload
    try:
        return payload | {
            item.field: _decode_value(item, payload[item.field])
            for item in msgspec.convert(schema, _StructSchema).fields
            if item.name and item.field in payload
        }
    except ValueError, ArithmeticError, msgspec.ValidationError:
        return ParseFailure(
            "bad_field", "a value does not match its logical type in the Kafka Connect schema"
        )


def _decode_value(schema: _FieldSchema, value: object) -> object:
    if schema.name == f"{_CONNECT}Decimal" and isinstance(value, str):
        return _decode_decimal(value, int(str((schema.parameters or {}).get("scale", 0))))
    if schema.name == "io.debezium.data.VariableScaleDecimal" and isinstance(value, dict):
        return _decode_decimal(str(value.get("value")), int(str(value.get("scale"))))
    if not isinstance(value, int):
        return value
    if schema.name in (f"{_CONNECT}Date", f"{_DEBEZIUM}Date"):
        return (_EPOCH + timedelta(days=value)).date().isoformat()
    if schema.name in _NANOSECONDS_BY_TYPE:
        time = _EPOCH + timedelta(microseconds=value * _NANOSECONDS_BY_TYPE[schema.name] // 1000)
        # Debezium encodes a column with no time zone as if it were UTC.
        return (time.replace(tzinfo=None) if schema.name.startswith(_DEBEZIUM) else time).isoformat()
    return value


def _decode_decimal(encoded: str, scale: int) -> str:
    """Decode a base64, big-endian, two's-complement unscaled value. An integer has no decimal point."""
    if max(len(encoded), abs(scale)) > _MAX_DECIMAL_DIGITS:
        raise ValueError
    unscaled = int.from_bytes(base64.b64decode(encoded, validate=True), signed=True)
    number = Decimal(f"{unscaled}E{-scale}")
    return str(int(number)) if number == int(number) else f"{number:f}"
