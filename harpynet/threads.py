"""Spreads work over threads. Kernels release the GIL, so threads share one model and all cores."""

import collections
import contextlib
import ctypes
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from harpynet.errors import OptionError

Item = TypeVar("Item")
Answer = TypeVar("Answer")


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
    pool = ThreadPoolExecutor(jobs)
    waiting: collections.deque[Future[Answer]] = collections.deque()
    try:
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) >= ahead * jobs:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def return_freed_memory() -> None:
    """glibc keeps what a thread frees for that thread alone, and others would take more."""
    with contextlib.suppress(AttributeError, OSError, TypeError):  # another C library
        ctypes.CDLL(None).malloc_trim(0)
