"""Zeroconf, with a mock for the library's responder. Nothing is sent; only loopback is bound."""

import socket
import threading
from types import SimpleNamespace
from unittest.mock import AsyncMock, MagicMock, Mock

import pytest
from recordings import DIGITS_GRAMMAR
from serving import LOOPBACK, wait_until

from harpynet.server import discovery
from harpynet.server.app import Server
from harpynet.server.process import Address

OWN = "192.0.2.7"  # of those kept for examples; it is only text here


@pytest.fixture
def responder(monkeypatch):
    monkeypatch.setattr("zeroconf.asyncio.AsyncZeroconf", made := Mock(return_value=AsyncMock()))
    return made


@pytest.fixture
def serve(harpynet_cli, monkeypatch, responder):
    """Runs the command, whose sockets are on loopback whatever it asks for, until it is ready."""
    run, listen = Server.run, Address.listen

    def briefly(server, sockets):
        (thread := threading.Thread(target=run, args=(server, sockets))).start()
        wait_until(lambda: server.started)
        server.should_exit = True
        thread.join()

    monkeypatch.setattr(Address, "listen", lambda _: listen(Address.of(LOOPBACK, 0)))
    monkeypatch.setattr(Server, "run", briefly)
    for setting in "share_one_heap", "collect_garbage_promptly":  # they would outlast the test
        monkeypatch.setattr(f"harpynet.cli.serve.{setting}", lambda: None)
    monkeypatch.delenv("HARPYNET_TOKEN", raising=False)
    return lambda *more: harpynet_cli(
        "serve", "--grammar", DIGITS_GRAMMAR, "--wyoming-port=0", *more
    )


def test_wyoming_is_announced_off_loopback_and_withdrawn_at_the_end(serve, responder):
    port = int(serve("--wyoming-host", OWN).stdout.rpartition(":")[2])
    (service,) = responder.return_value.async_register_service.await_args.args
    assert (service.type, service.port) == ("_wyoming._tcp.local.", port)
    assert service.parsed_addresses() == [OWN] and service.name.startswith("harpynet-")
    responder.return_value.async_close.assert_awaited_once()


@pytest.mark.parametrize("flags", [[], ["--wyoming-host", OWN, "--no-zeroconf"]])
def test_it_is_not_announced_on_loopback_or_against_a_flag(serve, responder, flags):
    assert serve(*flags).exit_code == 0
    responder.assert_not_called()


def test_a_server_on_every_address_gives_the_one_that_faces_the_network(
    serve, responder, monkeypatch
):
    probe = MagicMock()
    probe.return_value.__enter__.return_value.getsockname.return_value = OWN, 1
    monkeypatch.setattr(discovery, "socket", SimpleNamespace(**vars(socket) | {"socket": probe}))
    serve("--wyoming-host", "0.0.0.0")
    responder.assert_called_once_with(interfaces=[OWN])


def test_a_network_without_multicast_does_not_stop_the_server(serve, responder):
    responder.side_effect = OSError("No such device")
    run = serve("--wyoming-host", OWN)
    assert run.exit_code == 0 and "cannot be announced (No such device)" in run.stderr
