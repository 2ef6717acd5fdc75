"""A worker's life: look after the node, make itself heard, and claim one job after another."""

import contextlib
import logging
import random
import threading
import time

from msgspec.structs import replace

from collectors.errors import BoundwatchError
from workers.client import Client, SiteUnavailable, WorkerRefused
from workers.job import run_job_on
from workers.node import Node
from workers.protocol import PRESENCE_SECONDS
from workers.waiting import Stopped, pause

logger = logging.getLogger(__name__)

_FIRST_REST_SECONDS, _LONGEST_REST_SECONDS = 0.5, 10
_GOODBYE_SECONDS = 2


class Worker:
    def __init__(self, client: Client, node: Node, poll_seconds: float) -> None:
        self._client, self._node, self._poll_seconds = client, node, poll_seconds
        self._woken, self._idle, self._ended = threading.Event(), threading.Event(), threading.Event()
        self._is_stopping = False
        self._refusal: WorkerRefused | None = None
        self._complaint = ""
        self._told_trouble: str | None = None

    def stop(self) -> None:
        """Safe in a signal handler. A job in hand is given back."""
        self._is_stopping = True

    def wake(self) -> None:
        """Returns only when there is no job left, so that a busy worker leaves wake-ups to idle ones."""
        self._idle.clear()
        self._woken.set()
        self._idle.wait()

    def run(self) -> None:
        threading.Thread(target=self._stay_present, name="presence", daemon=True).start()
        rest_seconds = _FIRST_REST_SECONDS
        try:
            while not self._should_stop():
                if self._step():
                    rest_seconds = _FIRST_REST_SECONDS
                else:  # which also lets another node have a job that this one gave back
                    pause(rest_seconds, self._should_stop)
                    rest_seconds = min(2 * rest_seconds, _LONGEST_REST_SECONDS)
        except Stopped:
            pass
        finally:
            self._ended.set()
            self._say_goodbye()
        if self._refusal:
            raise self._refusal

    def _should_stop(self) -> bool:
        return self._is_stopping

    def _step(self) -> bool:
        """Do one job, or wait for one. False after a fault."""
        self._node.examine(self._should_stop)
        trouble = self._node.trouble
        if trouble != self._told_trouble and self._say_hello():
            self._told_trouble = trouble
        self._woken.clear()
        try:
            claim = None if trouble else self._client.claim(self._node.describe())
        except SiteUnavailable as error:
            self._complain(str(error))
            return False
        self._complain(trouble and f"Taking no jobs: {trouble}.")
        if claim:
            return run_job_on(self._client, claim, self._node, self._should_stop)
        if not trouble:
            self._idle.set()
            # Uneven, so that a fleet that started together does not ask together.
            seconds = self._poll_seconds * random.uniform(0.8, 1)
            pause(seconds, lambda: self._woken.is_set() or self._should_stop())
        return not trouble

    def _complain(self, complaint: str) -> None:
        if complaint != self._complaint and not self._should_stop():
            logger.log(
                logging.WARNING if complaint else logging.INFO, "%s", complaint or "Taking jobs again."
            )
        self._complaint = complaint

    def _stay_present(self) -> None:
        while not self._ended.wait(PRESENCE_SECONDS * 0.9):
            try:
                if time.monotonic() - self._client.heard_at > PRESENCE_SECONDS:
                    self._say_hello()
            except WorkerRefused as refusal:
                self._refusal = refusal
                self.stop()

    def _say_goodbye(self) -> None:
        """In a thread, so that a site that is away does not hold up the end."""

        def say() -> None:
            with contextlib.suppress(BoundwatchError):
                self._client.hello(replace(self._node.describe(), has_stopped=True))

        if not self._refusal:
            thread = threading.Thread(target=say, name="goodbye", daemon=True)
            thread.start()
            thread.join(_GOODBYE_SECONDS)

    def _say_hello(self) -> bool:
        try:
            self._client.hello(self._node.describe())
        except SiteUnavailable:
            return False  # the next claim says so
        return True
