"""Talk to the probe's child with a time limit, and start another when one kernel brings it down."""

import contextlib
import os
import select
import subprocess
import time
from collections.abc import Sequence
from typing import TypeVar

import msgspec

from collectors.probe.protocol import LENGTH, Answer, Hello, Request, Trial, frame

_Message = TypeVar("_Message", Hello, Answer)

START_SECONDS = 120.0
TRIAL_SECONDS = 30.0
GPU_LOST = "the GPU stopped answering"
# After this many in a row, the fault is the GPU's and not a kernel's.
_MAX_CONSECUTIVE_FAULTS = 3


class _ChildLost(Exception):
    pass


class Session:
    def __init__(self, command: Sequence[str], trial_seconds: float = TRIAL_SECONDS) -> None:
        self._command, self._trial_seconds = command, trial_seconds
        self._child: subprocess.Popen[bytes] | None = None
        self._unread = bytearray()
        self._faults = 0

    def start(self) -> Hello:
        self._child = subprocess.Popen(
            self._command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, bufsize=0
        )
        try:
            hello = self._receive(Hello, START_SECONDS)
        except _ChildLost as error:
            hello = Hello(None, f"the probe did not start: {error}")
        if hello.gpu is None:
            self.close()
        return hello

    def close(self) -> None:
        child, self._child = self._child, None
        self._unread.clear()
        if child and child.stdin and child.stdout:
            child.kill()
            child.stdin.close()
            child.stdout.close()
            # A process that is stuck in the driver cannot be reaped.
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(5)

    def run(self, cubin: bytes, trials: list[Trial]) -> list[Answer]:
        """One answer for each trial, whatever happens."""
        answers: list[Answer] = []
        while remaining := trials[len(answers) :]:
            if self._faults >= _MAX_CONSECUTIVE_FAULTS or not (self._child or self.start().gpu):
                self._faults = _MAX_CONSECUTIVE_FAULTS
                return answers + [Answer(GPU_LOST, was_tried=False)] * len(remaining)
            try:
                self._send(frame(Request(cubin, remaining)))
                for _ in remaining:
                    answer = self._receive(Answer, self._trial_seconds)
                    if answer.is_last:
                        raise _ChildLost(answer.error)
                    answers.append(answer)
                    self._faults = 0
            except _ChildLost as error:
                # One kernel that fails in each of its shapes is one fault.
                symbol = trials[len(answers)].symbol
                while len(answers) < len(trials) and trials[len(answers)].symbol == symbol:
                    answers.append(Answer(str(error), was_tried=False))
                self._faults += 1
                self.close()
        return answers

    def _send(self, data: bytes) -> None:
        assert self._child and self._child.stdin
        pipe, unsent = self._child.stdin.fileno(), memoryview(data)
        os.set_blocking(pipe, False)
        while len(unsent):
            if not select.select([], [pipe], [], self._trial_seconds)[1]:
                raise _ChildLost(f"the probe gave no answer in {self._trial_seconds:g} s")
            try:
                unsent = unsent[os.write(pipe, unsent) :]
            except BrokenPipeError:
                raise _ChildLost("the probe crashed") from None

    def _receive(self, kind: type[_Message], seconds: float) -> _Message:
        deadline = time.monotonic() + seconds
        (length,) = LENGTH.unpack(self._take(LENGTH.size, deadline, seconds))
        return msgspec.msgpack.decode(self._take(length, deadline, seconds), type=kind)

    def _take(self, size: int, deadline: float, seconds: float) -> bytes:
        assert self._child and self._child.stdout
        pipe = self._child.stdout.fileno()
        while len(self._unread) < size:
            if not select.select([pipe], [], [], max(deadline - time.monotonic(), 0))[0]:
                raise _ChildLost(f"the probe gave no answer in {seconds:g} s")
            if not (chunk := os.read(pipe, 65536)):
                raise _ChildLost("the probe crashed")
            self._unread += chunk
        taken = bytes(self._unread[:size])
        del self._unread[:size]
        return taken
