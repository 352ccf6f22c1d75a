"""What is set up before serving: the sockets to listen on, and the process's use of memory."""

import ctypes
import gc
import ipaddress
import platform
import socket
from typing import Any, NamedTuple

from harpynet import InputError, OptionError

BACKLOG = 1024  # connections that the system keeps waiting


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
            listener = socket.create_server(self.resolved, family=self.family, backlog=BACKLOG)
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


# ── Keeping memory from creeping up over many requests ────────────────────────────────────────────

_M_ARENA_MAX = -8  # from glibc's malloc.h


def share_one_heap() -> None:
    """glibc gives each busy thread a heap, and each stays as large as it ever was. Threads
    allocate under the GIL, so they lose nothing by sharing. Call it before any starts."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def collect_garbage_promptly() -> None:
    """A failed request can leave its audio in a cycle. Python makes a full collection only when
    the old objects have grown by a quarter, so what is loaded by now is set aside."""
    gc.freeze()
    gc.collect()
    gc.set_threshold(2000)
