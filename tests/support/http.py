"""An HTTP server on loopback, which a test can stop and start again."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl

from tests.support.services import free_port


class Request(NamedTuple):
    method: str
    path: str
    query: dict
    headers: object
    body: bytes

    @property
    def json(self):
        return json.loads(self.body) if self.body else None


class Server:
    """It keeps what it is sent. Each of `faults`, a status with its headers, answers one request first."""

    def __init__(self):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.requests, self.faults, self._errors = [], [], []

    def answer(self, request):
        return 200, {}

    def _respond(self, handler):
        path, _, query = handler.path.partition("?")
        body = handler.rfile.read(int(handler.headers.get("Content-Length", 0)))
        self.requests.append(
            request := Request(handler.command, path, dict(parse_qsl(query)), handler.headers, body)
        )
        try:
            (status, headers), content = (self.faults.pop(0), {}) if self.faults else self._answered(request)
        except Exception as error:
            self._errors.append(error)
            (status, headers), content = (500, {}), {}
        body = json.dumps(content).encode()
        handler.send_response(status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(body),
            **headers,
        }.items():
            handler.send_header(name, str(value))
        handler.end_headers()
        handler.wfile.write(body)

    def _answered(self, request):
        status, content = self.answer(request)
        return (status, {}), content

    def start(self):
        methods = {
            f"do_{it}": lambda handler: self._respond(handler) for it in ("GET", "POST", "PUT", "PATCH")
        }
        handler = type("Handler", (BaseHTTPRequestHandler,), {**methods, "log_message": lambda *_: None})
        self._server = ThreadingHTTPServer(("127.0.0.1", self.port), handler)
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def stop(self):
        self._server.shutdown()
        self._server.server_close()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()
        if self._errors:
            raise self._errors[0]
