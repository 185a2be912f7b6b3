"""Logging that keeps note text out of the output, including that of third-party libraries."""

import logging

from chartstream.core.errors import format_redacted_traceback


class _PayloadFreeFormatter(logging.Formatter):
    """Replaces non-scalar arguments of library log records with their type names, and redacts tracebacks."""

    def format(self, record: logging.LogRecord) -> str:
        if not record.name.startswith("chartstream"):
            if isinstance(record.args, tuple):
                record.args = tuple(
                    value if isinstance(value, str | int | float) else type(value).__name__
                    for value in record.args
                )
            else:
                record.args = None
            # asyncio follows its first line with the reprs of tasks and their exceptions.
            record.msg = str(record.msg).partition("\n")[0] if not record.args else record.msg
        if record.exc_info and record.exc_info[1]:
            record.exc_text = format_redacted_traceback(record.exc_info[1])
        return super().format(record)


class _RateLimitFilter(logging.Filter):
    """Emits each library call site once per 30 seconds: in an outage, clients log every retry."""

    def __init__(self) -> None:
        self._last_emitted_at: dict[tuple[str, int], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        call_site = (record.pathname, record.lineno)
        if (
            not record.name.startswith("chartstream")
            and record.created < self._last_emitted_at.get(call_site, 0) + 30
        ):
            return False
        self._last_emitted_at[call_site] = record.created
        return True


def start_logging(process: str, level: str, library_level: str = "error") -> None:
    """Configure logging to stderr.

    Args:
        process: The name that labels each line.
        level: The level of Chartstream's loggers.
        library_level: The level of all other loggers. Faust and aiokafka log payloads at `debug`.
    """
    handler = logging.StreamHandler()
    handler.setFormatter(_PayloadFreeFormatter(f"%(asctime)s {process} %(levelname)s %(message)s"))
    handler.addFilter(_RateLimitFilter())
    logging.basicConfig(handlers=[handler], level=library_level.upper(), force=True)
    # This logger reports as errors the normal retries while a consumer group forms.
    logging.getLogger("aiokafka.consumer.group_coordinator").setLevel(logging.CRITICAL)
    for package in ("chartstream", "chartstream_cli", f"chartstream_{process}"):
        logging.getLogger(package).setLevel(level.upper())
