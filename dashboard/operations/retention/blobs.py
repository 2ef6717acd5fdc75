"""Remove blobs that nothing points at."""

import time
from collections.abc import Iterator
from typing import Any

from django.apps import apps
from django.db import OperationalError, connection, transaction
from django.db.models import QuerySet
from psycopg.errors import LockNotAvailable

from dashboard.models.history import Blob

_MOST_AT_A_TIME = 500
_HOLD_SECONDS = 0.25  # all that reads a blob waits meanwhile
_TRIES_FOR_THE_LOCK = 8


def remove_orphans() -> tuple[int, bool]:
    """How many, and whether that was all. A difference goes first, and then the blob that it needed."""
    removed, count = 0, 10
    while orphans := list(Blob.objects.values_list("pk", flat=True).difference(*_references())):
        while orphans:
            if not (outcome := _remove_when_free(orphans[-count:])):
                return removed, False
            del orphans[-count:]
            removed, seconds = removed + outcome[0], outcome[1]
            # The database checks each deletion against every run, so the cost grows with the history.
            count = min(2 * count, _MOST_AT_A_TIME) if seconds < _HOLD_SECONDS else max(count // 2, 1)
            time.sleep(seconds)
    return removed, True


def _remove_when_free(digests: list[str]) -> tuple[int, float] | None:
    """How many, and the seconds for which it held the lock."""
    for _ in range(_TRIES_FOR_THE_LOCK):
        try:
            with transaction.atomic():
                _wait_for_readers()
                started = time.monotonic()
                used = {digest for column in _references(digests) for digest in column}
                count, _kinds = Blob.objects.filter(pk__in=set(digests) - used).only("pk").delete()
            return count, time.monotonic() - started
        except OperationalError as error:
            if not isinstance(error.__cause__, LockNotAvailable):
                raise
            time.sleep(_HOLD_SECONDS)
    return None


def _wait_for_readers() -> None:
    """An ingest that has found a blob by its digest points at it only later, and until then holds no row's lock.

    It does hold a reader's lock on the table. SQLite runs one such transaction at a time.
    """
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute(f"SET LOCAL lock_timeout = {int(1000 * _HOLD_SECONDS)}")
            cursor.execute(f"LOCK TABLE {Blob._meta.db_table} IN ACCESS EXCLUSIVE MODE")


def _references(among: list[str] | None = None) -> Iterator[QuerySet[Any, str]]:
    """Found from the models, so that a new field is never overlooked."""
    for model in apps.get_models():
        for field in (it for it in model._meta.concrete_fields if it.related_model is Blob):
            condition = {f"{field.name}__in": among} if among else {f"{field.name}__isnull": False}
            yield model._base_manager.filter(**condition).values_list(field.attname, flat=True)
