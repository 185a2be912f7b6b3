"""User-facing errors. Their messages never hold note text, a note id or a patient id."""

import sys
import threading
import traceback


class ChartstreamError(Exception):
    """An error that the user can fix. The message gives the remedy, and is shown without a traceback."""


class ChartstreamWarning(UserWarning):
    """A problem with the input that did not stop the work."""


def format_redacted_traceback(error: BaseException) -> str:
    """Format a traceback without other libraries' messages, which often quote the value that caused them."""
    frames = "".join(traceback.format_tb(error.__traceback__))
    message = str(error) if isinstance(error, ChartstreamError) else "(message withheld: it may quote a note)"
    description = f"Traceback (most recent call last):\n{frames}{type(error).__qualname__}: {message}"
    if isinstance(error, BaseExceptionGroup):
        return "\n".join(format_redacted_traceback(member) for member in error.exceptions)
    if error.__cause__ is not None:
        return f"{format_redacted_traceback(error.__cause__)}\nwhich caused:\n{description}"
    return description


def redact_tracebacks() -> None:
    def print_error(error: BaseException | None) -> None:
        if error is not None:
            print(format_redacted_traceback(error), file=sys.stderr)

    sys.excepthook = lambda _type, error, _traceback: print_error(error)
    threading.excepthook = lambda failure: print_error(failure.exc_value)
