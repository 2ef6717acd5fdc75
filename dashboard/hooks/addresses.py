"""A webhook may not reach into the server's own network, unless the administrator allows that."""

import ipaddress
import socket

import httpx
from django.conf import settings

from collectors.errors import ConfigError

_NAT64 = ipaddress.IPv6Network("64:ff9b::/96")


class PrivateAddress(ConfigError):
    pass


def parse_url(text: str) -> httpx.URL:
    try:
        url = httpx.URL(text)
        if url.scheme in ("http", "https") and url.host and 0 < (url.port or 1) < 65536:
            return url
    except (httpx.InvalidURL, UnicodeError):
        pass
    raise ConfigError("A webhook's URL must look like https://example.org/path.")


def resolve(url: httpx.URL) -> list[str]:
    """The addresses to connect to. Looking the name up a second time could give others."""
    found = socket.getaddrinfo(url.raw_host, url.port, type=socket.SOCK_STREAM)
    addresses = list(dict.fromkeys(str(entry[4][0]) for entry in found))
    if refused := next((it for it in addresses if not is_allowed(it)), None):
        raise PrivateAddress(
            f"{refused} is a private address. An administrator can allow it in BOUNDWATCH_WEBHOOK_NETWORKS."
        )
    return addresses


def is_allowed(text: str) -> bool:
    address = ipaddress.ip_address(text)
    if isinstance(address, ipaddress.IPv6Address):
        translated = ipaddress.IPv4Address(int(address) & 0xFFFFFFFF) if address in _NAT64 else None
        address = address.ipv4_mapped or address.sixtofour or translated or address
    is_public = address.is_global and not address.is_multicast and not address.is_reserved
    return is_public or any(address in network for network in settings.WEBHOOK_NETWORKS)
