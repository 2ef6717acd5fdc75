"""The encrypted fields, as they lie in the database."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from django.conf import settings
from django.db import models
from django.db.models.functions import Cast

from dashboard.base.encryption import EncryptedField, Unreadable


class StoredSecret(NamedTuple):
    field: str  # such as "forge token"
    stored: str


def stored_secrets(kinds: Iterable[type[models.Model]]) -> Iterator[StoredSecret]:
    for model in kinds:
        for field in (it for it in model._meta.concrete_fields if isinstance(it, EncryptedField)):
            name = f"{model._meta.verbose_name} {field.verbose_name}"
            values = model._base_manager.values_list(Cast(field.attname, models.TextField()), flat=True)
            yield from (StoredSecret(name, it) for it in values if it)


def opens(key: str, stored: str) -> bool:
    return not isinstance(_decrypted(key, stored), Unreadable)


def rekeyed(old_key: str, stored: str) -> str:
    """Under the site's own key. What the old one does not open stays as it is."""
    if old_key == settings.ENCRYPTION_KEY:
        return stored
    return str(EncryptedField().get_prep_value(_decrypted(old_key, stored)))


def _decrypted(key: str, stored: str) -> str | None:
    with _encryption_key(key):
        return EncryptedField().from_db_value(stored)


@contextlib.contextmanager
def _encryption_key(key: str) -> Iterator[None]:
    """Only for commands, which have one thread."""
    own, settings.ENCRYPTION_KEY = settings.ENCRYPTION_KEY, key
    try:
        yield
    finally:
        settings.ENCRYPTION_KEY = own
