"""Locks that hold across all the site's processes and hosts. A process that dies lets go of its own."""

import contextlib
import fcntl
import hashlib
from collections.abc import Iterator

from django.db import Error as DatabaseFault
from django.db import connection

from workers.home import home


@contextlib.contextmanager
def exclusive(name: str, *, wait: bool = False) -> Iterator[bool]:
    """Yield whether this process now holds the lock. With `wait`, it always does."""
    with (_advisory_lock if connection.vendor == "postgresql" else _file_lock)(name, wait) as is_held:
        yield is_held


@contextlib.contextmanager
def _advisory_lock(name: str, wait: bool) -> Iterator[bool]:
    key = int.from_bytes(hashlib.sha256(name.encode()).digest()[:8], signed=True)
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT {'pg_advisory_lock' if wait else 'pg_try_advisory_lock'}(%s)", [key])
        is_held = cursor.fetchone()[0] is not False
    try:
        yield is_held
    finally:
        try:
            if is_held:
                with connection.cursor() as cursor:
                    cursor.execute("SELECT pg_advisory_unlock(%s)", [key])
        except DatabaseFault:
            connection.close()  # which also lets go of it


@contextlib.contextmanager
def _file_lock(name: str, wait: bool) -> Iterator[bool]:
    """SQLite has no named locks, and all its users share the home folder."""
    (folder := home() / "locks").mkdir(exist_ok=True)
    with (folder / name).open("w") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            is_held = False
        else:
            is_held = True
        yield is_held
