"""Bounds on connections that ask for nothing: how many may be open, and for how long."""

import asyncio
import logging
import sys
from collections.abc import Callable
from typing import Any

from uvicorn.protocols.http.h11_impl import H11Protocol

from harpynet.server.limits import SPARE_CONNECTIONS, Limits

logger = logging.getLogger(__name__)

# asyncio accepts this many at a time, and a few such batches are open before any can be closed.
ACCEPTED_AT_ONCE = 8


class Connections:
    """Those of all the protocols. At the cap, the oldest idle one makes room for a newcomer, so
    silent clients can neither use up the process's files nor keep others out."""

    def __init__(self, limits: Limits) -> None:
        self._cap = limits.max_streams + limits.max_requests + SPARE_CONNECTIONS
        if sys.platform != "win32":
            import resource

            most_files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
            if most_files != resource.RLIM_INFINITY:
                self._cap = min(self._cap, most_files // 2)  # uploads and models need files too
        self._open: dict[asyncio.WriteTransport, Callable[[], bool]] = {}
        self._has_warned = False

    def admit(self, transport: asyncio.WriteTransport, is_busy: Callable[[], bool]) -> None:
        self._open = {one: test for one, test in self._open.items() if not one.is_closing()}
        self._open[transport] = is_busy
        if len(self._open) > self._cap:
            next((one for one, test in self._open.items() if not test()), transport).abort()
            if not self._has_warned:
                logger.warning("%d connections are open, so idle ones are being closed", self._cap)
                self._has_warned = True


def http_protocol(connections: Connections, idle_seconds: float) -> type[H11Protocol]:
    class Http(H11Protocol):
        """uvicorn would wait without end for a request's headers, or for a client to read."""

        _timer: asyncio.TimerHandle | None = None

        def connection_made(self, transport: Any) -> None:
            super().connection_made(transport)
            connections.admit(transport, self._is_busy)
            self._start_timer()

        def on_response_complete(self) -> None:
            self._start_timer()
            super().on_response_complete()

        def connection_lost(self, exc: Exception | None) -> None:
            super().connection_lost(exc)
            self._cancel_timer()

        def _start_timer(self) -> None:
            self._cancel_timer()
            self._timer = self.loop.call_later(idle_seconds, self._close_if_idle)

        def _cancel_timer(self) -> None:
            if self._timer:
                self._timer.cancel()

        def _is_busy(self) -> bool:
            is_websocket = self not in self.connections
            is_answering = self.cycle is not None and not self.cycle.response_complete
            return is_websocket or is_answering

        def _close_if_idle(self) -> None:
            if self._is_busy() and not self.transport.is_closing():
                self._start_timer()
            else:
                self.transport.abort()

    return Http
