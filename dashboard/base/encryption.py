"""Secrets that must be read back, such as a forge's token, are encrypted in the database."""

import base64
import hashlib
from typing import TYPE_CHECKING, Any

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings
from django.db import models

if TYPE_CHECKING:
    _TextField = models.TextField[str, str]
else:
    _TextField = models.TextField


class Unreadable(str):
    """What another key encrypted. It reads as empty, and is written back as it was."""

    stored: str


class EncryptedField(_TextField):
    def get_prep_value(self, value: Any) -> Any:
        if isinstance(value, Unreadable):
            return value.stored
        return _cipher().encrypt(value.encode()).decode() if value else value

    def from_db_value(self, value: str | None, *_: object) -> str | None:
        try:
            return _cipher().decrypt(value).decode() if value else value
        except InvalidToken:
            unreadable = Unreadable()
            unreadable.stored = value or ""
            return unreadable


def cipher_of(key: str) -> Fernet:
    return Fernet(base64.urlsafe_b64encode(hashlib.sha256(key.encode()).digest()))


def _cipher() -> MultiFernet:
    """It writes with the first key, and reads with either."""
    return MultiFernet(
        cipher_of(key) for key in (settings.ENCRYPTION_KEY, settings.OLD_ENCRYPTION_KEY) if key
    )
