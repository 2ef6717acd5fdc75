"""The tables as some set of migrations left them, whichever release that was."""

from collections.abc import Iterable
from typing import Any, TypeAlias

from django.db import connection, models
from django.db.migrations.loader import MigrationLoader

from dashboard.base.schema import Migration

Model = type[models.Model]
Field: TypeAlias = "models.Field[Any, Any]"


def models_at(migrations: Iterable[Migration]) -> dict[str, Model]:
    """By table."""
    state = MigrationLoader(None).project_state(sorted(migrations))
    found = state.apps.get_models(include_auto_created=True)
    return {
        it._meta.db_table: it for it in sorted(found, key=lambda it: it._meta.db_table) if not it._meta.proxy
    }


def fields_of(model: Model) -> dict[str, Field]:
    """By column."""
    return {str(field.column): field for field in model._meta.concrete_fields}


def last_id(model: Model) -> int:
    if not model._meta.auto_field:
        return 0
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("SELECT seq FROM sqlite_sequence WHERE name = %s", [model._meta.db_table])
        else:
            cursor.execute(
                "SELECT pg_sequence_last_value(pg_get_serial_sequence(%s, %s)::regclass)", _sequence_of(model)
            )
        given = (cursor.fetchone() or [0])[0] or 0
    return max(int(given), _highest_id(model))


def set_last_id(model: Model, value: int) -> None:
    if not model._meta.auto_field or not (value := max(value, _highest_id(model))):
        return
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("DELETE FROM sqlite_sequence WHERE name = %s", [model._meta.db_table])
            cursor.execute("INSERT INTO sqlite_sequence VALUES (%s, %s)", [model._meta.db_table, value])
        else:
            cursor.execute("SELECT setval(pg_get_serial_sequence(%s, %s), %s)", [*_sequence_of(model), value])


def _highest_id(model: Model) -> int:
    return int(model._base_manager.aggregate(last=models.Max("pk"))["last"] or 0)


def _sequence_of(model: Model) -> list[str]:
    return [connection.ops.quote_name(model._meta.db_table), str(model._meta.pk.column)]
