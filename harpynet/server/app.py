"""The server as a whole: the routes, the page and the WebSocket behind the guards, and the event
loop that runs them.
"""

import asyncio
import signal
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from types import FrameType

import anyio
import uvicorn
from fastapi import FastAPI, Request, WebSocket
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import Response

from harpynet import HarpynetError
from harpynet.server.connections import ACCEPTED_AT_ONCE, Connections, http_protocol
from harpynet.server.discovery import announce
from harpynet.server.guards import Access, Guard, Intake
from harpynet.server.limits import MESSAGE_BYTES, Refusal
from harpynet.server.openai_routes import openai_routes
from harpynet.server.process import BACKLOG
from harpynet.server.replies import error_reply, invalid
from harpynet.server.routes import own_routes
from harpynet.server.service import Service
from harpynet.server.vosk import VoskSession
from harpynet.server.workers import divert_notices
from harpynet.server.wyoming_session import WyomingSession

_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_PAGE = {
    f"/{file.name}".removesuffix("index.html"): file
    for file in (Path(__file__).parent / "page").iterdir()
    if file.suffix in _MEDIA_TYPES
}
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; media-src blob:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def _create_app(service: Service, access: Access, vosk_rate: int) -> FastAPI:
    app = FastAPI(
        title="harpynet",
        version=version("harpynet"),
        summary="Speech recognition. Live audio goes to a WebSocket at /, as to Vosk's server.",
        docs_url=None,  # those pages load their scripts from other sites
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.include_router(openai_routes(service))
    app.include_router(own_routes(service))
    for path, file in _PAGE.items():
        app.add_route(path, _page_part(file), include_in_schema=False)

    @app.websocket("/{path:path}")  # Vosk's server takes any path
    async def live_audio(socket: WebSocket) -> None:
        await VoskSession(socket, service, vosk_rate).run()

    for kind in Refusal, HarpynetError, HTTPException, RequestValidationError:
        app.add_exception_handler(kind, _refuse)
    # The last one added is the first to see a request.
    app.add_middleware(Intake, service.limits, service.requests)
    app.add_middleware(Guard, access, frozenset([*_PAGE, "/health"]))
    if access.origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=access.origins,
            allow_methods=["GET", "POST"],
            allow_headers=["*"],
            expose_headers=["Harpynet-Notices"],
        )
    return app


def _page_part(file: Path) -> Callable[[Request], Awaitable[Response]]:
    content, media_type = file.read_bytes(), _MEDIA_TYPES[file.suffix]

    async def page_part(request: Request) -> Response:
        return Response(content, headers=_PAGE_HEADERS, media_type=media_type)

    return page_part


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        error = invalid(error.errors())
    elif isinstance(error, HTTPException):
        error = Refusal(error.status_code, error.detail)
    return error_reply(error)


# ── HTTP and Wyoming on one event loop, until a signal lets what is running finish ────────────────


class Server(uvicorn.Server):
    """`on_ready` is called when clients can connect. `should_exit` stops it, as a signal does.
    `announced` is the address and port to give by zeroconf."""

    def __init__(
        self,
        service: Service,
        access: Access,
        vosk_rate: int,
        wyoming: socket.socket | None,
        on_ready: Callable[[], object],
        announced: tuple[str, int] | None = None,
    ) -> None:
        self._connections = Connections(service.limits)
        config = uvicorn.Config(
            _create_app(service, access, vosk_rate),
            loop="asyncio",
            http=http_protocol(self._connections, service.limits.idle_timeout),
            backlog=ACCEPTED_AT_ONCE,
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
        self._access, self._announced = access, announced

    async def serve(self, sockets: list[socket.socket] | None = None) -> None:
        divert_notices()
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._service.reloader.follow_changes)
                tasks.start_soon(self._service.collect_garbage)
                if self._announced:
                    tasks.start_soon(announce, *self._announced)
                await super().serve(sockets)
                tasks.cancel_scope.cancel()
        finally:
            self._service.close()

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        self._listeners = [*self.servers]
        if self._wyoming:
            self._listeners.append(
                await asyncio.start_server(
                    self._converse, sock=self._wyoming, backlog=ACCEPTED_AT_ONCE
                )
            )
        for listener in filter(None, [*(sockets or ()), self._wyoming]):
            listener.listen(BACKLOG)  # asyncio has made the queue as short as its batches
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
        session = WyomingSession(self._service, reader, writer)
        self._connections.admit(writer.transport, lambda: session.is_busy)
        with suppress(asyncio.CancelledError):  # an idle one, at exit; asyncio would log it
            await session.run(self._access)
