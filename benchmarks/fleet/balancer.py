"""A load balancer on loopback: each connection goes to the next server that takes it."""

import contextlib
import select
import socket
import socketserver
import threading
from itertools import count


class Balancer(socketserver.ThreadingTCPServer):
    daemon_threads, allow_reuse_address, request_queue_size = True, True, 256

    def __init__(self, port: int, server_ports: list[int]) -> None:
        super().__init__(("127.0.0.1", port), socketserver.BaseRequestHandler)
        self._ports, self._turns = server_ports, count()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def finish_request(self, request: socket.socket, client_address: object) -> None:  # type: ignore[override]
        first = next(self._turns) % len(self._ports)
        for port in self._ports[first:] + self._ports[:first]:
            try:
                server = socket.create_connection(("127.0.0.1", port))
            except OSError:
                continue
            with server, contextlib.suppress(OSError):
                _relay({request: server, server: request})
            return

    def close(self) -> None:
        self.shutdown()
        self.server_close()


def _relay(others: dict[socket.socket, socket.socket]) -> None:
    while True:
        for end in select.select(list(others), [], [])[0]:
            if not (data := end.recv(1 << 16)):
                return
            others[end].sendall(data)
