"""What stands before the routes: who may use the server, and bounds on the size, time and number of
uploads. The work of a client that hangs up is ended.
"""

import hmac
import ipaddress
from dataclasses import dataclass
from ipaddress import IPv4Network, IPv6Network
from urllib.parse import urlsplit

import anyio
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from harpynet.server.limits import UPLOAD_PATIENCE, Limits, Refusal
from harpynet.server.replies import error_reply
from harpynet.server.workers import Places

# ── Access ────────────────────────────────────────────────────────────────────────────────────────
# Who may use the server.
#
# A browser lets any site's page send requests to this machine. Such a request shows the site in its
# Origin or, if the site has pointed its own name at this machine, in its Host.


@dataclass(frozen=True, kw_only=True)
class Access:
    token: str | None = None
    hosts: tuple[str, ...] = ()  # the server's names, beside localhost and its addresses
    origins: tuple[str, ...] = ()  # other sites whose pages may use it
    wyoming_clients: tuple[IPv4Network | IPv6Network, ...] = ()  # with none, anyone

    def check_site(self, connection: HTTPConnection) -> None:
        host = connection.headers.get("host", "").lower()
        if not self._is_own(host):
            raise Refusal(403, f"the host {host!r:.80} is not this server's name; see --allow-host")
        origin = connection.headers.get("origin")
        if origin is not None and origin not in (
            f"http://{host}",
            f"https://{host}",
            *self.origins,
        ):
            raise Refusal(403, f"pages of {origin!r:.80} may not use this; see --allow-origin")

    def check_token(self, connection: HTTPConnection) -> None:
        if not self.token:
            return
        scheme, _, given = connection.headers.get("authorization", "").partition(" ")
        offers = [given.strip()] if scheme.lower() == "bearer" else []
        if connection.scope["type"] == "websocket":  # browsers and Vosk's clients set no header
            offers += connection.query_params.getlist("token")
        if not any(hmac.compare_digest(offer.encode(), self.token.encode()) for offer in offers):
            raise Refusal(401, "the token is missing or wrong; send the server's HARPYNET_TOKEN")

    def check_wyoming_client(self, address: str) -> None:
        """Wyoming has no token, so an address is all that there is to go by."""
        allowed = self.wyoming_clients
        if allowed and not (address and any(ipaddress.ip_address(address) in n for n in allowed)):
            raise Refusal(403, f"{address} may not use this server; see --wyoming-allow")

    def _is_own(self, host: str) -> bool:
        """No site can make an address its own, so any address will do."""
        try:
            name = urlsplit(f"//{host}").hostname or ""
            if name not in ("localhost", *self.hosts):
                ipaddress.ip_address(name)
        except ValueError:
            return False
        return True


class Guard:
    """Middleware. The `open_paths` need no token to be read."""

    def __init__(self, app: ASGIApp, access: Access, open_paths: frozenset[str]) -> None:
        self._app, self._access, self._open_paths = app, access, open_paths

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        connection = HTTPConnection(scope)
        try:
            self._access.check_site(connection)
            if scope.get("method") not in ("GET", "HEAD") or scope["path"] not in self._open_paths:
                self._access.check_token(connection)
        except Refusal as refusal:
            await error_reply(refusal)(scope, receive, send)
        else:
            await self._app(scope, receive, send)


# ── Uploads ───────────────────────────────────────────────────────────────────────────────────────


class Intake:
    """Middleware, so that a request is refused before its body is read."""

    def __init__(self, app: ASGIApp, limits: Limits, requests: Places) -> None:
        self._app, self._limits, self._requests = app, limits, requests

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST":
            await self._app(scope, receive, send)
            return
        upload = _Upload(receive, self._limits)
        try:
            upload.check_size(int(Headers(scope=scope).get("content-length", 0)))
            place = self._requests.take()
        except Refusal as refusal:
            await error_reply(refusal)(scope, receive, send)
            return
        with place:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(upload.cancel_on_hanging_up, tasks.cancel_scope)
                await self._app(scope, upload.receive, self._impatient(send, tasks.cancel_scope))
                tasks.cancel_scope.cancel()

    def _impatient(self, send: Send, work: anyio.CancelScope) -> Send:
        async def send_or_give_up(message: Message) -> None:
            work.deadline = anyio.current_time() + self._limits.idle_timeout
            await send(message)
            work.deadline = float("inf")

        return send_or_give_up


class _Upload:
    def __init__(self, receive: Receive, limits: Limits) -> None:
        self._receive, self._limits = receive, limits
        self._n_bytes, self._has_arrived = 0, anyio.Event()
        self._deadline = anyio.current_time() + UPLOAD_PATIENCE * limits.idle_timeout

    def check_size(self, n_bytes: int) -> None:
        if n_bytes > (limit := self._limits.max_upload) * 10**6:
            raise Refusal(413, f"the upload passes the limit of {limit:g} MB (--max-upload)")

    async def receive(self) -> Message:
        if self._has_arrived.is_set():
            await anyio.sleep_forever()  # all that can follow is the hanging up
        try:
            message = await self._next_in_time()
            self._n_bytes += len(message.get("body", b""))
            self.check_size(self._n_bytes)
        except Refusal as refusal:  # FastAPI lets no other error out of reading a form
            raise HTTPException(refusal.status, str(refusal)) from None
        if not message.get("more_body"):
            self._has_arrived.set()
        return message

    async def cancel_on_hanging_up(self, work: anyio.CancelScope) -> None:
        await self._has_arrived.wait()
        await self._receive()  # which also returns once the answer has been sent
        work.cancel()

    async def _next_in_time(self) -> Message:
        idle = self._limits.idle_timeout
        with anyio.move_on_after(min(idle, self._deadline - anyio.current_time())):
            return await self._receive()
        raise Refusal(
            408,
            f"the upload stood still for {idle:g} s, or took {UPLOAD_PATIENCE} times that in all "
            "(--idle-timeout)",
        )
