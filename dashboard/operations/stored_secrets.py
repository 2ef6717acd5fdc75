"""The encrypted fields, as they lie in the database."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from cryptography.fernet import InvalidToken
from django.apps import apps
from django.conf import settings
from django.db import models, transaction
from django.db.models.functions import Cast

from dashboard.base.encryption import EncryptedField, cipher_of


class StoredSecret(NamedTuple):
    field: str  # such as "forge token"
    stored: str


def stored_secrets(kinds: Iterable[type[models.Model]]) -> Iterator[StoredSecret]:
    for model, field in _encrypted_fields(kinds):
        name = f"{model._meta.verbose_name} {field.verbose_name}"
        values = model._base_manager.values_list(Cast(field.attname, models.TextField()), flat=True)
        yield from (StoredSecret(name, value) for value in values if value)


def opens(key: str, stored: str) -> bool:
    return _decrypted(key, stored) is not None


def rekeyed(old_key: str, stored: str) -> str:
    """Under the site's own key. What the old one does not open stays as it is."""
    if old_key == settings.ENCRYPTION_KEY or (secret := _decrypted(old_key, stored)) is None:
        return stored
    return cipher_of(settings.ENCRYPTION_KEY).encrypt(secret).decode()


def rekey_all(old_key: str) -> tuple[int, int]:
    """Return how many secrets are now under the site's own key, and how many neither key opens. The site may run."""
    opened = []
    for model, field in _encrypted_fields(apps.get_models()):
        with transaction.atomic():
            rows = model._base_manager.select_for_update(no_key=True)
            for pk, stored in list(rows.values_list("pk", Cast(field.attname, models.TextField()))):
                if stored:
                    new = rekeyed(old_key, stored)
                    rows.filter(pk=pk).update(**{field.attname: models.Value(new, models.TextField())})
                    opened.append(opens(settings.ENCRYPTION_KEY, new))
    return opened.count(True), opened.count(False)


def _encrypted_fields(
    kinds: Iterable[type[models.Model]],
) -> Iterator[tuple[type[models.Model], EncryptedField]]:
    for model in kinds:
        yield from (
            (model, field) for field in model._meta.concrete_fields if isinstance(field, EncryptedField)
        )


def _decrypted(key: str, stored: str) -> bytes | None:
    try:
        return cipher_of(key).decrypt(stored)
    except InvalidToken:
        return None
