"""Runs HTTP and Wyoming on one event loop, until a signal lets what is running finish."""

import asyncio
import signal
import socket
from collections.abc import Callable
from contextlib import suppress
from types import FrameType
from typing import Any

import anyio
import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

from harpynet.server.access import Access
from harpynet.server.app import create_app
from harpynet.server.limits import MESSAGE_BYTES
from harpynet.server.notices import divert_notices
from harpynet.server.service import Service
from harpynet.server.wyoming_session import WyomingSession


class Server(uvicorn.Server):
    """`on_ready` is called when clients can connect. `should_exit` stops it, as a signal does."""

    def __init__(
        self,
        service: Service,
        access: Access,
        vosk_rate: int,
        wyoming: socket.socket | None,
        on_ready: Callable[[], object],
    ) -> None:
        config = uvicorn.Config(
            create_app(service, access, vosk_rate),
            loop="asyncio",
            http=_with_idle_timeout(service.limits.idle_timeout),
            ws="websockets-sansio",
            ws_max_size=MESSAGE_BYTES,
            ws_per_message_deflate=False,  # it saves little on audio, and would run on the loop
            ws_ping_interval=None,  # simple clients answer no pings, and idle ones are closed
            lifespan="off",
            log_config=None,
            log_level="error",
            access_log=False,  # a WebSocket's address may hold the token
            proxy_headers=False,
            server_header=False,
        )
        super().__init__(config)
        self._service, self._wyoming, self._on_ready = service, wyoming, on_ready

    async def serve(self, sockets: list[socket.socket] | None = None) -> None:
        divert_notices()
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._service.reloader.follow_changes)
                await super().serve(sockets)
                tasks.cancel_scope.cancel()
        finally:
            self._service.close()

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        self._listeners = [*self.servers]
        if self._wyoming:
            self._listeners.append(await asyncio.start_server(self._converse, sock=self._wyoming))
        self._on_ready()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        for listener in self._listeners:
            listener.close()
        await self._service.end_streams()  # uvicorn would cut them off
        await super().shutdown(sockets)

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self.should_exit = True
        for stopping in signal.SIGINT, signal.SIGTERM:
            signal.signal(stopping, signal.SIG_DFL)  # a second one waits for nothing

    async def _converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.CancelledError):  # an idle one, at exit; asyncio would log it
            await WyomingSession(self._service, reader, writer).run()


def _with_idle_timeout(seconds: float) -> type[H11Protocol]:
    class Http(H11Protocol):
        """uvicorn would wait without end for a request's headers, or for a client to read."""

        _timer: asyncio.TimerHandle | None = None

        def connection_made(self, transport: Any) -> None:
            super().connection_made(transport)
            self._start_timer()

        def on_response_complete(self) -> None:
            self._start_timer()
            super().on_response_complete()

        def connection_lost(self, exc: Exception | None) -> None:
            super().connection_lost(exc)
            self._cancel_timer()

        def _start_timer(self) -> None:
            self._cancel_timer()
            self._timer = self.loop.call_later(seconds, self._close_if_idle)

        def _cancel_timer(self) -> None:
            if self._timer:
                self._timer.cancel()

        def _close_if_idle(self) -> None:
            is_websocket = self not in self.connections
            is_answering = self.cycle is not None and not self.cycle.response_complete
            if (is_websocket or is_answering) and not self.transport.is_closing():
                self._start_timer()
            else:
                self.transport.abort()

    return Http
