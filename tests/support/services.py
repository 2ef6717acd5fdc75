"""Real servers on loopback, each started for one test."""

import contextlib
import email
import email.policy
import os
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

from aiosmtpd.controller import Controller

from tests.support.tools import need, program


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_for(condition, seconds=120):
    """The longer it has waited, the less it asks: asking takes the processor from what it waits for."""
    started = time.monotonic()
    while not (result := condition()):
        waited = time.monotonic() - started
        assert waited < seconds, "gave up waiting"
        time.sleep(min(0.05 + waited / 10, 0.5))
    return result


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def running_with(word):
    """The ids of the processes that have this word on their command line."""
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            if word.encode() in path.read_bytes().split(b"\0"):
                found.append(int(path.parent.name))
    return found


@contextlib.contextmanager
def _server(command, is_ready, **options):
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options
    ) as process:
        try:
            wait_for(lambda: process.poll() is not None or is_ready())
            assert process.poll() is None, f"{command[0]} did not start"
            yield
        finally:
            process.terminate()


@contextlib.contextmanager
def redis(certificate=None):
    """With a file that holds a certificate and its key, it speaks TLS alone."""
    port = free_port()
    tls = ["--tls-port", str(port), "--tls-auth-clients", "no", "--tls-cert-file", certificate]
    command = [
        program("redis-server", "Debian's redis-server"),
        *(["--port", "0", *tls, "--tls-key-file", certificate] if certificate else ["--port", str(port)]),
        "--bind",
        "127.0.0.1",
        "--save",
        "",
    ]
    with _server(command, lambda: is_listening(port)):
        yield f"{'rediss' if certificate else 'redis'}://127.0.0.1:{port}/0"


@contextlib.contextmanager
def postgres():
    installed = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), shutil.which("initdb")]
    tools = Path(need(next(filter(None, installed), None), "PostgreSQL (Debian's postgresql)")).parent
    port = free_port()
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        options = {"cwd": folder}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            shutil.chown(folder, "nobody")
            options["user"] = "nobody"
        create = [
            tools / "initdb",
            "-D",
            "data",
            "-U",
            "tester",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "--no-locale",
            "-N",
        ]
        subprocess.run(create, check=True, capture_output=True, **options)
        start = [tools / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", folder, "-F"]
        ready = [tools / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(port)]
        with _server(start, lambda: subprocess.run(ready).returncode == 0, **options):
            yield f"postgres://tester@127.0.0.1:{port}/postgres"


class Inbox:
    """An SMTP server that keeps what it is sent."""

    def __init__(self):
        self.port = free_port()
        self.url = f"smtp://127.0.0.1:{self.port}"
        self.messages = []
        self.reply = "250 OK"
        self.recipient_reply = "250 OK"

    async def handle_RCPT(self, server, session, envelope, address, options):
        if self.recipient_reply.startswith("250"):
            envelope.rcpt_tos.append(address)
        return self.recipient_reply

    async def handle_DATA(self, server, session, envelope):
        if self.reply.startswith("250"):
            self.messages.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return self.reply

    def __enter__(self):
        self._controller = Controller(self, hostname="127.0.0.1", port=self.port, ready_timeout=30)
        self._controller.start()
        return self

    def __exit__(self, *_):
        self._controller.stop()
