"""The site's log: which job and project a line is about, and never a secret."""

import contextlib
import logging
import re
import threading

from django.conf import settings
from django.core.exceptions import ObjectDoesNotExist
from django.db import Error as DatabaseFault

from collectors.checkouts.git import without_credentials
from dashboard.base.keys import KEY_NAMES
from workers.logs import JsonFormatter, log_formatter

EMBEDDED_WORKER = "embedded"  # the name of the worker that `serve` runs


# Django and gunicorn name the path of a request that fails, and in these the path is the secret.
_LINKS = re.compile(r"(/sign-in/(?!provider/)|/unsubscribe/|\bbw_(?=[\w-]{40}))[\w:%.-]+")
_QUERY_SECRETS = re.compile(r"([?&](?:code|state|token|password)=)[\w:%.~+/-]+")
_SHORTEST_KEY = 8  # a shorter one would hide ordinary words


class SiteFormatter(logging.Formatter):
    def __init__(self) -> None:
        super().__init__()
        self._inner = log_formatter()

    def format(self, record: logging.LogRecord) -> str:
        for name, value in _subject_of(record).items():
            vars(record).setdefault(name, value)
        record.msg, record.args = without_secrets(record.getMessage()), None
        if record.exc_info and record.exc_info[0]:
            text, record.exc_info = without_secrets(self.formatException(record.exc_info)), None
            vars(record)["exception" if is_json() else "exc_text"] = text
        return self._inner.format(record)


def is_json() -> bool:
    return isinstance(log_formatter(), JsonFormatter)


def without_secrets(text: str) -> str:
    for name in (*KEY_NAMES, "old_encryption_key") if settings.configured else ():
        if len(key := getattr(settings, name.upper()) or "") >= _SHORTEST_KEY:
            text = text.replace(key, "[hidden]")
    return _QUERY_SECRETS.sub(r"\1[hidden]", _LINKS.sub(r"\1[hidden]", without_credentials(text)))


def log_everything() -> None:
    """Python would print warnings and a thread's last exception past the formatter."""

    def on_exception(fault: threading.ExceptHookArgs) -> None:
        logging.getLogger("dashboard").error("A thread failed.", exc_info=fault.exc_value)

    handler = logging.StreamHandler()
    handler.setFormatter(SiteFormatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    threading.excepthook = on_exception


def described(error: BaseException) -> str:
    return f"{type(error).__name__}: {str(error).partition(chr(10))[0]}"


def _subject_of(record: logging.LogRecord) -> dict[str, object]:
    """From the request that Django attaches, or from a project or a row of the outbox among the arguments."""
    route = getattr(getattr(getattr(record, "request", None), "resolver_match", None), "kwargs", {})
    fields = {name: route[key] for name, key in (("project", "slug"), ("job", "job_id")) if key in route}
    for row in record.args if isinstance(record.args, tuple) else ():
        # A row that is gone, or a database that is away, must not cost the line.
        with contextlib.suppress(DatabaseFault, ObjectDoesNotExist):
            for link in ("forge", "hook", "project"):
                row = row if hasattr(row, "slug") else getattr(row, link, row)
            if slug := getattr(row, "slug", None):
                fields["project"] = slug
    return fields
