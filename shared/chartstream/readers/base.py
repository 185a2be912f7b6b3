"""Options, outcome types and errors that all readers share."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, tzinfo
from functools import cached_property
from typing import Literal
from zoneinfo import ZoneInfo

from chartstream.core.errors import ChartstreamError
from chartstream.records.notes import MAX_MESSAGE_BYTES, Note, ParseFailure

DateOrder = Literal["day-first", "month-first"]


@dataclass(frozen=True)
class ReadOptions:
    """Reader settings that the input does not declare.

    Attributes:
        encoding: Applies to input with no byte-order mark and no declared charset.
        text_column: The column or JSON key of the note text; detected if None.
        id_column: The column or JSON key of the note id; detected if None.
        date_order: Resolves dates such as 01/02/2024; inferred from other records if None.
        time_zone: Applies to naive times. Never the system zone, so revisions are reproducible.
        given_entities: If true, invalid `entities` reject the note. Otherwise they are dropped, because a
            feed may use that key for other data.
    """

    encoding: str = "utf-8"
    text_column: str | None = None
    id_column: str | None = None
    date_order: DateOrder | None = None
    time_zone: str = "UTC"
    given_entities: bool = False

    def __post_init__(self) -> None:
        try:
            "a".encode(self.encoding)
        except LookupError, ValueError:
            raise ChartstreamError(
                f"{self.encoding!r} is not a known encoding. Use a name such as windows-1252"
            ) from None
        try:
            _ = self.zone
        except LookupError, ValueError, OSError:
            raise ChartstreamError(
                f"{self.time_zone!r} is not a time zone. Use an IANA name such as Europe/Madrid"
            ) from None

    @cached_property
    def zone(self) -> tzinfo:
        return UTC if self.time_zone == "UTC" else ZoneInfo(self.time_zone)


DEFAULT_OPTIONS = ReadOptions()


Reason = Literal[
    "malformed",
    "no_text",
    "bad_field",
    "ambiguous_date",
    "bad_encoding",
    "too_large",
    "too_deep",
    "unsupported_format",
    "url_only",
]


@dataclass(frozen=True)
class IgnoredMessage:
    """A valid message that contains no note, such as an admission. It is counted and skipped."""

    detail: str


@dataclass(frozen=True)
class ParseWarning:
    """A problem that does not reject a note, such as an unknown status. It is counted and reported.

    Attributes:
        reason: A fixed snake_case code. It is a metric label, so it is never derived from the input.
        detail: The cause and its remedy. It quotes no input.
    """

    reason: str
    detail: str


type Outcome = Note | ParseFailure | IgnoredMessage | ParseWarning
type LocatedOutcome = tuple[int | None, Outcome]


class ParseError(ChartstreamError):
    """Invalid input. Readers convert it to a `ParseFailure` at the record boundary."""

    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason
        self.failure = ParseFailure(reason, detail)


class UnreadableDocumentError(ParseError):
    """A PDF, Word or Excel file that cannot be read. Other attachments of its note still can be."""


TOO_LARGE = f"the input exceeds the limit of {MAX_MESSAGE_BYTES >> 20} MB. Split it into smaller messages"
TOO_DEEP = "the input is nested too deeply; the limit is about 1,000 levels. Flatten its structure"
ENCRYPTED = "it is encrypted. Remove its password"
SCANNED = "it is a scan with no text layer, or is blank. Apply OCR first"
BAD_ENCODING = (
    "the input is not valid UTF-8 or valid in its declared charset. "
    "Convert it to UTF-8, or specify its encoding, as in --encoding windows-1252"
)


def limit_total_text(outcomes: Iterable[Outcome]) -> Iterator[Outcome]:
    """Yield `outcomes`, raising `ParseError` once their total text length exceeds `MAX_MESSAGE_BYTES`."""
    characters = 0
    for outcome in outcomes:
        characters += len(outcome.text) if isinstance(outcome, Note) else 0
        if characters > MAX_MESSAGE_BYTES:
            raise ParseError("too_large", f"after decompression, {TOO_LARGE}")
        yield outcome


def catch_parse_errors(outcomes: Iterable[Outcome]) -> Iterator[Outcome]:
    """Yield `outcomes`, converting a `ParseError` or `RecursionError` to a final `ParseFailure`."""
    try:
        yield from outcomes
    except ParseError as error:
        yield error.failure
    except RecursionError:
        yield ParseFailure("too_deep", TOO_DEEP)
