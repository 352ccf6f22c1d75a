"""The sockets that the server listens on."""

import ipaddress
import socket
from typing import Any, NamedTuple

from harpynet import InputError, OptionError


class Address(NamedTuple):
    host: str  # as it was given
    family: socket.AddressFamily
    resolved: tuple[Any, ...]

    @classmethod
    def of(cls, host: str, port: int) -> "Address":
        try:
            found = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)
        except (OSError, UnicodeError):
            raise OptionError(f"{host!r} is not a name or address of this machine") from None
        family, *_, resolved = min(found, key=lambda entry: entry[0] != socket.AF_INET)
        return cls(host, family, resolved)

    @property
    def is_loopback(self) -> bool:
        return ipaddress.ip_address(self.resolved[0]).is_loopback

    def listen(self) -> socket.socket:
        try:
            listener = socket.create_server(self.resolved, family=self.family, backlog=1024)
        except OSError as error:
            cause = str(error.strerror).partition(" (")[0]
            place = f"{self.host}, port {self.resolved[1]}"
            raise InputError(f"cannot listen on {place} ({cause}); choose another") from None
        # Connections inherit it. Without it, the second of two small writes waits 40 ms.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return listener


def url_of(scheme: str, listener: socket.socket) -> str:
    host, port, *_ = listener.getsockname()
    return f"{scheme}://[{host}]:{port}" if ":" in host else f"{scheme}://{host}:{port}"
