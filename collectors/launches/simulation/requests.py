"""Take the questions that native/ask.h puts to a simulated device, and send back the answers."""

import contextlib
import os
import socket
import socketserver
import struct
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

_HEADER = struct.Struct("<24sq16qQQ")
_MAX_BYTES = 1 << 31
_PATIENCE_SECONDS = 30  # for a process that stops in the middle of a question
_POLL_SECONDS = 0.02


class Request(NamedTuple):
    topic: str
    process: int
    numbers: Sequence[int]  # always 16
    text: str
    data: bytes


Answer = bytes | Sequence[int]


def as_bytes(numbers: Sequence[int]) -> bytes:
    return struct.pack(f"<{len(numbers)}q", *numbers)


@contextlib.contextmanager
def serving(path: Path, answer: Callable[[Request], Answer]) -> Iterator[None]:
    """One question at a time, so `answer` needs no lock."""

    class Handler(socketserver.StreamRequestHandler):
        timeout = _PATIENCE_SECONDS

        def handle(self) -> None:
            # The process may be killed at any moment.
            with contextlib.suppress(OSError, struct.error):
                topic, process, *numbers, text_size, size = _HEADER.unpack(self.rfile.read(_HEADER.size))
                text, data = (self.rfile.read(min(it, _MAX_BYTES)) for it in (text_size, size))
                if (len(text), len(data)) == (text_size, size):
                    name = topic.rstrip(b"\0").decode(errors="replace")
                    reply = answer(Request(name, process, numbers, os.fsdecode(text), data))
                    content = reply if isinstance(reply, bytes) else as_bytes(reply)
                    self.wfile.write(as_bytes([len(content)]) + content)

    class Server(socketserver.UnixStreamServer):
        request_queue_size = socket.SOMAXCONN

    with Server(str(path), Handler) as server:
        thread = threading.Thread(target=server.serve_forever, args=(_POLL_SECONDS,))
        thread.start()
        try:
            yield
        finally:
            server.shutdown()
            thread.join()
