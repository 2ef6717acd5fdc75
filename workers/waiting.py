"""Pauses that end as soon as the work is called off."""

import time
from collections.abc import Callable

_LOOK_SECONDS = 0.05


class Stopped(Exception):
    """The job was cancelled, or the worker is shutting down."""


def pause(seconds: float, is_over: Callable[[], bool]) -> None:
    """It polls, since a signal handler cannot safely set an event on which its own thread waits."""
    end = time.monotonic() + seconds
    while not is_over() and (left := end - time.monotonic()) > 0:
        time.sleep(min(left, _LOOK_SECONDS))
