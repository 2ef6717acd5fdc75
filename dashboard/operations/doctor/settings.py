"""Each setting is read on its own, so that one run names every bad one."""

import stat
from collections.abc import Callable, Iterator
from functools import partial

from collectors.errors import ConfigError
from dashboard.base import environment
from dashboard.base.keys import KEY_NAMES, key_file, known_key
from dashboard.base.production import unsafe_settings
from dashboard.base.retention_policy import read_policy
from dashboard.operations.doctor.diagnosis import Diagnosis
from workers.logs import log_formatter

_SITE_SETTINGS: tuple[Callable[[], object], ...] = (
    environment.database,
    environment.smtp,
    environment.public_host,
    environment.provider,
    partial(environment.number, "BOUNDWATCH_PROXIES", 0),
    partial(environment.number, "BOUNDWATCH_LEASE_SECONDS", 60, least=1),
    partial(environment.networks, "BOUNDWATCH_WEBHOOK_NETWORKS"),
    partial(environment.switch, "BOUNDWATCH_SHARED_WORKER_TOKEN", default=True),
    read_policy,
    log_formatter,
    *(partial(known_key, name) for name in KEY_NAMES),
)


def bad_site_settings() -> Iterator[Diagnosis]:
    for read in _SITE_SETTINGS:
        try:
            read()
        except ConfigError as error:
            yield Diagnosis("fail", "settings", str(error))


def risky_settings(production: bool) -> Iterator[Diagnosis]:
    for fault in unsafe_settings(has_worker=False) if production else ():
        yield Diagnosis("fail", "settings", fault)
    for path in (it for it in map(key_file, KEY_NAMES) if it.exists()):
        if path.stat().st_mode & stat.S_IROTH and path.parent.stat().st_mode & stat.S_IXOTH:
            yield Diagnosis("fail", "settings", f"Every user can read {path}", "Run `chmod 600` on it.")
