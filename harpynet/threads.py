"""Spreads work over threads. Kernels release the GIL, so threads share one model and all cores."""

import collections
import contextlib
import ctypes
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from harpynet.errors import OptionError

Item = TypeVar("Item")
Answer = TypeVar("Answer")

_own = threading.local()


def count_jobs(jobs: int | None) -> int:
    """None means every core that this process may use."""
    if jobs is None:
        return (
            len(os.sched_getaffinity(0))
            if hasattr(os, "sched_getaffinity")
            else os.cpu_count() or 1
        )
    if not isinstance(jobs, int) or jobs < 1:
        raise OptionError(f"the number of jobs must be 1 or more, not {jobs!r}")
    return jobs


def ordered_map(
    work: Callable[[Item], Answer], items: Iterable[Item], jobs: int, ahead: int = 4
) -> Iterator[Answer]:
    """Like `map`. It takes at most `ahead` items a job before their answers are collected."""
    if jobs == 1:
        yield from map(work, items)
        return
    team = _Team(jobs)
    waiting: collections.deque[Future[Answer]] = collections.deque()
    try:
        for item in items:
            waiting.append(team.begin(work, item))
            if len(waiting) >= ahead * jobs:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        team.pool.shutdown(wait=False, cancel_futures=True)


def count_hands() -> int:
    """This thread, and its share of those of its `ordered_map` that have nothing to do."""
    team: _Team | None = getattr(_own, "team", None)
    return max(1, team.jobs // max(1, len(team.unfinished))) if team else 1


def shared_map(work: Callable[[Item], Answer], items: Sequence[Item]) -> list[Answer]:
    """Like `map`, with the help of those idle threads. It never waits for a busy one."""
    if len(items) == 1 or count_hands() == 1:
        return list(map(work, items))
    offered = [(item, _own.team.pool.submit(work, item)) for item in items]
    # They take the items from the front, and this thread from the back.
    return [work(item) if one.cancel() else one.result() for item, one in offered[::-1]][::-1]


class _Team:
    def __init__(self, jobs: int) -> None:
        self.jobs = jobs
        self.pool = ThreadPoolExecutor(jobs, initializer=setattr, initargs=(_own, "team", self))
        self.unfinished: set[Future] = set()

    def begin(self, work: Callable[[Item], Answer], item: Item) -> Future[Answer]:
        self.unfinished.add(future := self.pool.submit(work, item))
        future.add_done_callback(self.unfinished.discard)
        return future


def return_freed_memory() -> None:
    """glibc keeps what a thread frees for that thread alone, and others would take more."""
    with contextlib.suppress(AttributeError, OSError, TypeError):  # another C library
        ctypes.CDLL(None).malloc_trim(0)
