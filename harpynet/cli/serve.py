"""`harpynet serve`: recognition for other programs, over HTTP, a WebSocket and Wyoming."""

import dataclasses
import ipaddress
import logging
import os
import socket
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import click

from harpynet.cli.shared.options import keyword_options, recognition_options, with_keywords
from harpynet.errors import MissingExtraError, OptionError
from harpynet.server.limits import HIGHEST_RATE, LOWEST_RATE, Limits
from harpynet.server.process import Address, collect_garbage_promptly, share_one_heap, url_of
from harpynet.threads import count_jobs

PORT = click.IntRange(0, 65535)

logger = logging.getLogger(__name__)


def _limit(flag: str, metavar: str, help: str) -> Callable[[Any], Any]:
    default = getattr(Limits(), flag.lstrip("-").replace("-", "_"))
    kind = click.IntRange(1) if metavar == "N" else click.FloatRange(0, 1e6, min_open=True)
    return click.option(
        flag, type=kind, metavar=metavar, default=default, help=f"{help} Default: {default}."
    )


@click.command("serve")
@click.option(
    "--host", metavar="H", default="127.0.0.1", help="Where to listen. Default: loopback."
)
@click.option("--port", metavar="P", type=PORT, default=2700, help="For HTTP. Default: 2700.")
@click.option("--wyoming-port", metavar="P", type=PORT, help="Also speak Wyoming; 10300 is usual.")
@click.option("--wyoming-host", metavar="H", help="Where Wyoming listens. Default: --host.")
@click.option(
    "--wyoming-allow",
    metavar="ADDRESS",
    multiple=True,
    help="An address or network that may use Wyoming, as in 192.168.1.0/24; repeatable.",
)
@click.option("--wyoming-no-auth", is_flag=True, help="Let anyone who can reach Wyoming use it.")
@click.option("--no-zeroconf", is_flag=True, help="Do not announce Wyoming to the local network.")
@click.option("--no-auth", is_flag=True, help="Let anyone who can reach --host use it.")
@click.option("--allow-host", metavar="NAME", multiple=True, help="Another name of this server.")
@click.option("--allow-origin", metavar="URL", multiple=True, help="A site that may use it.")
@click.option(
    "--model-language",
    metavar="CODE",
    multiple=True,
    help="What the model knows, to tell clients; repeatable. Default: its own, or --language.",
)
@click.option(
    "--vosk-rate",
    metavar="HZ",
    type=click.IntRange(LOWEST_RATE, HIGHEST_RATE),
    default=8000,
    help="The sample rate of WebSocket clients that give none. Default: 8000, as in Vosk.",
)
@_limit("--max-upload", "MB", "The size of a request.")
@_limit("--max-duration", "S", "The length of an upload's audio.")
@_limit("--max-compile-time", "S", "For a request's grammar.")
@_limit("--max-requests", "N", "Uploads at once, with those that wait.")
@_limit("--max-streams", "N", "Live streams at once.")
@_limit("--idle-timeout", "S", "For a client that sends or reads nothing.")
@keyword_options
@recognition_options()
def command(
    host: str,
    port: int,
    wyoming_port: int | None,
    wyoming_host: str | None,
    wyoming_allow: tuple[str, ...],
    wyoming_no_auth: bool,
    no_zeroconf: bool,
    no_auth: bool,
    allow_host: tuple[str, ...],
    allow_origin: tuple[str, ...],
    model_language: tuple[str, ...],
    vosk_rate: int,
    **options: Any,
) -> None:
    """Serve recognition to OpenAI's clients, Vosk's, Home Assistant and a browser.

    It prints its addresses when it is ready. A grammar or list that changes is loaded again.
    With HARPYNET_TOKEN set, HTTP clients must send that as their bearer token. Wyoming has no
    token, but --wyoming-allow says who may use it. Keywords are its wake words.

    \b
    Examples:
      harpynet serve
      harpynet serve --grammar commands.txt --wyoming-port 10300 --keyword "hey jarvis"
    """
    http = Address.of(host, port)
    token = _token(http, no_auth)
    if (wyoming_host or wyoming_allow or wyoming_no_auth) and wyoming_port is None:
        raise OptionError("Wyoming's options go with --wyoming-port")
    if (options["keyword"] or options["keywords"]) and wyoming_port is None:
        raise OptionError("keywords are Wyoming's wake words; give --wyoming-port, or use --wake")
    wyoming = None if wyoming_port is None else Address.of(wyoming_host or host, wyoming_port)
    clients = tuple(map(_network, wyoming_allow))
    if wyoming:
        _check_wyoming_access(wyoming, bool(token), bool(clients), wyoming_no_auth)
    origins = tuple(map(_origin, allow_origin))
    limits = Limits(**{field.name: options.pop(field.name) for field in dataclasses.fields(Limits)})
    try:
        from harpynet.server.app import Server
        from harpynet.server.guards import Access
        from harpynet.server.service import Service
    except ModuleNotFoundError:
        raise MissingExtraError("server", "serving") from None

    names = [host, *allow_host]
    if not http.is_loopback:
        names += [socket.gethostname(), f"{socket.gethostname().partition('.')[0]}.local"]
    hosts = tuple(map(str.lower, names))
    access = Access(token=token, hosts=hosts, origins=origins, wyoming_clients=clients)
    with ExitStack() as sockets:
        # A port that is taken is reported before the model is loaded.
        http_socket = sockets.enter_context(http.listen())
        urls = [url_of("http", http_socket), url_of("ws", http_socket)]
        wyoming_socket = announced = None
        if wyoming:
            urls.append(url_of("tcp", wyoming_socket := sockets.enter_context(wyoming.listen())))
            if not (wyoming.is_loopback or no_zeroconf):
                announced = wyoming.resolved[0], wyoming_socket.getsockname()[1]
        share_one_heap()
        jobs = count_jobs(options["jobs"])
        service = Service(with_keywords(options), jobs, limits, model_language)
        lines = "\n".join(map("{:<10} {}".format, ["HTTP", "WebSocket", "Wyoming"], urls))
        server = Server(
            service, access, vosk_rate, wyoming_socket, lambda: click.echo(lines), announced
        )
        collect_garbage_promptly()
        server.run([http_socket])


def _token(http: Address, no_auth: bool) -> str | None:
    token = os.environ.get("HARPYNET_TOKEN", "").strip() or None
    if token and no_auth:
        raise OptionError("HARPYNET_TOKEN is set, and --no-auth would ignore it; drop one of them")
    if token and not (token.isascii() and token.isprintable()):
        raise OptionError("HARPYNET_TOKEN must be printable ASCII, to go in an HTTP header")
    if not (token or no_auth or http.is_loopback):
        raise OptionError(
            f"other machines can reach {http.host}; set HARPYNET_TOKEN to a secret, or give "
            "--no-auth. For Home Assistant alone, give --wyoming-host in place of --host"
        )
    return token


def _check_wyoming_access(wyoming: Address, has_token: bool, has_list: bool, is_open: bool) -> None:
    if has_list and is_open:
        raise OptionError("--wyoming-no-auth would ignore --wyoming-allow; drop one of them")
    if wyoming.is_loopback or has_list or is_open:
        return
    if has_token:  # whoever set it takes the server to be closed
        raise OptionError(
            f"HARPYNET_TOKEN cannot guard Wyoming, and other machines can reach {wyoming.host}; "
            "give --wyoming-allow with Home Assistant's address, or --wyoming-no-auth"
        )
    logger.warning("whoever can reach Wyoming can use it; --wyoming-allow says who may")


def _network(text: str) -> ipaddress.IPv4Network | ipaddress.IPv6Network:
    try:
        return ipaddress.ip_network(text.strip(), strict=False)
    except ValueError:
        raise OptionError(
            f"--wyoming-allow takes an address or a network, as in 192.168.1.0/24, not {text!r}"
        ) from None


def _origin(url: str) -> str:
    """As browsers write it."""
    scheme, _, rest = url.lower().partition("://")
    if not rest or "*" in rest:
        raise OptionError(f"--allow-origin takes one site, as in https://example.org, not {url!r}")
    usual_port = {"http": ":80", "https": ":443"}.get(scheme, "")
    return f"{scheme}://{rest.partition('/')[0].removesuffix(usual_port)}"
