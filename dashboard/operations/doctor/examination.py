"""Which checks a machine gets, and in what order."""

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

from django.db import Error as DatabaseFault

from collectors.errors import BoundwatchError
from dashboard.base.keys import lend_missing_keys
from dashboard.base.startup import start_django
from dashboard.operations.doctor import machine, node, services
from dashboard.operations.doctor.diagnosis import Diagnosis
from dashboard.operations.doctor.settings import bad_site_settings, risky_settings
from workers.home import home_path

_CONNECT_SECONDS = "10"


def examine(production: bool) -> Iterator[Diagnosis]:
    home = home_path()
    has_home = os.path.isdir(home)  # noqa: PTH112 - it never raises
    is_site = bool(os.environ.get("BOUNDWATCH_DATABASE_URL")) or os.path.exists(home / "boundwatch.sqlite3")  # noqa: PTH110
    # Reading a setting would make the folder.
    with contextlib.nullcontext() if has_home else machine.scratch_home():
        if is_site or production:
            yield from _guarded("site", partial(_site, production, is_site))
        yield from _guarded("broker", services.broker)
        yield from _guarded("settings", partial(_node, home, is_site or production))


def _site(production: bool, has_database: bool) -> Iterator[Diagnosis]:
    bad = list(bad_site_settings())
    yield from [*bad, *risky_settings(production)] or [Diagnosis("ok", "settings", "The site's are valid")]
    if bad:
        yield Diagnosis(
            "warn", "site", "Its database and mail were not looked at", "Mend the settings first."
        )
        return
    os.environ.setdefault("PGCONNECT_TIMEOUT", _CONNECT_SECONDS)
    lend_missing_keys()
    start_django()
    if has_database:
        yield from _guarded("database", _records)
    yield from _guarded("smtp", services.mail_server)


def _records() -> Iterator[Diagnosis]:
    from dashboard.operations.doctor import records

    yield (database := records.database())
    if database.level == "ok":
        for check in (records.secrets, records.fetches, records.forges, records.queues, records.outbox):
            yield from check()


def _node(home: Path, is_site: bool) -> Iterator[Diagnosis]:
    options = node.worker_options()
    if not is_site:
        yield Diagnosis("ok", "settings", f"A worker's are valid. There is no database in {home}")
        joining = (options[name] for name in ("url", "token", "token_file"))
        yield from _guarded("dashboard", partial(node.dashboard, *joining))
    yield from _guarded("disk", partial(machine.disk, home, *([] if is_site else [options["free_bytes"]])))
    yield from _guarded("git", machine.git)
    yield from _guarded(
        "sandbox", partial(machine.builds, not is_site, options["require_sandbox"], options["container"])
    )
    yield from _guarded("gpu", partial(machine.gpu, not is_site, options["gpu"]))


def _guarded(part: str, check: Callable[[], Iterable[Diagnosis]]) -> Iterator[Diagnosis]:
    """One check that cannot be made hides no other."""
    try:
        yield from check()
    except BoundwatchError as error:
        yield Diagnosis("fail", part, str(error))
    except DatabaseFault as error:
        is_sqlite = not os.environ.get("BOUNDWATCH_DATABASE_URL")
        remedy = (
            "Look at its disk and rights, or restore a backup."
            if is_sqlite
            else "Start it, or mend BOUNDWATCH_DATABASE_URL."
        )
        yield Diagnosis("fail", part, f"It cannot be used: {str(error).partition(chr(10))[0]}", remedy)
    except OSError as error:
        yield Diagnosis("fail", part, f"It could not be looked at: {error}", "Mend that, and run this again.")
