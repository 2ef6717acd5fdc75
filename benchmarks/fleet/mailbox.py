"""A real SMTP server on loopback, which can be away, or refuse some of its mail."""

import email
import email.policy
import random
from collections import defaultdict

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import SMTP, Envelope, Session

from benchmarks.fleet.backing import unused_port

_REFUSALS = ("451 4.3.0 Try again later", "554 5.7.1 Relay access denied")


class Mailbox:
    def __init__(self, seed: int) -> None:
        self._port, self._dice = unused_port(), random.Random(seed)
        self.url = f"smtp://127.0.0.1:{self._port}"
        self.refused_share, self.refusals = 0.0, 0
        self.received: dict[str, list[tuple[str, str]]] = defaultdict(list)  # each reader's ids and subjects
        self._controller: Controller | None = None

    def start(self) -> None:
        if not self._controller:
            self._controller = Controller(self, hostname="127.0.0.1", port=self._port, ready_timeout=30)
            self._controller.start()

    def close(self) -> None:
        if self._controller:
            self._controller.stop()
            self._controller = None

    async def handle_DATA(self, server: SMTP, session: Session, envelope: Envelope) -> str:
        if self._dice.random() < self.refused_share:
            self.refusals += 1
            return self._dice.choice(_REFUSALS)
        message = email.message_from_bytes(envelope.original_content or b"", policy=email.policy.default)
        self.received[str(message["To"])].append((str(message["Message-ID"]), str(message["Subject"])))
        return "250 OK"
