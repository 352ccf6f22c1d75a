"""Announces the Wyoming port by zeroconf (multicast DNS), so that Home Assistant finds it."""

import ipaddress
import logging
import re
import socket

import anyio
import zeroconf.asyncio

logger = logging.getLogger(__name__)

SERVICE = "_wyoming._tcp.local."
_GROUPS = {4: "224.0.0.251", 6: "ff02::fb"}  # where multicast DNS is sent
_NAME_LENGTH = 40  # of the 63 bytes that a label may have


async def announce(host: str, port: int) -> None:
    """Until it is cancelled. The server works without it, so a failure is only a warning."""
    machine = re.sub(r"[^A-Za-z0-9-]", "", socket.gethostname().partition(".")[0])
    name = f"harpynet-{machine[:_NAME_LENGTH]}-{port}"
    try:
        address = _reachable(host)
        service = zeroconf.ServiceInfo(
            SERVICE, f"{name}.{SERVICE}", port, parsed_addresses=[address], server=f"{name}.local."
        )
        responder = zeroconf.asyncio.AsyncZeroconf(interfaces=[address])
        try:
            await responder.async_register_service(service, allow_name_change=True)
            await anyio.sleep_forever()
        finally:
            with anyio.CancelScope(shield=True):
                await responder.async_close()  # which withdraws the announcement
    except (OSError, RuntimeError, zeroconf.Error) as error:
        logger.warning("Wyoming cannot be announced (%s); give Home Assistant its address", error)


def _reachable(host: str) -> str:
    """For a server that listens on every address, the one that faces the local network."""
    if not (address := ipaddress.ip_address(host)).is_unspecified:
        return host
    family = socket.AF_INET if address.version == 4 else socket.AF_INET6
    with socket.socket(family, socket.SOCK_DGRAM) as probe:
        probe.connect((_GROUPS[address.version], 5353))  # this picks a route, and sends nothing
        return probe.getsockname()[0]
