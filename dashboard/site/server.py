"""The web server, as `serve` and `web` start it: gunicorn, on a socket that is already bound."""

import ctypes
import logging
import os
import sys
from collections.abc import Callable, Iterable
from typing import Any

from gunicorn.app.base import BaseApplication
from gunicorn.glogging import Logger

from collectors.processes import end_with_parent
from dashboard.base.logs import log_everything

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


class _Log(Logger):  # type: ignore[misc]
    def setup(self, cfg: object) -> None:
        """No handler of its own, so that its lines take the site's format, and lose their secrets."""
        self.error_log.setLevel(logging.WARNING)
        self.error_log.propagate = True


class _Server(BaseApplication):  # type: ignore[misc]
    def load_config(self) -> None:
        settings: dict[str, Any] = {
            "bind": f"fd://{sys.argv[1]}",
            "workers": int(sys.argv[2]) if sys.argv[2:] else 1,
            "threads": 16,
            "timeout": 120,
            "graceful_timeout": 2,
            "logger_class": _Log,
            "control_socket_disable": True,
        }
        for name in settings.keys() & self.cfg.settings:
            self.cfg.set(name, settings[name])

    def load(self) -> Callable[..., Iterable[bytes]]:
        from dashboard.site.wsgi import application, start_pulse

        _keep_freed_memory()
        # After each of a page's queries, its thread waits this long for one that is busy reading a report.
        sys.setswitchinterval(0.001)
        start_pulse(os.getpid())
        return application


def _keep_freed_memory() -> None:
    """A large run is read through buffers of megabytes. glibc would map and fault in each of them anew."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 128 << 20)
        mallopt(_M_ARENA_MAX, 1)  # or each thread would keep that much


if __name__ == "__main__":
    end_with_parent()
    log_everything()
    _Server().run()
