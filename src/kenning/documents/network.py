"""Keep a URL from an untrusted caller away from this machine and its network."""

import re
import socket
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from httpx2 import URL

from kenning.errors import Denied, Unavailable

_EMBEDS_IPV4 = [ip_network("::ffff:0:0/96"), ip_network("64:ff9b::/96")]
_GLOBAL_IPV6 = ip_network("2000::/3")
# Ranges that some Python versions call global: protocol assignments, Azure's host, 6to4, Teredo and documentation.
_NOT_PUBLIC = [
    ip_network(one)
    for one in ("192.0.0.0/24", "168.63.129.16/32", "192.88.99.0/24", "2002::/16", "2001::/23", "3fff::/20")
]
_NAME = re.compile(r"(?:[a-z0-9_-]+\.)*(?!(?:\d+|0x[0-9a-f]*)\.?$)[a-z0-9_-]+\.?")


def public_addresses(url: URL) -> list[str]:
    """Look the host up, once. The caller must connect to these addresses, and never to the name."""
    host = url.raw_host.decode("ascii").lower()
    # Resolvers and curl disagree about what spellings such as 0177.1 mean.
    if not (_NAME.fullmatch(host) or _is_address(host)):
        raise Denied("The URL's host is neither a plain name nor a plain address.")
    if url.port is not None and not 0 < url.port < 65536:
        raise Denied("The URL's port is not valid.")
    try:
        addresses = resolve(host)
    except (OSError, UnicodeError) as error:
        raise Unavailable(f"The host {host} was not found.") from error
    if not all(map(is_public, addresses)):
        raise Denied(f"{host} is a private address, which only the user's own command line may fetch from.")
    return addresses


def resolve(host: str) -> list[str]:
    return list(dict.fromkeys(str(found[4][0]) for found in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)))


def is_public(address: str) -> bool:
    ip = ip_address(address)
    if any(ip in network for network in _EMBEDS_IPV4):
        ip = IPv4Address(ip.packed[-4:])
    if isinstance(ip, IPv6Address) and ip not in _GLOBAL_IPV6:
        return False
    return ip.is_global and not ip.is_multicast and not any(ip in network for network in _NOT_PUBLIC)


def _is_address(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return False
    return "%" not in host
