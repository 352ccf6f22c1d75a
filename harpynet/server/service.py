"""What the protocols share: the recognisers, the threads, and the count of clients."""

import gc
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import anyio
from cachetools import TTLCache

from harpynet.server.choices import Choices, Chooser, Chosen
from harpynet.server.limits import CLOSING_SECONDS, Limits, Refusal
from harpynet.server.recognizers import Loaded, Reloader
from harpynet.server.workers import Places, Workers

AFTER_WAKE_SECONDS = 3.0  # in which a client goes from a wake word to its command
COLLECTING_SECONDS = 2.0  # between two collections of garbage, while clients come


class Closing(Exception):
    """The server is stopping, and a live stream must give its last words."""


class Service:
    """`options` are Recognizer's, and `languages` are the codes to announce, if not the model's."""

    def __init__(
        self, options: Mapping[str, Any], jobs: int, limits: Limits, languages: tuple[str, ...]
    ) -> None:
        self.reloader, self.workers = Reloader(options, languages), Workers(jobs)
        self.limits = limits
        self.requests = Places(limits.max_requests, "requests", "--max-requests")
        self.streams = Places(limits.max_streams, "live streams", "--max-streams")
        self._chooser = Chooser(limits.max_compile_time)
        # By a Wyoming client's address: what followed its last wake word.
        self.after_wake: TTLCache = TTLCache(limits.max_streams, AFTER_WAKE_SECONDS)
        self._waits: set[anyio.CancelScope] = set()
        self._closing_at = math.inf
        self._has_garbage = False

    @property
    def loaded(self) -> Loaded:
        return self.reloader.current

    async def choose(self, choices: Choices, live: bool = False) -> Chosen:
        self._has_garbage = True
        return await self._chooser.choose(self.loaded, choices, live)

    async def collect_garbage(self) -> None:
        """A recogniser that was made for a client holds megabytes, in a cycle of a few objects.
        Python counts only objects, and would let a hundred of them pile up."""
        while True:
            await anyio.sleep(COLLECTING_SECONDS)
            if self._has_garbage:
                self._has_garbage = self.requests.taken > 0
                gc.collect()

    @contextmanager
    def waiting_for_client(self) -> Iterator[None]:
        """For a live client to send something. The wait ends when the server closes."""
        idle, now = self.limits.idle_timeout, anyio.current_time()
        if now >= self._closing_at:
            raise Closing
        with anyio.CancelScope(deadline=min(now + idle, self._closing_at)) as wait:
            self._waits.add(wait)
            try:
                yield
            finally:
                self._waits.remove(wait)
        if wait.cancelled_caught:
            if wait.deadline >= self._closing_at:
                raise Closing
            raise Refusal(408, f"nothing came for the limit of {idle:g} s (--idle-timeout)")

    async def end_streams(self) -> None:
        self._closing_at = anyio.current_time() + CLOSING_SECONDS
        for wait in self._waits:
            wait.deadline = min(wait.deadline, self._closing_at)
        while self.streams.taken:
            await anyio.sleep(0.05)

    def close(self) -> None:
        self._chooser.close()
