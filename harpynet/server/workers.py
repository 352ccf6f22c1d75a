"""The threads that decode, so that the event loop never does, and the places that clients take."""

import logging
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

import anyio.to_thread
from anyio import CapacityLimiter

from harpynet.server.limits import Refusal

Answer = TypeVar("Answer")

LOAD_SECONDS = 4.0  # over which the load is averaged; one long utterance must not pass for a crowd


class Places:
    """`with places.take():` holds one."""

    def __init__(self, limit: int, what: str, option: str) -> None:
        self.taken, self._limit = 0, limit
        self._full = f"the server is at its limit of {limit} {what} ({option}); try again soon"

    def take(self) -> "Places":
        if self.taken >= self._limit:
            raise Refusal(429, self._full)
        self.taken += 1
        return self

    def __enter__(self) -> None:
        return

    def __exit__(self, *exception: object) -> None:
        self.taken -= 1


class Workers:
    """Each kind of work has its own threads, so that a long file holds up no live audio, and the
    end of a stream waits for no other stream's middle.

    Work that is cancelled stops at its next `anyio.from_thread.check_cancelled()`.
    """

    def __init__(self, jobs: int) -> None:
        self.jobs = jobs
        # A short upload should not have to wait for a long one, even with one core.
        self._uploads, self._brief = CapacityLimiter(jobs + 1), CapacityLimiter(jobs + 1)
        self._chunks, self._endings = CapacityLimiter(jobs), CapacityLimiter(jobs)
        self._load, self._load_time = 0.0, time.monotonic()

    @property
    def load(self) -> float:
        """The share of the cores that live audio has lately asked for."""
        return self._load * math.exp((self._load_time - time.monotonic()) / LOAD_SECONDS)

    async def run(self, work: Callable[[], Answer]) -> Answer:
        return await _in_thread(work, self._uploads)

    async def run_brief(self, work: Callable[[], Answer]) -> Answer:
        return await _in_thread(work, self._brief)

    async def run_live(self, work: Callable[[], Answer], is_ending: bool) -> Answer:
        def timed() -> tuple[Answer, float]:
            began = time.monotonic()
            return work(), time.monotonic() - began

        answer, seconds = await _in_thread(timed, self._endings if is_ending else self._chunks)
        self._load = self.load + seconds / (LOAD_SECONDS * self.jobs)
        self._load_time = time.monotonic()
        return answer


async def _in_thread(work: Callable[[], Answer], threads: CapacityLimiter) -> Answer:
    with collected_notices():
        return await anyio.to_thread.run_sync(work, limiter=threads)


# ── What the library says of a client's grammar or words goes to that client, not to the log ──────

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
