"""Who may use the HTTP server.

A browser lets any site's page send requests to this machine. Such a request shows the site in its
Origin or, if the site has pointed its own name at this machine, in its Host.
"""

import hmac
import ipaddress
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Receive, Scope, Send

from harpynet.server.limits import Refusal
from harpynet.server.replies import error_reply


@dataclass(frozen=True, kw_only=True)
class Access:
    token: str | None = None
    hosts: tuple[str, ...] = ()  # the server's names, beside localhost and its addresses
    origins: tuple[str, ...] = ()  # other sites whose pages may use it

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
