"""The ASGI application: the routes, the page and the WebSocket, behind the guards."""

from collections.abc import Awaitable, Callable
from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI, Request, WebSocket
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import Response

from harpynet import HarpynetError
from harpynet.server.access import Access, Guard
from harpynet.server.limits import Refusal
from harpynet.server.openai_routes import openai_routes
from harpynet.server.own_routes import own_routes
from harpynet.server.replies import error_reply, invalid
from harpynet.server.service import Service
from harpynet.server.upload_limits import Intake
from harpynet.server.vosk import VoskSession

_PAGE = {
    "/": ("index.html", "text/html"),
    "/page.css": ("page.css", "text/css"),
    "/page.js": ("page.js", "text/javascript"),
    "/microphone.js": ("microphone.js", "text/javascript"),
    "/capture.js": ("capture.js", "text/javascript"),
}
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; media-src blob:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def create_app(service: Service, access: Access, vosk_rate: int) -> FastAPI:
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
    for path, (name, media_type) in _PAGE.items():
        app.add_route(path, _page_part(name, media_type), include_in_schema=False)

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


def _page_part(name: str, media_type: str) -> Callable[[Request], Awaitable[Response]]:
    content = (Path(__file__).parent / "page" / name).read_bytes()

    async def page_part(request: Request) -> Response:
        return Response(content, headers=_PAGE_HEADERS, media_type=media_type)

    return page_part


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        error = invalid(error.errors())
    elif isinstance(error, HTTPException):
        error = Refusal(error.status_code, error.detail)
    return error_reply(error)
