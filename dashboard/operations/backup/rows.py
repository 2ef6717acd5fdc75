"""Rows, in a form that either database takes. They pass by the models' own `save`, which would set new times."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import msgspec
from django.db import connection, models
from django.db.models.functions import Cast

from dashboard.base.encryption import EncryptedField
from dashboard.operations.backup.tables import Field, Model, fields_of

_CHUNK_BYTES = 4 << 20
_ROWS_AT_A_TIME, _LARGE_ROWS_AT_A_TIME = 1000, 32
# As text, a secret stays encrypted, and JSON's null stays apart from SQL's.
_AS_STORED = (EncryptedField, models.JSONField)


def read_chunks(model: Model) -> Iterator[tuple[int, bytes]]:
    """Each with its number of rows."""
    fields = fields_of(model).values()
    columns = [
        Cast(it.attname, models.TextField()) if isinstance(it, _AS_STORED) else it.attname for it in fields
    ]
    is_large = any(isinstance(it, models.BinaryField) for it in fields)
    rows = model._base_manager.order_by("pk").values_list(*columns)
    chunk, size = [], 0
    for row in rows.iterator(_LARGE_ROWS_AT_A_TIME if is_large else _ROWS_AT_A_TIME):
        chunk.append(msgspec.Raw(msgspec.msgpack.encode(row)))
        if (size := size + len(chunk[-1])) >= _CHUNK_BYTES:
            yield len(chunk), msgspec.msgpack.encode(chunk)
            chunk, size = [], 0
    if chunk:
        yield len(chunk), msgspec.msgpack.encode(chunk)


def write_chunk(model: Model, columns: list[str], chunk: bytes, rekey: Callable[[str], str]) -> int:
    fields, quote = fields_of(model), connection.ops.quote_name
    converters = [_converter(fields[column], rekey) for column in columns]
    rows = [
        [None if value is None else convert(value) for convert, value in zip(converters, row, strict=True)]
        for row in msgspec.msgpack.decode(chunk, type=list[list[Any]])
    ]
    names, places = ", ".join(map(quote, columns)), ", ".join(["%s"] * len(columns))
    with connection.cursor() as cursor:
        cursor.executemany(f"INSERT INTO {quote(model._meta.db_table)} ({names}) VALUES ({places})", rows)
    return len(rows)


def _converter(field: Field, rekey: Callable[[str], str]) -> Callable[[Any], Any]:
    # SQLite may hold a NUL, which PostgreSQL takes neither in text nor in JSON.
    takes_nul = connection.vendor == "sqlite"
    if isinstance(field, EncryptedField):
        return rekey
    if isinstance(field, models.JSONField):
        return str if takes_nul else _json_without_nul
    if isinstance(field, models.TextField | models.CharField):
        return str if takes_nul else lambda text: text.replace("\0", "?")
    return partial(field.get_db_prep_save, connection=connection)


def _json_without_nul(text: str) -> str:
    return text.replace("\\\\", "\\u005c").replace("\\u0000", "?")
