"""Tags clinical notes and measures how well the tagger covers each kind of note.

>>> import chartstream
>>> [result] = chartstream.load("en")(["She denies fever."])
"""

from typing import TYPE_CHECKING

from chartstream.core.errors import ChartstreamError, ChartstreamWarning

if TYPE_CHECKING:
    from chartstream.pipeline.pipeline import load

__all__ = ["ChartstreamError", "ChartstreamWarning", "load"]


def __getattr__(name: str) -> object:
    # Imported on first use, so that `chartstream --help` does not wait for Numba.
    if name == "load":
        from chartstream.pipeline.pipeline import load

        return load
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
