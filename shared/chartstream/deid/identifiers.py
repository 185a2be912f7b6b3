"""The types of identifier, and the span that locates one."""

from enum import IntEnum
from typing import Literal, NamedTuple

Style = Literal["mask", "tag", "surrogate"]


class IdentifierType(IntEnum):
    """Zero means "no identifier" in per-token arrays. The shipped models' tags follow this order."""

    NAME = 1
    DATE = 2
    AGE = 3
    CONTACT = 4
    ID = 5
    ADDRESS = 6
    LOCATION = 7
    ORGANIZATION = 8
    DEMOGRAPHIC = 9


LOCATION_TYPES = (IdentifierType.ADDRESS, IdentifierType.LOCATION, IdentifierType.ORGANIZATION)


class Identifier(NamedTuple):
    """A span of text to remove. Offsets count code points, and the end is exclusive."""

    start: int
    end: int
    type: IdentifierType
