"""What the library says about a client's grammar or words goes to that client, not to the log."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_collected: ContextVar[list[str] | None] = ContextVar("collected", default=None)


class _Collector(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if (notices := _collected.get()) is not None:
            notices.append(record.getMessage())


_collector = _Collector(logging.WARNING)


def divert_notices() -> None:
    logger = logging.getLogger("harpynet")
    for handler in {*logger.handlers} - {_collector}:
        handler.addFilter(_is_for_the_log)
    logger.addHandler(_collector)


@contextmanager
def collected_notices() -> Iterator[list[str]]:
    """Those of the block, and of the worker threads that it waits for."""
    notices: list[str] = []
    token = _collected.set(notices)
    try:
        yield notices
    finally:
        _collected.reset(token)


def _is_for_the_log(record: logging.LogRecord) -> bool:
    return _collected.get() is None
