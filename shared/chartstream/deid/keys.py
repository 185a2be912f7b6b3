"""The secret key, and the pseudonyms and offsets that are derived from it with HMAC-SHA-256."""

import hmac
import secrets
from datetime import timedelta

import msgspec

from chartstream.core.errors import ChartstreamError

MIN_KEY_CHARACTERS = 16

# Whole weeks keep weekdays. Shifts of nearly a whole year are excluded, since they would keep the month.
_SHIFT_WEEKS = [weeks for weeks in range(3 * 52) if 5 <= weeks % 52 <= 47]
# About 142 years in microseconds. Shifted revisions stay below 2**53, which JSON readers hold exactly.
_MAX_REVISION_OFFSET = 1 << 52


class Key:
    """A secret from which the same input always gives the same pseudonym.

    Args:
        secret: Leading and trailing white space is ignored. None draws a random key.

    Raises:
        ChartstreamError: If `secret` is shorter than `MIN_KEY_CHARACTERS`.
    """

    def __init__(self, secret: str | bytes | None = None) -> None:
        secret = secrets.token_hex(32) if secret is None else secret
        self._secret = (
            secret.encode("utf-8", "surrogateescape") if isinstance(secret, str) else secret
        ).strip()
        if len(self._secret) < MIN_KEY_CHARACTERS:
            raise ChartstreamError(
                f"the de-identification key has {len(self._secret)} characters; the minimum is "
                f"{MIN_KEY_CHARACTERS}. Generate one with: openssl rand -hex 32"
            )

    def __repr__(self) -> str:
        return "<Key>"

    def derive_integer(self, purpose: str, *values: str) -> int:
        """Return 256 pseudorandom bits. `purpose` keeps equal values in different roles unlinkable."""
        message = msgspec.msgpack.encode(
            [each.encode("utf-8", "surrogatepass") for each in (purpose, *values)]
        )
        return int.from_bytes(hmac.digest(self._secret, message, "sha256"))

    def derive_pseudonym(self, purpose: str, *values: str) -> str:
        """Return 32 hexadecimal digits."""
        return f"{self.derive_integer(purpose, *values) >> 128:032x}"

    def derive_date_shift(self, subject: str) -> timedelta:
        """Return a negative shift of 5 weeks to 3 years."""
        return timedelta(weeks=-_SHIFT_WEEKS[self.derive_integer("date shift", subject) % len(_SHIFT_WEEKS)])

    def shift_revision(self, revision: int, source: str, note_id: str) -> int:
        """Hide the time in a revision, and keep the order of one note's revisions.

        The offset depends on the note and not on the patient, whom a retraction may omit.
        """
        return revision + self.derive_integer("revision", source, note_id) % _MAX_REVISION_OFFSET
