"""Set Django up for a command."""

import contextlib
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path

from collectors.errors import BoundwatchError, ConfigError
from workers.home import home
from workers.site_url import site_url


def start_django() -> None:
    import django

    # Not setdefault: a value left by another Django project would point us at its database.
    os.environ["DJANGO_SETTINGS_MODULE"] = "dashboard.site.settings"
    django.setup()


def start_and_migrate() -> None:
    start_django()
    from django.core.management import call_command

    from dashboard.base.schema import applied_migrations, insist_on_known, known_migrations

    with explained_faults(), only_migrator():
        insist_on_known(applied := applied_migrations(), "The database")
        if not applied >= known_migrations():  # `migrate` takes half a second to find nothing to do
            call_command("migrate", verbosity=0, interactive=False, skip_checks=True)


def sqlite_file() -> Path | None:
    """None where the database is PostgreSQL."""
    from dashboard.base.environment import database

    return None if os.environ.get("BOUNDWATCH_DATABASE_URL") else Path(database()["NAME"])


def has_database() -> bool:
    return not (file := sqlite_file()) or file.exists()


def insist_on_a_site() -> None:
    if not has_database():
        raise ConfigError(
            f"There is no site in {home()}. Set BOUNDWATCH_HOME and BOUNDWATCH_DATABASE_URL as for `serve`."
        )


@contextlib.contextmanager
def explained_faults() -> Iterator[None]:
    """A database that is away, damaged or full, and a folder that cannot be written, get one line."""
    from django.db import Error as DatabaseFault

    try:
        yield
    except DatabaseFault as error:
        raise ConfigError(f"Cannot use the database: {str(error).partition(chr(10))[0]}") from None
    except OSError as error:
        raise ConfigError(f"Cannot use {error.filename or 'the disk'}: {error.strerror or error}.") from None


@contextlib.contextmanager
def only_migrator() -> Iterator[None]:
    """Each of the site's processes migrates as it starts, and they are often started together."""
    from dashboard.base.locks import exclusive

    with exclusive("migrate", wait=True):
        yield


@contextlib.contextmanager
def only_server(refusal: str = "Another `serve` is using") -> Iterator[None]:
    with explained_faults():
        lock = (home() / "serve.lock").open("w")
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise BoundwatchError(f"{refusal} {home()}, at {site_url()}.") from None
        yield
