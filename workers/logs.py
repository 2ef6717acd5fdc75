"""Log lines for people, or with BOUNDWATCH_LOG_FORMAT=json one JSON object a line."""

import json
import logging
import os
from datetime import UTC, datetime

from collectors.errors import ConfigError

_OURS = ("workers", "dashboard", "collectors")
_STANDARD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime"}


class JsonFormatter(logging.Formatter):
    """Plain values in a call's `extra` become fields. Objects do not: Django passes whole requests there."""

    def format(self, record: logging.LogRecord) -> str:
        fields: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        for name, value in vars(record).items():
            if name not in _STANDARD_FIELDS and isinstance(value, str | int | float):
                fields.setdefault(name, value)
        if record.exc_info:
            fields["exception"] = self.formatException(record.exc_info)
        return json.dumps(fields)


def log_formatter() -> logging.Formatter:
    match os.environ.get("BOUNDWATCH_LOG_FORMAT") or "text":
        case "text":
            return logging.Formatter("%(asctime)s %(message)s", "%H:%M:%S")
        case "json":
            return JsonFormatter()
    raise ConfigError("BOUNDWATCH_LOG_FORMAT must be text or json.")


def configure_logging() -> None:
    """To standard error: our own messages from INFO up, and the libraries' warnings."""
    handler = logging.StreamHandler()
    handler.setFormatter(log_formatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    for name in _OURS:
        logging.getLogger(name).setLevel(logging.INFO)
