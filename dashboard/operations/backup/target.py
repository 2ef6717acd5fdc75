"""The database that a backup is restored into."""

from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor

from collectors.errors import ConfigError
from dashboard.base.schema import Migration

_OUR_PREFIXES = ("dashboard_", "auth_", "django_")
# `migrate` alone fills these.
_BOOKKEEPING = ("django_migrations", "django_content_type", "auth_permission")


def insist_on_empty() -> None:
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            if not table.startswith(_OUR_PREFIXES):
                raise ConfigError(
                    f'The database has another program\'s table, "{table}". Restore into a new one.'
                )
            cursor.execute(f"SELECT 1 FROM {connection.ops.quote_name(table)} LIMIT 1")
            if cursor.fetchone() and table not in _BOOKKEEPING:
                raise ConfigError(
                    f'The database is not empty: "{table}" has rows. Restore into a new database, '
                    "or with SQLite into a new BOUNDWATCH_HOME."
                )


def make_tables(migrations: list[Migration]) -> None:
    """As the backup's release had them. Any that are there are empty, and may be of a later one."""
    cascade = " CASCADE" if connection.vendor == "postgresql" else ""
    with connection.constraint_checks_disabled(), transaction.atomic(), connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f"DROP TABLE {connection.ops.quote_name(table)}{cascade}")
    executor = MigrationExecutor(connection)
    graph = executor.loader.graph
    order = dict.fromkeys(step for migration in migrations for step in graph.forwards_plan(migration))
    executor.migrate(migrations, plan=[(graph.nodes[step], False) for step in order])
