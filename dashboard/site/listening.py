"""The socket on which the web server listens."""

import errno
import os
import socket
import time

import httpx

from collectors.errors import BoundwatchError
from workers.site_url import recorded_site_url

_LINGERING_SECONDS = 10


def own_url(listener: socket.socket) -> str:
    address, port = listener.getsockname()[:2]
    address = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)
    # The site answers only to names that it knows.
    os.environ["BOUNDWATCH_HOSTS"] = (
        f"{os.environ.get('BOUNDWATCH_HOSTS', '')} {f'[{address}]' if ':' in address else address}"
    )
    return f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"


def listen(host: str, port: int) -> socket.socket:
    try:
        return _bind(host, port)
    except OSError as error:
        if error.errno not in (errno.EADDRINUSE, errno.EACCES):
            raise BoundwatchError(
                f'Cannot listen on "{host}". Give --host an address of this machine.'
            ) from None
        cause = (
            "is in use"
            if error.errno == errno.EADDRINUSE
            else f"cannot be used ({os.strerror(error.errno or 0)})"
        )
        raise BoundwatchError(f"Port {port} {cause}. Choose another with --port.") from None


def _bind(host: str, port: int) -> socket.socket:
    """The web server of a `serve` that was killed holds the port until it has ended its requests."""
    was_ours = (recorded_site_url() or "").endswith(f":{port}")
    deadline = time.monotonic() + _LINGERING_SECONDS * was_ours
    while True:
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            return socket.create_server((host, port), family=family, backlog=1024)
        except OSError as error:
            if error.errno != errno.EADDRINUSE or time.monotonic() >= deadline:
                raise
        time.sleep(0.1)


def answers(site: httpx.Client) -> bool:
    try:
        return site.get("/healthz", headers={"Connection": "close"}).is_success
    except httpx.HTTPError:
        return False
