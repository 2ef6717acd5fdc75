"""A server under test, and the time of one request to it."""

import contextlib
import socket
import subprocess
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import httpx

from benchmarks.fleet.backing import until


class Served:
    def __init__(self, command: Callable[[int], list[str]], env: Mapping[str, str], log: Path) -> None:
        """`command` takes the descriptor of a socket that is already bound."""
        with socket.create_server(("127.0.0.1", 0)) as listener, log.open("ab") as output:
            descriptor, port = listener.fileno(), listener.getsockname()[1]
            self._process = subprocess.Popen(
                command(descriptor), env=env, pass_fds=[descriptor], stdout=output, stderr=output
            )
        # A new connection each time: otherwise only the slower of two that take turns would find its own closed.
        self.http = httpx.Client(
            base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=600, headers={"Connection": "close"}
        )
        until(lambda: self._process.poll() is not None or self._answers(), "a server")
        if self._process.poll() is not None:
            raise SystemExit(f"A server did not start:\n{log.read_text()[-3000:]}")

    def seconds(self, path: str, method: str = "GET", **options: Any) -> float:
        """Until the last byte of the answer. Making the request ready does not count."""
        request = self.http.build_request(method, path, **options)
        started = time.perf_counter()
        response = self.http.send(request)
        seconds = time.perf_counter() - started
        response.raise_for_status()
        return seconds

    def close(self) -> None:
        self.http.close()
        self._process.terminate()
        self._process.wait()

    def _answers(self) -> bool:
        with contextlib.suppress(httpx.HTTPError):
            return self.http.get("/", timeout=5).status_code < 500
        return False


def milliseconds(seconds: float) -> str:
    return f"{1000 * seconds:,.{0 if seconds >= 0.1 else 1}f} ms"
