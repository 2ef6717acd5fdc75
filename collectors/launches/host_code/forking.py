"""Share work among the processors by forking, so that each child has the whole program with nothing to pickle.

`multiprocessing` fails inside a Celery task, and loses all of a pool's work when one child runs out of memory.
"""

import contextlib
import fcntl
import gc
import io
import os
import pickle
import struct
import threading
import traceback
from collections.abc import Callable, Iterator, Sequence
from typing import IO, Any, TypeVar

from collectors.processes import end_with_parent

_T = TypeVar("_T")
_R = TypeVar("_R")
_MAX_PROCESSES = 8  # each comes to hold about 100 MB of its own
_NUMBER = struct.Struct("<I")


def in_parallel(work: Callable[[_T], _R], items: Sequence[_T], is_worth_it: bool) -> list[_R | None]:
    """`work(item)` for each, in order; None for one whose process died."""
    count = min(len(items), processors(), _MAX_PROCESSES)
    # A fork could copy a lock that another thread holds.
    if count < 2 or not is_worth_it or threading.active_count() > 1:
        return [work(item) for item in items]
    results: dict[int, _R] = {}
    # The children share one position in this file, so each takes the next item when it is free.
    with _memory_file() as queue:
        queue.write(b"".join(map(_NUMBER.pack, range(len(items)))))
        queue.seek(0)
        while os.lseek(queue.fileno(), 0, os.SEEK_CUR) < len(items) * _NUMBER.size:
            for pid, file in [_fork(work, items, queue.fileno()) for _ in range(count)]:
                os.waitpid(pid, 0)
                with file:
                    results.update(_results_in(file))
    return [results.get(number) for number in range(len(items))]


def processors() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 1


def _fork(work: Callable[[_T], _R], items: Sequence[_T], queue: int) -> tuple[int, IO[bytes]]:
    file = _memory_file()
    if pid := os.fork():
        return pid, file
    try:
        end_with_parent()
        gc.freeze()  # a collection would touch, and so copy, all of the parent's objects
        while number := _take(queue):
            (position,) = _NUMBER.unpack(number)
            file.write(pickle.dumps((position, work(items[position]))))
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(0)


def _take(queue: int) -> bytes:
    fcntl.lockf(queue, fcntl.LOCK_EX)
    try:
        return os.read(queue, _NUMBER.size)
    finally:
        fcntl.lockf(queue, fcntl.LOCK_UN)


def _results_in(file: IO[bytes]) -> Iterator[tuple[int, Any]]:
    file.seek(0)
    data = io.BytesIO(file.read())
    with contextlib.suppress(EOFError, pickle.UnpicklingError):
        while True:
            yield pickle.load(data)


def _memory_file() -> IO[bytes]:
    return os.fdopen(os.memfd_create("boundwatch-host-code"), "w+b", buffering=0)
