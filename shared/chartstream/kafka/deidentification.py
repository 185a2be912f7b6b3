"""Configures the de-identifier of the `entities.deidentified` topic."""

from chartstream.core.errors import ChartstreamError
from chartstream.deid.deidentifier import Deidentifier
from chartstream.deid.keys import Key
from chartstream.runtime.settings import Settings, get_variable_name


def create_stream_deidentifier(settings: Settings) -> Deidentifier | None:
    """Return the de-identifier, or None if `settings.deidentify` is false.

    Raises:
        ChartstreamError: If the key is missing or too short.
    """
    if not settings.deidentify:
        return None
    if not settings.deid_key:
        # With a random key, each worker and each restart would give a note another id, which breaks upserts.
        name = get_variable_name("deid_key")
        raise ChartstreamError(f"{get_variable_name('deidentify')} requires a key: set {name}_FILE or {name}")
    return Deidentifier(Key(settings.deid_key), settings.deid_replace)
