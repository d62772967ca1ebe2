"""Requests for this machine never go to the environment's proxy, which would see the key and the rows."""

import socket
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address

_USUAL_HOSTS = ("127.0.0.1", "localhost", "::1")


def direct_mounts(host: str) -> dict[str, None]:
    """httpx's `mounts` for loopback: its usual names, to which a redirect may lead, and the server's own."""
    hosts = [*_USUAL_HOSTS, *[host] * _is_this_machine(host)]
    return {f"all://[{each}]" if ":" in each else f"all://{each}": None for each in hosts}


def _is_this_machine(host: str) -> bool:
    address: IPv4Address | IPv6Address | None = None
    with suppress(OSError, ValueError):
        address = IPv6Address(host) if ":" in host else IPv4Address(socket.inet_aton(host))  # which also takes 127.1
    if address is None:
        return host.rstrip(".").rpartition(".")[2] == "localhost"
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified
