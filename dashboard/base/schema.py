"""How the database's migrations stand to this release's."""

from functools import cache

from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder

from collectors.errors import ConfigError

Migration = tuple[str, str]  # app and name


@cache
def known_migrations() -> frozenset[Migration]:
    return frozenset(MigrationLoader(None).graph.nodes)


def applied_migrations() -> set[Migration]:
    return set(MigrationRecorder(connection).applied_migrations())


def names(migrations: set[Migration] | frozenset[Migration]) -> str:
    shown = [f"{app}.{name}" for app, name in sorted(migrations)]
    return ", ".join(shown[:3]) + (f" and {len(shown) - 3} more" if len(shown) > 3 else "")


def later_migrations(applied: set[Migration]) -> set[Migration]:
    """Ours that this release does not have."""
    return {it for it in applied - known_migrations() if it[0] == "dashboard"}


def insist_on_known(applied: set[Migration], what: str) -> None:
    if later := later_migrations(applied):
        raise ConfigError(f"{what} is from a later release, which added {names(later)}. Upgrade Boundwatch.")
